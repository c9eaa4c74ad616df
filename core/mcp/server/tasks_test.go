package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

// The policy names no tasks/ method, since to the caller it is one call.
const onlyResearch = "default: deny\nrules: [{id: research, effect: allow, tools: [research]}]"

func TestAToolThatRequiresATaskRunsForACallerThatAsksForNone(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "research", Definition: `{"name":"research","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}`,
		Handle: func(r *mock.Request) (json.RawMessage, error) {
			if rawjson.Get(r.Params, "task") == nil {
				return nil, mcp.Errorf(mcp.CodeMethodNotFound, "call it as a task")
			}
			return fmt.Appendf(nil, `{"task":{"taskId":%q,"status":"working"}}`, r.Argument("id")), nil
		}})
	m.Handle(mcp.MethodTaskResult, func(r *mock.Request) (json.RawMessage, error) {
		if rawjson.GetString(r.Params, "taskId") == "endless" {
			return nil, nil
		}
		return mcp.EditMeta(mock.Text("the findings"), rawjson.Member{Name: mcp.MetaRelatedTask, Value: r.Params}), nil
	})
	core := rig.Start(t, onlyResearch, m.Stdio("m")).Core
	for _, version := range eras {
		for _, door := range doors {
			result := owner(core, version, door.path).start(mcp.MethodCallTool, door.call("research", `{"id":"t"}`)).result()
			contains(t, result, "the findings")
			lacks(t, result, "task")
		}
	}
	for _, row := range rows(core, calls("research"), len(eras)*len(doors)) {
		contains(t, row.Response, "the findings")
	}
	testkit.Equal(t, "calls", m.Count("research"), len(eras)*len(doors))

	c := owner(core, mcp.HandshakeVersion, "/mcp/s/m")
	contains(t, c.start(mcp.MethodCallTool, `{"name":"research","arguments":{"id":"own"},"task":{}}`).result(), `"taskId":"own"`)
	contains(t, c.start(mcp.MethodListTools, "{}").result(), `"taskSupport":"required"`)
	lacks(t, owner(core, "2025-06-18", "/mcp/s/m").start(mcp.MethodListTools, "{}").result(), "taskSupport")

	go func() {
		m.Await(mcp.MethodTaskResult, len(eras)*len(doors)+1)
		c.post(`{"method":"notifications/cancelled","params":{"requestId":1}}`).text()
	}()
	c.start(mcp.MethodCallTool, toolCall("research", `{"id":"endless"}`)).text()
	contains(t, m.Await(mcp.MethodCancelTask, 1).Params, "endless")
}

func TestAStatelessServersTaskIsPolledForACallerThatCannot(t *testing.T) {
	t.Parallel()
	m := mock.New(t, mock.Tool{Name: "research", Handle: func(r *mock.Request) (json.RawMessage, error) {
		if rawjson.Get(r.Params, "_meta", mcp.MetaClientCapabilities, "extensions", mcp.ExtensionTasks) == nil {
			return nil, &mcp.Error{Code: mcp.CodeMissingCapability, Data: json.RawMessage(`{"requiredCapabilities":{"extensions":{"` + mcp.ExtensionTasks + `":{}}}}`)}
		}
		return fmt.Appendf(nil, `{"resultType":"task","taskId":%q,"status":"working"}`, r.Argument("id")), nil
	}})
	m.Version = mcp.StatelessVersion
	m.Handle(mcp.MethodUpdateTask, mock.Returns("{}"))
	m.Handle(mcp.MethodGetTask, func(r *mock.Request) (json.RawMessage, error) {
		id := rawjson.GetString(r.Params, "taskId")
		if id == "failing" {
			return json.RawMessage(`{"status":"failed","error":{"code":7,"message":"no sources"}}`), nil
		}
		for _, update := range m.Received(mcp.MethodUpdateTask) {
			if rawjson.GetString(update.Params, "taskId") == id {
				return rawjson.Set([]byte(`{"status":"completed"}`), "result", mock.Text("about "+rawjson.GetString(update.Params, "inputResponses", "k", "content", "topic"))), nil
			}
		}
		return json.RawMessage(`{"status":"input_required","pollIntervalMs":1,"inputRequests":{"k":{"method":"elicitation/create","params":{"message":"Topic?"}}}}`), nil
	})
	core := rig.Start(t, onlyResearch, m.HTTP("m")).Core
	for _, version := range eras {
		for _, door := range doors {
			params := door.call("research", fmt.Sprintf(`{"id":%q}`, version+door.path))
			final, _ := owner(core, version, door.path).converse(mcp.MethodCallTool, params, `{"action":"accept","content":{"topic":"bees"}}`)
			contains(t, final.Result, "about bees")
		}
	}
	owner(core, mcp.HandshakeVersion, "/mcp/s/m").start(mcp.MethodCallTool, toolCall("research", `{"id":"failing"}`)).refused(http.StatusOK, 7, "no sources")

	// The command line cannot be asked.
	testkit.Contains(t, core.Try("call", "tool-write", "-t", "m:research", "-j", `{"id":"unattended"}`).Stderr, "elicitation/create")
	contains(t, m.Await(mcp.MethodCancelTask, 1).Params, "unattended")
}
