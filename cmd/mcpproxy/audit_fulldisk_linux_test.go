package main_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

// fillDisk takes all the room in the data folder but for some bytes.
func fillDisk(t *testing.T, home *testkit.Home, leave int) (free func()) {
	t.Helper()
	file, err := os.CreateTemp(string(home.Dir), "filler")
	testkit.Check(t, err)
	defer file.Close()
	n, err := file.Write(make([]byte, 8<<20))
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}
	testkit.Check(t, file.Truncate(int64(max(0, n-leave))))
	return func() { testkit.Check(t, os.Remove(file.Name())) }
}

// onSmallDisk has made some calls, and half of them are from before the time that it returns.
func onSmallDisk(t *testing.T) (core *testkit.Core, write func() bool, halfway string) {
	home := testkit.EmptyHome(t)
	mountMemory(t, string(home.Dir), "4m")
	home.Configure(testkit.Object{"audit_checkpoint_records": 20}, mock.New(t).HTTP("notes"))
	core = home.Serve()
	core.AwaitServers()
	session := core.Connect("/mcp")
	write = func() bool { return !session.Call("call_tool_write", testkit.Object{"name": "notes:write"}).IsError }
	for i := range 100 {
		if write(); i == 50 {
			halfway = time.Now().Format(time.RFC3339Nano)
		}
	}
	core.Rows()
	return core, write, halfway
}

func TestAPruneMakesRoomOnAFullDisk(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	for _, stopped := range []bool{false, true} {
		core, write, halfway := onSmallDisk(t)
		fillDisk(t, core.Home, 0)
		testkit.Eventually(t, "calls to be refused", func() bool { return !write() })
		if stopped {
			core.Stop()
		}
		auditSays(t, core.Try("audit", "prune", "--before", halfway), 0, "Pruned records 1 to")
		if !stopped && !write() {
			t.Errorf("calls are still refused: %s", core.Run("status"))
		}
		auditSays(t, core.Try("audit", "verify", "--activity"), 0, "No problem found")
	}
}

func TestAStopOnAFullDiskIsNotTampering(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	for _, c := range []struct{ refusing, reserveGone bool }{{false, false}, {true, false}, {false, true}} {
		core, write, _ := onSmallDisk(t)
		if c.reserveGone {
			testkit.Check(t, os.RemoveAll(core.Dir.Join("audit", ".reserve")))
		}
		free := fillDisk(t, core.Home, 0)
		testkit.Eventually(t, "calls to be refused", func() bool { return !c.refusing || !write() })
		core.Stop()
		verdict := core.Try("audit", "verify", "--activity")
		if auditSays(t, verdict, 0, "No problem found"); !c.reserveGone {
			testkit.Lacks(t, verdict.Stdout, "unsealed")
		}
		free()
		auditSays(t, core.Serve().Try("audit", "verify", "--activity"), 0, "No problem found")
	}
}

func TestAFirstStartOnAFullDiskLeavesNoDamage(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	for room := 0; room <= 112<<10; room += 8 << 10 {
		t.Run(fmt.Sprint(room), func(t *testing.T) {
			home := testkit.EmptyHome(t)
			mountMemory(t, string(home.Dir), "2m")
			home.Configure(nil)
			free := fillDisk(t, home, room)
			home.Try("token", "create", "first")
			free()
			core := home.Serve()
			if status := core.Run("status"); strings.Contains(status, "Problem") {
				t.Error(status)
			}
			auditSays(t, core.Try("audit", "verify", "--activity"), 0, "No problem found")
		})
	}
}
