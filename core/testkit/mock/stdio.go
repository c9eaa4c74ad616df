package mock

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"

	"mcpproxy/core/mcp"
)

const relayFlag = "-mock-stdio"

type Process struct {
	PID int
	// Args are those that the test added after the entry's own.
	Args, Env []string
	Dir       string
}

// A test binary that is started as the mock's command never gets to its tests.
func init() {
	if len(os.Args) < 3 || os.Args[1] != relayFlag {
		return
	}
	test, err := net.Dial("tcp", os.Args[2])
	if err != nil {
		os.Exit(2)
	}
	dir, _ := os.Getwd()
	_ = json.NewEncoder(test).Encode(Process{PID: os.Getpid(), Args: os.Args[3:], Env: os.Environ(), Dir: dir})
	go func() {
		_, _ = io.Copy(test, os.Stdin)
		os.Exit(0)
	}()
	_, _ = io.Copy(os.Stdout, test)
	os.Exit(1)
}

// Stdio returns a config entry that runs the mock as a command.
func (s *Server) Stdio(name string) map[string]any {
	command := s.Command()
	return map[string]any{"name": name, "command": command[0], "args": command[1:]}
}

// Command returns a command line that speaks for the mock on its standard input and output.
func (s *Server) Command() []string {
	s.t.Helper()
	self, err := os.Executable()
	if err != nil {
		s.t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			relay, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serveProcess(relay)
		}
	}()
	return []string{self, relayFlag, listener.Addr().String()}
}

// Processes lists every start of the mock's command so far.
func (s *Server) Processes() []Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.processes[:len(s.processes):len(s.processes)]
}

func (s *Server) serveProcess(relay net.Conn) {
	defer relay.Close()
	out := &stream{
		write: func(text []byte, _ bool) { _, _ = relay.Write(append(text, '\n')) },
		crash: func() { _ = relay.Close() },
	}
	lines := mcp.NewLineReader(relay)
	var process Process
	if line, err := lines.Next(); err != nil || json.Unmarshal(line, &process) != nil {
		return
	}
	s.mu.Lock()
	s.processes = append(s.processes, process)
	s.mu.Unlock()
	_, session := s.newSession(context.Background(), out)
	defer session.end()
	for {
		line, err := lines.Next()
		if err != nil {
			return
		}
		m, err := mcp.Parse(line)
		if err != nil {
			continue
		}
		if answer := s.accept(&Request{Message: m, session: session, out: out}); answer != nil {
			go answer()
		}
	}
}
