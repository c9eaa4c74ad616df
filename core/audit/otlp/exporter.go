// Package otlp sends the audit journal to an OpenTelemetry collector, as logs over OTLP/HTTP.
//
// It follows the journal's files, so it never slows a call and needs no queue of its own.
// A record is sent at least once: the place in the journal is stored only after the collector has answered.
package otlp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"

	"mcpproxy/core/base/wait"
	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

const (
	interval     = time.Second
	longestDelay = time.Minute
	// lastChance is how long a stopping core waits for the collector.
	lastChance      = 2 * time.Second
	maxBatchRecords = 512
	maxBatchBytes   = 512 << 10
)

type Options struct {
	Journal   *journal.Journal
	State     *state.DB
	Transport http.RoundTripper
	// OnProblem is called when Problem may have changed.
	OnProblem func()
}

// Exporter does nothing until it is given an endpoint. It is safe for concurrent use.
type Exporter struct {
	options Options

	configuring       sync.Mutex
	endpoint, headers string
	// stop ends the running feed and returns it.
	stop func() *feed

	mu      sync.Mutex
	problem string
}

// New returns an Exporter that is off.
func New(options Options) *Exporter { return &Exporter{options: options} }

// Configure sends to a collector from now on, or stops when endpoint is empty. The endpoint is a URL,
// to which /v1/logs is added when it lacks it; headers are as in OTEL_EXPORTER_OTLP_HEADERS.
func (e *Exporter) Configure(endpoint, headers string) {
	e.configuring.Lock()
	defer e.configuring.Unlock()
	if endpoint == e.endpoint && headers == e.headers {
		return
	}
	if e.stop != nil {
		e.stop()
	}
	e.endpoint, e.headers, e.stop = endpoint, headers, nil
	if e.report(nil); endpoint == "" {
		return
	}
	f, err := e.newFeed()
	if err != nil {
		e.report(err)
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.run(ctx, e.report) })
	e.stop = func() *feed {
		cancel()
		running.Wait()
		return f
	}
}

// Close makes one short attempt to send what is left. Call it after the journal's Close, to include its last checkpoint.
func (e *Exporter) Close() {
	e.configuring.Lock()
	defer e.configuring.Unlock()
	if e.stop == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastChance)
	defer cancel()
	e.report(e.stop().catchUp(ctx))
	e.stop = nil
}

// Problem is a sentence on why records are not arriving, or empty.
func (e *Exporter) Problem() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.problem
}

func (e *Exporter) report(err error) {
	problem := ""
	if err != nil {
		problem = fmt.Sprintf("Audit records are not reaching the collector: %v. They stay in the journal.", err)
	}
	e.mu.Lock()
	changed := problem != e.problem
	e.problem = problem
	e.mu.Unlock()
	if changed && err != nil {
		slog.Warn("the OTLP export failed", "error", err)
	}
	if changed {
		e.options.OnProblem()
	}
}

// FirstUnsent returns the first record that the collector at endpoint has yet to get, or zero when there is no endpoint.
func FirstUnsent(db *state.DB, endpoint string) (uint64, error) {
	if endpoint == "" {
		return 0, nil
	}
	to, err := newCollector(endpoint, "", nil)
	if err != nil {
		return 0, err
	}
	reached, _, err := db.Collectors().Get(to.key())
	return reached.SentSeq + 1, err
}

// feed sends the journal to one collector.
type feed struct {
	journal   *journal.Journal
	collector *collector
	places    state.Table[state.Collector]
	place     state.Collector
	// batchRecords shrinks for a collector that finds a batch too large.
	batchRecords int
}

func (e *Exporter) newFeed() (*feed, error) {
	to, err := newCollector(e.endpoint, e.headers, e.options.Transport)
	if err != nil {
		return nil, err
	}
	f := &feed{journal: e.options.Journal, collector: to, batchRecords: maxBatchRecords, places: e.options.State.Collectors()}
	var found bool
	if f.place, found, err = f.places.Get(to.key()); err != nil {
		return nil, err
	}
	// A journal that ends before the stored place is a new one.
	if !found || f.place.SentSeq > f.journal.State().LastSeq {
		f.place = state.Collector{Instance: ulid.Make().String()}
		return f, f.places.Put(to.key(), f.place)
	}
	return f, nil
}

func (f *feed) run(ctx context.Context, report func(error)) {
	backOff := interval
	for {
		err := f.catchUp(ctx)
		if ctx.Err() != nil {
			return
		}
		report(err)
		delay := interval
		if err == nil {
			backOff = interval
		} else {
			// The jitter keeps a fleet from returning all at once.
			delay, backOff = backOff/2+rand.N(backOff/2), min(2*backOff, longestDelay)
		}
		if refused, ok := errors.AsType[*refusal](err); ok {
			delay = max(delay, refused.retryAfter)
		}
		if !wait.For(ctx, delay) {
			return
		}
	}
}

// catchUp sends only what is on disk, since a power cut could give any later number to another record.
func (f *feed) catchUp(ctx context.Context) error {
	through := f.journal.State().SyncedSeq
	if through <= f.place.SentSeq {
		return nil
	}
	reader, err := journal.NewReader(ctx, f.journal.Options().Dir)
	if err != nil {
		return err
	}
	defer reader.Close()
	var b batch
	for line, err := range reader.Lines(f.place.SentSeq + 1) {
		switch seq := line.Seq(); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			// Damage must not hold back later records. It shows at the collector as a gap.
			slog.Warn("the OTLP export skipped part of the audit journal", "error", err)
		case line.Whole() && f.place.SentSeq < seq && seq <= through:
			b.add(line)
		}
		if b.records >= f.batchRecords || len(b.encoded) >= maxBatchBytes {
			if err := f.send(ctx, &b); err != nil {
				return err
			}
		}
	}
	return f.send(ctx, &b)
}

func (f *feed) send(ctx context.Context, b *batch) error {
	if b.records == 0 {
		return nil
	}
	err := f.collector.post(ctx, b.request(f.place.Instance))
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusRequestEntityTooLarge {
		f.batchRecords = max(1, b.records/4)
	}
	if err != nil {
		return err
	}
	f.place.SentSeq, *b = b.last, batch{encoded: b.encoded[:0]}
	return f.places.Put(f.collector.key(), f.place)
}
