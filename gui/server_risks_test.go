package gui_test

import (
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/gui"
)

func TestClassifyToolsThatDoNotStateTheirRisk(t *testing.T) {
	core := testkit.Start(t, mock.New(t, mock.Tool{Name: "list_notes"}, mock.Tool{Name: "purge"}, mock.Tool{Name: "frobnicate"}).HTTP("notes"))
	s := open(t, core.Home, gui.PageServers)
	s.see("list_notes Not stated")
	s.press("Classify…")
	s.press("Not stated")
	s.click("Write")
	s.press("Set risks")
	s.see("frobnicate Write", "list_notes Read", "purge Destructive")
	s.seeNo("Classify…")
}
