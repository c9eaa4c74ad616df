package main_test

import (
	"strings"
	"testing"

	"mcpproxy/core/api"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// BenchmarkCommand times whole commands, process start included.
func BenchmarkCommand(b *testing.B) {
	core := testkit.Start(b, mock.New(b).Stdio("notes"))
	timeEach := func(state string, commands ...string) {
		for _, command := range commands {
			b.Run(state+"/"+command, func(b *testing.B) {
				for b.Loop() {
					core.Run(strings.Fields(command)...)
				}
			})
		}
	}
	timeEach("running", "status", "call tool-read -t notes:echo", "activity list")
	core.Stop()
	timeEach("stopped", "status", "activity list")
}

// BenchmarkRESTCall shows what a write's wait for the disk adds to a read.
func BenchmarkRESTCall(b *testing.B) {
	core := testkit.Start(b, mock.New(b).Stdio("notes"))
	for _, tool := range []string{"read", "write"} {
		b.Run(tool, func(b *testing.B) {
			for b.Loop() {
				result, err := core.API.CallTool(b.Context(), api.ToolCall{Name: "notes:" + tool})
				testkit.Check(b, err)
				testkit.Lacks(b, string(result), `"isError":true`)
			}
		})
	}
}
