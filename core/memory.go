package core

import (
	"net"
	"net/http"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/core/base/bulk"
)

const (
	// The core is quiet when it allocates less than quietBytes in quietTime.
	quietTime  = 500 * time.Millisecond
	quietBytes = 512 << 10
	// worthReturning is how far memory must have grown since it was last returned.
	worthReturning = 4 << 20
	// headroom is added to what a busy core may allocate between collections. Its heap is so small
	// that they would otherwise come every few hundred calls.
	headroom = 12 << 20
)

// memoryReturner gives a burst's memory back to the system once the core is quiet.
// Go collects only while a program allocates, so an idle core would keep its peak for minutes.
type memoryReturner struct {
	watching atomic.Bool
	mu       sync.Mutex
	floor    uint64
	// ballast is never touched, so it is not resident; the collector counts it as live.
	ballast []byte
}

// newMemoryReturner must come before the first collection. Memory that is used again gets cleared, which would make the ballast resident.
func newMemoryReturner() *memoryReturner {
	bulk.Limit()
	return &memoryReturner{ballast: make([]byte, headroom), floor: headroom}
}

// onConnState suits http.Server.ConnState. Nothing runs while no request comes.
func (m *memoryReturner) onConnState(net.Conn, http.ConnState) { m.watch() }

func (m *memoryReturner) watch() {
	if !m.watching.Load() && m.watching.CompareAndSwap(false, true) {
		go m.returnWhenQuiet()
	}
}

func (m *memoryReturner) returnWhenQuiet() {
	m.mu.Lock()
	defer m.mu.Unlock()
	allocated, held := readMemory()
	for busy := true; busy; {
		time.Sleep(quietTime)
		before := allocated
		allocated, held = readMemory()
		busy = allocated-before > quietBytes
	}
	m.watching.Store(false)
	if held > m.floor+worthReturning {
		// Pooled buffers survive one collection.
		runtime.GC()
		debug.FreeOSMemory()
		_, m.floor = readMemory()
	}
	m.floor = min(m.floor, held)
}

func readMemory() (allocated, held uint64) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64(), samples[1].Value.Uint64() - samples[2].Value.Uint64()
}
