package gui_test

import (
	"fmt"
	"testing"

	"mcpproxy/gui"
)

func TestTheBannerTellsOfAFrozenCore(t *testing.T) {
	d := newDesk(t, gui.PageServers)
	d.see("2 of 2 running")
	resume := d.core.Freeze()
	d.see("MCPProxy is not responding", fmt.Sprint("kill -CONT ", d.core.Process.Pid))
	resume()
	d.seeNo("not responding")
	d.see("2 of 2 running")
}
