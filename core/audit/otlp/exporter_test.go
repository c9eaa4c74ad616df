package otlp_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"mcpproxy/core/audit"
	"mcpproxy/core/audit/otlp"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
	"mcpproxy/storage/state"
)

// collector decodes requests strictly, with OTLP's own message types.
type collector struct {
	t  *testing.T
	mu sync.Mutex
	// refuse, when set, may answer a request in the collector's place.
	refuse func(w http.ResponseWriter, records int) bool
	// dislikes, when set, has a request that holds such a record answered with status.
	dislikes func(seq int64) bool
	status   int
	requests []*http.Request
	resource string
	records  []*logs.LogRecord
}

func (c *collector) RoundTrip(r *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = append(c.requests, r)
	body, _ := io.ReadAll(r.Body)
	var data logs.LogsData
	if err := protojson.Unmarshal(body, &data); err != nil {
		c.t.Errorf("%v in %s", err, body)
		return nil, err
	}
	w, records := httptest.NewRecorder(), data.ResourceLogs[0].ScopeLogs[0].LogRecords
	if c.dislikes != nil && slices.ContainsFunc(records, func(r *logs.LogRecord) bool { return c.dislikes(seqOf(r)) }) {
		w.WriteHeader(c.status)
		_, _ = w.WriteString(`{"message":"entry too far behind, sent with ` + r.Header.Get("Authorization") + `"}`)
	} else if c.refuse == nil || !c.refuse(w, len(records)) {
		c.records, c.resource = append(c.records, records...), data.ResourceLogs[0].Resource.String()
	}
	return w.Result(), nil
}

func seqOf(r *logs.LogRecord) int64 { return r.Attributes[0].Value.GetIntValue() }

func (c *collector) setRefusal(refuse func(http.ResponseWriter, int) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refuse = refuse
}

func (c *collector) attempts() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.requests)
}

// text is the bodies that have arrived, as a journal.
func (c *collector) text() (text []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, record := range c.records {
		text = append(append(text, record.Body.GetStringValue()...), '\n')
	}
	return text
}

// machine is one life of a core.
type machine struct {
	*otlp.Exporter
	t       *testing.T
	journal *journal.Journal
	state   *state.DB
}

func start(t *testing.T, dir datadir.Dir, transport http.RoundTripper, endpoint string) *machine {
	options, err := journal.OptionsFor(dir, audit.Defaults)
	testkit.Check(t, err)
	options.SegmentBytes = 50_000
	m := &machine{t: t}
	m.journal, err = journal.Open(options)
	testkit.Check(t, err)
	m.state, err = state.Open(dir.State())
	testkit.Check(t, err)
	m.Exporter = otlp.New(otlp.Options{Journal: m.journal, State: m.state, Transport: func() http.RoundTripper { return transport }, OnProblem: func() {}})
	m.Configure(endpoint, "Authorization=Bearer%20hunter2, X-Team=a")
	return m
}

func (m *machine) record(n int) {
	for range n {
		_, err := m.journal.Append(journal.Encode(&journal.Record{Kind: journal.KindIntent, Principal: &call.Principal{Subject: `"ci-böt"`}}))
		testkit.Check(m.t, err)
	}
}

func (m *machine) stop() {
	err := m.journal.Close()
	m.Close()
	testkit.Check(m.t, errors.Join(err, m.state.Close()))
}

