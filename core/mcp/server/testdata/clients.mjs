// Drives the official TypeScript clients through the plan in MCP_PLAN (see sdk_test.go).
import assert from "node:assert/strict";
import * as v2 from "@modelcontextprotocol/client";
import * as v2stdio from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const plan = JSON.parse(process.env.MCP_PLAN);
const info = { name: "typescript", version: "1" };
const capabilities = { elicitation: {}, sampling: {} };
const elicit = () => ({ action: "accept", content: { name: "elicited-name" } });
const sample = () => ({ role: "assistant", model: "none", content: { type: "text", text: "sampled-text" } });

function transport(route, HTTP, Stdio) {
  return route.url
    ? new HTTP(new URL(route.url), { requestInit: { headers: { Authorization: `Bearer ${plan.token}` } } })
    : new Stdio({ command: route.command[0], args: route.command.slice(1), env: process.env });
}

const generations = {
  async withSessions(route) {
    const client = new Client(info, { capabilities });
    client.setRequestHandler(types.ElicitRequestSchema, elicit);
    client.setRequestHandler(types.CreateMessageRequestSchema, sample);
    await client.connect(transport(route, StreamableHTTPClientTransport, StdioClientTransport));
    return client;
  },
  async stateless(route) {
    const client = new v2.Client(info, { capabilities, versionNegotiation: { mode: { pin: "2026-07-28" } } });
    client.setRequestHandler("elicitation/create", elicit);
    client.setRequestHandler("sampling/createMessage", sample);
    await client.connect(transport(route, v2.StreamableHTTPClientTransport, v2stdio.StdioClientTransport));
    return client;
  },
};

async function browse(client) {
  assert.equal(client.getServerVersion().name, "mcp-servers/everything");
  const { resources } = await client.listResources();
  assert.ok((await client.readResource({ uri: resources[0].uri })).contents[0].text);
  assert.ok((await client.listResourceTemplates()).resourceTemplates.length > 0);
  assert.ok((await client.getPrompt({ name: "simple-prompt" })).messages.length > 0);
  const { completion } = await client.complete({
    ref: { type: "ref/prompt", name: "completable-prompt" },
    argument: { name: "department", value: "Eng" },
  });
  assert.deepEqual(completion.values, ["Engineering"]);
}

for (const [generation, connect] of Object.entries(generations)) {
  for (const route of plan.routes) {
    console.log(generation, route.url ?? route.command.join(" "));
    const client = await connect(route);
    const listed = (await client.listTools()).tools.map((tool) => tool.name);
    for (const { name, args, want } of route.calls) {
      assert.ok(listed.includes(name), `${name} is not among ${listed}`);
      const result = await client.callTool({ name, arguments: args });
      const text = JSON.stringify(result);
      assert.ok(!result.isError && text.includes(want), `${name} gave ${text}, want ${want}`);
    }
    if (route.server === "everything") await browse(client);
    await client.close();
  }
}

// A task is answered by later requests, which must find its server.
const client = await generations.withSessions({ url: plan.tasks });
await client.listTools();
const stream = client.experimental.tasks.callToolStream({ name: "everything__simulate-research-query", arguments: { topic: "tides" } });
const steps = [];
for await (const step of stream) steps.push(step);
assert.equal(steps[0].type, "taskCreated", JSON.stringify(steps[0]));
assert.match(JSON.stringify(steps.at(-1).result), /tides/);
await client.close();
console.log("all routes work");
