package gui_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/core/activity"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/gui"
	"mcpproxy/gui/kit"
	"mcpproxy/gui/view"
	"mcpproxy/storage/activitylog"
)

// seed writes calls into a log, one a second up to now.
func seed(t testing.TB, home *testkit.Home, count int) {
	store, err := activitylog.Open(home.Dir.Activity(), activitylog.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	start := time.Now().Add(-time.Duration(count) * time.Second)
	var batch []activity.Record
	for i := range count {
		batch = append(batch, activity.Record{
			ID: fmt.Sprintf("%026d", i), Type: activity.TypeToolCall, Timestamp: start.Add(time.Duration(i) * time.Second),
			Status: call.Statuses[i%7/6], Client: "cursor", ServerName: fmt.Sprint("server-", i%20), ToolName: fmt.Sprint("tool_", i%50),
			DurationMs: new(int64(i * 7919 % 100_000)), Intent: call.Intent{Risk: call.Read, Reason: fmt.Sprint("step ", i)},
		})
		if len(batch) == 10_000 || i == count-1 {
			if err := store.Append(batch, 0); err != nil {
				t.Fatal(err)
			}
			batch = nil
		}
	}
}

// timePainted times an action up to the moment when its result has been painted. The test driver
// paints every pixel and letter in software, which the real window leaves to OpenGL and its caches,
// so the time up to the start of painting is reported as well.
func (s *screen) timePainted(b *testing.B, act func(round int), done func() bool) {
	var ready time.Duration
	for round := 0; b.Loop(); round++ {
		start := time.Now()
		act(round)
		s.until("the result", done)
		ready += time.Since(start)
		s.canvas.Capture()
	}
	b.ReportMetric(ready.Seconds()*1000/float64(b.N), "ms-before-paint/op")
}

func BenchmarkAMillionRows(b *testing.B) {
	home := testkit.EmptyHome(b)
	home.Configure(object{"activity_max_records": 2_000_000, "activity_max_size_mb": 4096})
	seed(b, home, 1_000_000)
	home.Serve()
	s := open(b, home, gui.PageActivity)
	s.see("1,000,001 rows")
	table := s.table()
	top := func() string {
		first, _ := table.InSight()
		if cells := table.Row(first).Cells; cells != nil {
			return cells[5].Text
		}
		return ""
	}
	run := func(name string, act func(round int)) {
		b.Run(name, func(b *testing.B) {
			var before string
			s.timePainted(b, func(round int) { before = top(); act(round) }, func() bool { return top() != before && top() != "" })
		})
	}
	header := s.find("Duration").middle()
	run("sort", func(int) { test.TapCanvas(s.canvas, header) })
	run("scroll", func(round int) { table.ScrollTo((round + 1) * 333_331 % 1_000_000) })
	s.click("Time")
	s.see("step 0")
	s.click("Time")
	s.see("step 999999")
	run("filter", func(round int) {
		s.press([]string{"Any status", "Error", "Success"}[min(round, 2-round%2)])
		s.click(view.Sentence(call.Statuses[(round+1)%2]))
	})
	s.press("Clear filters")
	s.see("1,000,001 rows")
	s.shortcut(fyne.KeyF)
	search := s.canvas.Focused().(interface{ SetText(string) })
	run("search", func(round int) { search.SetText(fmt.Sprint("step ", 100+round)) })
}

func BenchmarkOpen100KBOfJSON(b *testing.B) {
	d := newDeskWith(b, object{"activity_max_response_size": 1 << 20, "tool_response_limit": 0}, gui.PageActivity)
	for _, name := range []string{"even", "odd"} {
		items := make([]object, 1400)
		for i := range items {
			items[i] = object{"id": i, "name": fmt.Sprint(name, " item number ", i), "open": i%2 == 0, "tags": []string{"a", "b"}}
		}
		d.read("notes:read_note", name, object{"items": items})
	}
	rows := []placed{d.find("even"), d.find("odd")}
	var wanted string
	d.timePainted(b, func(round int) {
		wanted = rows[round%2].text() + " item number 0"
		test.TapCanvas(d.canvas, rows[round%2].middle())
	}, func() bool { return strings.Contains(d.says(), wanted) })
}

// runFor runs the window for a while, and returns how long its thread worked in all and at the longest.
func runFor(span time.Duration) (busy, longest time.Duration) {
	for end := time.After(span); ; {
		select {
		case do := <-app.driver.queue:
			start := time.Now()
			do()
			busy, longest = busy+time.Since(start), max(longest, time.Since(start))
		case <-end:
			return busy, longest
		}
	}
}

func BenchmarkAThousandCallsASecond(b *testing.B) {
	d := newDesk(b, gui.PageActivity)
	ctx, stop := context.WithCancel(context.Background())
	var agents sync.WaitGroup
	var calls atomic.Int64
	const agentCount = 8
	for range agentCount {
		agents.Go(func() {
			for tick := time.Tick(agentCount * time.Millisecond); ctx.Err() == nil; <-tick {
				arguments := object{"name": "notes:read_note", "intent_reason": fmt.Sprint("call ", calls.Add(1))}
				_, _ = d.agent.CallTool(ctx, &sdk.CallToolParams{Name: "call_tool_read", Arguments: arguments})
			}
		})
	}
	var busy, longest time.Duration
	for b.Loop() {
		inAll, atOnce := runFor(time.Second)
		busy, longest = busy+inAll, max(longest, atOnce)
	}
	stop()
	agents.Wait()
	b.ReportMetric(float64(calls.Load())/b.Elapsed().Seconds(), "calls/s")
	b.ReportMetric(100*busy.Seconds()/b.Elapsed().Seconds(), "%-thread-busy")
	b.ReportMetric(longest.Seconds()*1000, "ms-longest-stall")
}

// BenchmarkOpenAResult times a click on a row up to the first lines of its result, for a small one and for the largest that is kept.
func BenchmarkOpenAResult(b *testing.B) {
	for _, size := range []int{2_000, 16_000_000} {
		files := map[string]string{"/even": numberedLines("even", size), "/odd": numberedLines("odd", size)}
		d := newDeskOf(b, object{"tool_response_limit": 0}, folder(files)...)
		d.readFile("/even", "even")
		d.readFile("/odd", "odd")
		rows := []placed{d.find("even"), d.find("odd")}
		run := func(name, text string, key fyne.KeyName) {
			b.Run(name+" of "+view.Bytes(size), func(b *testing.B) {
				var name string
				d.timePainted(b, func(round int) {
					name = rows[(round+1)%2].text()
					test.TapCanvas(d.canvas, rows[(round+1)%2].middle())
					d.key(fyne.KeyReturn)
				}, func() bool {
					if _, entered := d.canvas.Focused().(*kit.Code); entered {
						d.key(key)
					}
					return strings.Contains(d.says(), fmt.Sprintf(text, name))
				})
				d.key(fyne.KeyEscape, fyne.KeyEscape)
			})
		}
		run("start", "%s line 1:", fyne.KeyHome)
		run("end", "the end of %s", fyne.KeyEnd)
	}
}
