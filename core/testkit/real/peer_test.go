//go:build linux

package real

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/tidwall/gjson"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
)

// peer is an MCP client that keeps a stdio server's answers as bytes. Its one root is the project.
type peer struct {
	*process
	input   *os.File
	answers chan gjson.Result
	lastID  int
}

func (h *home) peer(cmd *exec.Cmd) *peer {
	h.T.Helper()
	stdin, input, err := os.Pipe()
	testkit.Check(h.T, err)
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	testkit.Check(h.T, err)
	defer stdout.Close()
	cmd.Stdin, cmd.Stdout = stdin, stdout
	p := &peer{process: h.start(cmd), input: input, answers: make(chan gjson.Result, 1)}
	go p.read(output)
	return p
}

func (p *peer) send(members string) { fmt.Fprintf(p.input, "{\"jsonrpc\":\"2.0\",%s}\n", members) }

func (p *peer) read(output *os.File) {
	defer output.Close()
	for lines := mcp.NewLineReader(output); ; {
		line, err := lines.Next()
		if err != nil {
			return
		}
		message := gjson.Parse(string(line))
		switch method := message.Get("method"); {
		case method.Str == "roots/list":
			p.send(fmt.Sprintf(`"id":%s,"result":{"roots":[{"uri":"file://%s"}]}`, message.Get("id").Raw, p.home.project))
		case !method.Exists() && message.Get("id").Exists():
			p.answers <- message
		}
	}
}

// request returns the answer's result or error, as the server wrote it.
func (p *peer) request(method, params string) string {
	p.home.T.Helper()
	p.lastID++
	p.send(fmt.Sprintf(`"id":%d,"method":%q,"params":%s`, p.lastID, method, params))
	answer := receive(p.process, p.answers, "the answer to "+method)
	testkit.Equal(p.home.T, "the answer's id", answer.Get("id").Raw, fmt.Sprint(p.lastID))
	return answer.Get("{result,error}").Raw
}

func (p *peer) initialize() string {
	p.home.T.Helper()
	answer := p.request("initialize", string(rawjson.Marshal(object{
		"protocolVersion": "2025-11-25", "capabilities": object{"roots": object{}}, "clientInfo": object{"name": "peer", "version": "1"},
	})))
	p.send(`"method":"notifications/initialized"`)
	return answer
}

// leave closes the server's input, which is how a client ends it.
func (p *peer) leave() {
	p.home.T.Helper()
	testkit.Check(p.home.T, p.input.Close())
	p.wait()
}
