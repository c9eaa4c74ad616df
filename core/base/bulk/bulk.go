// Package bulk keeps many large messages from being in memory at once. A reader that needs a large buffer
// waits for one of a few places, and meanwhile its sender waits too. A place is free again when the garbage
// collector has taken its buffer, so nobody has to give one back, and garbage counts as well.
package bulk

import (
	"bytes"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"weak"
)

const (
	// Threshold is the size above which a buffer needs a place.
	Threshold = 4 << 20
	// lease is how long a buffer keeps its place, so that a slow sender or reader cannot hold up the others for good.
	lease = 15 * time.Second
	// patience is how long a reader waits for its turn before it goes on without a place.
	patience = 2 * time.Minute
	// longestPause is between two collections while a reader waits.
	longestPause = 200 * time.Millisecond
)

type place struct {
	buffer weak.Pointer[byte]
	taken  time.Time
}

var (
	limited atomic.Bool
	// turn is held by the reader that is next.
	turn = make(chan struct{}, 1)

	mu     sync.Mutex
	places [3]place
)

// Limit makes this process's readers wait for places. Without it they never do.
func Limit() { limited.Store(true) }

// Grow returns a copy of what a buffer holds, with room for size bytes in all.
func Grow(old []byte, size int) []byte {
	fresh := func() []byte { return append(make([]byte, 0, size), old...) }
	switch {
	case size <= Threshold || !limited.Load():
		return fresh()
	case cap(old) > Threshold:
		grown := fresh()
		mu.Lock()
		defer mu.Unlock()
		for i := range places {
			if places[i].buffer.Value() == &old[:1][0] {
				places[i] = place{weak.Make(&grown[:1][0]), time.Now()}
			}
		}
		return grown
	}
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-time.After(patience):
		return fresh()
	}
	free := freePlace()
	for start := time.Now(); free == nil; free = freePlace() {
		time.Sleep(min(time.Since(start)/4, longestPause))
		runtime.GC()
	}
	grown := fresh()
	mu.Lock()
	defer mu.Unlock()
	*free = place{weak.Make(&grown[:1][0]), time.Now()}
	return grown
}

// copying is held by whoever is making copies of a large message.
var copying sync.Mutex

// Copying takes turns among those who decode a message of this size. Their copies have
// no places, so done collects them before the next begins. Nothing in between may wait.
func Copying(size int) (done func()) {
	if size <= Threshold || !limited.Load() {
		return func() {}
	}
	copying.Lock()
	return func() {
		runtime.GC()
		copying.Unlock()
	}
}

func freePlace() *place {
	mu.Lock()
	defer mu.Unlock()
	for i := range places {
		if places[i].buffer.Value() == nil || time.Since(places[i].taken) > lease {
			return &places[i]
		}
	}
	return nil
}

// ReadAll reads source to its end, or to one byte more than limit. The length is negative if it is not known.
func ReadAll(source io.Reader, length int64, limit int) ([]byte, error) {
	data := Grow(nil, int(min(max(length, 0), int64(limit)))+bytes.MinRead)
	for len(data) <= limit {
		if len(data) == cap(data) {
			data = Grow(data, min(2*len(data), limit+1))
		}
		n, err := source.Read(data[len(data):min(cap(data), limit+1)])
		if data = data[:len(data)+n]; err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return data, nil
}
