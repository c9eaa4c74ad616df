package main

import (
	"strconv"
	"testing"
	"time"

	"mcpproxy/core/testkit/mock"
)

// BenchmarkIdleWindow reports the share of one core that the app uses with its window open and nothing happening.
func BenchmarkIdleWindow(b *testing.B) {
	d := newDesktop(b, mock.New(b).Stdio("notes"))
	panel := d.newPanel()
	tray := launch(d.Home)
	panel.await("notes – Running")
	d.awaitWindow()
	// A tick is a hundredth of a second, so ticks a second are a percentage.
	ticks := func() float64 {
		stat := processStat(tray.Process.Pid)
		user, _ := strconv.ParseFloat(stat[11], 64)
		system, _ := strconv.ParseFloat(stat[12], 64)
		return user + system
	}
	time.Sleep(3 * time.Second) // The first paints are not idleness.
	before := ticks()
	for b.Loop() {
		time.Sleep(10 * time.Second)
	}
	b.ReportMetric((ticks()-before)/b.Elapsed().Seconds(), "%cpu")
}
