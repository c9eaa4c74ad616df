// Package wait pauses and wakes goroutines. Every pause can be cancelled.
package wait

import (
	"context"
	"time"
)

// For reports whether the time passed before ctx ended.
func For(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// Wake leaves a signal in a channel with room for one, without waiting for its reader.
func Wake(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Backoff is a pause that doubles from Shortest to Longest, and starts again after an attempt that lasted Steady.
type Backoff struct{ Shortest, Longest, Steady time.Duration }

// Repeat runs attempt, with a pause each time, until it reports false or ctx ends.
func (b Backoff) Repeat(ctx context.Context, attempt func() (again bool)) {
	for delay := b.Shortest; ctx.Err() == nil; delay = min(2*delay, b.Longest) {
		began := time.Now()
		if !attempt() {
			return
		}
		if time.Since(began) > b.Steady {
			delay = b.Shortest
		}
		For(ctx, delay)
	}
}
