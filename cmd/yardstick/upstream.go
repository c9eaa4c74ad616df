package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
)

var (
	verbs = strings.Fields("list get create update delete search export archive merge assign")
	nouns = strings.Fields("issue invoice branch ticket bucket customer calendar channel dashboard " +
		"deployment document incident label message metric order pipeline playlist secret volume")
	areas = strings.Fields("billing support storage analytics marketing security payroll shipping research design")
)

func pick(r *rand.Rand, words []string) string { return words[r.IntN(len(words))] }

// upstream is a stdio MCP server that answers at once, so that a timing is the proxy's own.
func upstream(args []string) error {
	flags := flag.NewFlagSet("upstream", flag.ExitOnError)
	filler := flags.Int("tools", 0, "extra tools to list")
	seed := flags.Uint64("seed", 1, "seed for the extra tools")
	_ = flags.Parse(args)

	list := catalogue(*filler, *seed)
	blobs := map[int]string{}
	in := bufio.NewReaderSize(os.Stdin, 1<<16)
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return nil
		}
		var req struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Name            string
				ProtocolVersion string
				Arguments       struct {
					Text  string
					Bytes int
				}
			}
		}
		if json.Unmarshal(line, &req) != nil || req.ID == nil {
			continue
		}
		var body string
		switch p := req.Params; {
		case req.Method == "initialize":
			body = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"yardstick","version":"1"}}`
		case req.Method == "ping":
			body = `"result":{}`
		case req.Method == "tools/list":
			body = `"result":{"tools":` + list + `}`
		case req.Method == "tools/call" && p.Name == "blob":
			if blobs[p.Arguments.Bytes] == "" {
				blobs[p.Arguments.Bytes] = textResult(rows(p.Arguments.Bytes))
			}
			body = blobs[p.Arguments.Bytes]
		case req.Method == "tools/call":
			body = textResult(p.Arguments.Text)
		default:
			body = `"error":{"code":-32601,"message":"method not found"}`
		}
		fmt.Printf("{\"jsonrpc\":\"2.0\",\"id\":%s,%s}\n", req.ID, body)
	}
}

func textResult(text string) string {
	quoted, _ := json.Marshal(text)
	return `"result":{"content":[{"type":"text","text":` + string(quoted) + `}]}`
}

// rows returns about size bytes of JSON rows, the usual content of a large result.
func rows(size int) string {
	r := rand.New(rand.NewPCG(7, 7))
	var b strings.Builder
	for b.Len() < size {
		fmt.Fprintf(&b, "{\"id\":%d,\"title\":\"%s the %s for %s\"}\n", r.IntN(1e6), pick(r, verbs), pick(r, nouns), pick(r, areas))
	}
	return b.String() + "END-OF-BLOB"
}

func catalogue(filler int, seed uint64) string {
	type object = map[string]any
	tool := func(name, description string, properties object) object {
		return object{
			"name": name, "description": description,
			"inputSchema": object{"type": "object", "properties": properties},
			"annotations": object{"readOnlyHint": true},
		}
	}
	tools := []object{
		tool("echo", "Return the given text.", object{"text": object{"type": "string"}}),
		tool("blob", "Return a text of the given size.", object{"bytes": object{"type": "integer"}}),
	}
	r := rand.New(rand.NewPCG(seed, 0))
	for i := range filler {
		verb, noun, area := pick(r, verbs), pick(r, nouns), pick(r, areas)
		tools = append(tools, tool(
			fmt.Sprintf("%s_%s_%d", verb, noun, i),
			fmt.Sprintf("%s a %s in the %s workspace, with its related %s and %s.", verb, noun, area, pick(r, nouns), pick(r, nouns)),
			object{noun + "_id": object{"type": "string", "description": "Which " + noun}, "limit": object{"type": "integer"}}))
	}
	encoded, _ := json.Marshal(tools)
	return string(encoded)
}