func TestTheCollectorGetsTheWholeJournalAcrossOutagesAndRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, c := datadir.Dir(t.TempDir()), &collector{t: t}
		m := start(t, dir, c, "http://collector.test:4318")
		m.record(3)
		time.Sleep(2 * time.Second)
		if got := bytes.Count(c.text(), []byte("\n")); got != 3 {
			t.Fatalf("%d records after two seconds", got)
		}
		resource := c.resource

		c.setRefusal(func(w http.ResponseWriter, _ int) bool { w.WriteHeader(http.StatusServiceUnavailable); return true })
		for range 3 {
			m.record(500)
			time.Sleep(10 * time.Minute)
		}
		if problem := m.Problem(); !strings.Contains(problem, "collector.test:4318 answered 503") {
			t.Errorf("problem %q", problem)
		}
		if m.stop(); c.attempts() > 80 {
			t.Errorf("%d requests in half an hour of outage", c.attempts())
		}

		c.setRefusal(nil)
		m = start(t, dir, c, "http://collector.test:4318/v1/logs")
		m.record(1)
		m.stop()

		copied := m.journal.Options()
		copied.Dir = t.TempDir()
		testkit.Check(t, os.WriteFile(filepath.Join(copied.Dir, journal.LiveFile), c.text(), 0o600))
		if report, err := copied.Verify(t.Context(), nil); err != nil || !report.OK || report.LastSeq != m.journal.State().LastSeq {
			t.Fatalf("the collector's copy: %+v, %v", report, err)
		}
		first, request := c.records[0], c.requests[0]
		if c.resource != resource || !strings.Contains(resource, "service.instance.id") || first.EventName != "mcpproxy.audit.tool_call_intent" ||
			first.TimeUnixNano == 0 || first.ObservedTimeUnixNano == 0 || first.Attributes[0].Value.GetIntValue() != 1 || first.Attributes[2].Value.GetStringValue() != `"ci-böt"` {
			t.Errorf("resource %s, then %s; record %s", resource, c.resource, first)
		}
		if request.URL.Path != "/v1/logs" || request.Header.Get("Authorization") != "Bearer hunter2" || request.Header.Get("X-Team") != "a" {
			t.Errorf("%s %v", request.URL, request.Header)
		}
	})
}

func TestAnswersThatAreNotADelivery(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter){
		"redirect":       func(w http.ResponseWriter) { w.Header().Set("Location", "/login"); w.WriteHeader(http.StatusFound) },
		"web page":       func(w http.ResponseWriter) { w.Header().Set("Content-Type", "text/html") },
		"wrong key":      func(w http.ResponseWriter) { w.WriteHeader(http.StatusUnauthorized) },
		"wrong protocol": func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadRequest) },
		"come later, at": func(w http.ResponseWriter) {
			w.Header().Set("Retry-After", time.Now().Add(90*time.Second).UTC().Format(http.TimeFormat))
			w.WriteHeader(http.StatusServiceUnavailable)
		},
		"come later": func(w http.ResponseWriter) {
			w.Header().Set("Retry-After", "90")
			w.WriteHeader(http.StatusTooManyRequests)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := &collector{t: t, refuse: func(w http.ResponseWriter, _ int) bool { answer(w); return true }}
			m := start(t, datadir.Dir(t.TempDir()), c, "https://user:hunter2@collector.test/?key=hunter2")
			defer m.stop()
			m.record(1)
			time.Sleep(30 * time.Second)
			c.setRefusal(nil)
			if problem := m.Problem(); problem == "" || strings.Contains(problem, "hunter2") || strings.HasPrefix(name, "come later") && c.attempts() != 1 {
				t.Errorf("%s: problem %q after %d requests", name, problem, c.attempts())
			}
			if time.Sleep(2 * time.Minute); m.Problem() != "" || !bytes.HasPrefix(c.text(), []byte(`{"seq":1,`)) {
				t.Errorf("%s: problem %q, records %s", name, m.Problem(), c.text())
			}
		})
	}
}

func TestBatchesShrinkToWhatTheCollectorTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &collector{t: t, refuse: func(w http.ResponseWriter, records int) bool {
			if records > 10 {
				w.WriteHeader(http.StatusRequestEntityTooLarge)
			}
			return records > 10
		}}
		m := start(t, datadir.Dir(t.TempDir()), c, "http://collector.test")
		defer m.stop()
		m.record(100)
		if time.Sleep(30 * time.Second); bytes.Count(c.text(), []byte("\n")) != 100 {
			t.Fatal(m.Problem())
		}
	})
}

func TestNothingIsSentUnlessConfigured(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector.test")
	synctest.Test(t, func(t *testing.T) {
		c := &collector{t: t}
		m := start(t, datadir.Dir(t.TempDir()), c, "")
		m.record(1)
		for _, mistake := range [][3]string{{"collector.test:4318", "", "must be a URL"}, {"http://collector.test", "Authorization: Bearer x", "name=value"}} {
			if m.Configure(mistake[0], mistake[1]); !strings.Contains(m.Problem(), mistake[2]) {
				t.Errorf("problem %q", m.Problem())
			}
		}
		m.Configure("", "")
		time.Sleep(time.Hour)
		if m.stop(); c.attempts() != 0 || m.Problem() != "" {
			t.Errorf("%d requests, problem %q", c.attempts(), m.Problem())
		}
	})
}
