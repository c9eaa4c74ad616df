package main

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

// progress keeps one line on a terminal up to date while a long job runs.
type progress struct {
	percent atomic.Int64
	stopped chan struct{}
	drawing sync.WaitGroup
}

// showProgress draws nothing when stderr is no terminal, or for a job that ends at once.
func showProgress(doing string) *progress {
	p := &progress{stopped: make(chan struct{})}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		p.drawing.Go(func() { p.draw(doing) })
	}
	return p
}

// update gives the job's size. Without it, only the time is shown.
func (p *progress) update(done, total int64) { p.percent.Store(100 * done / max(total, 1)) }

func (p *progress) stop() {
	close(p.stopped)
	p.drawing.Wait()
}

func (p *progress) draw(doing string) {
	started, ticks, width := time.Now(), time.Tick(300*time.Millisecond), 0
	for {
		select {
		case <-ticks:
			line := fmt.Sprintf("%s... %s", doing, time.Since(started).Round(time.Second))
			if percent := p.percent.Load(); percent > 0 {
				line += fmt.Sprintf(", %d%%", percent)
			}
			width = max(width, len(line))
			fmt.Fprintf(os.Stderr, "\r%-*s", width, line)
		case <-p.stopped:
			if width > 0 {
				fmt.Fprintf(os.Stderr, "\r%*s\r", width, "")
			}
			return
		}
	}
}
