package core_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"mcpproxy/core/testkit"
)

func TestEveryCommandReportsAFrozenCore(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	core.Freeze()
	var commands sync.WaitGroup
	for _, command := range []string{"status", "stop", "open --print", "activity watch", "activity export", "upstream list", "token create x", "call tool-read -t a:b"} {
		commands.Go(func() {
			out := core.Try(strings.Fields(command)...)
			testkit.Equal(t, "the exit code of "+command, out.Code, 1)
			testkit.Contains(t, out.Stderr, "not responding", fmt.Sprint("kill -CONT ", core.Process.Pid))
		})
	}
	report := core.Try("doctor").Stdout
	testkit.Contains(t, report, "not responding")
	testkit.Lacks(t, report, "is not running")
	commands.Wait()
	core.Kill()
}
