package otlp_test

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"mcpproxy/core/base/datadir"
	"mcpproxy/core/testkit"
)

func (c *collector) arrived() (seqs []int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, record := range c.records {
		seqs = append(seqs, seqOf(record))
	}
	slices.Sort(seqs)
	return slices.Compact(seqs)
}

func TestARecordThatIsRefusedForGoodIsReportedAndBlocksNoOther(t *testing.T) {
	for _, c := range []struct {
		dislikes func(int64) bool
		status   int
		says     string
	}{
		{func(seq int64) bool { return seq == 1 }, http.StatusBadRequest, "for good: 1, up to record 1 "},
		{func(seq int64) bool { return seq == 17 || seq == 18 }, http.StatusRequestEntityTooLarge, "for good: 2, up to record 18 "},
		{func(seq int64) bool { return seq == 40 }, http.StatusUnprocessableEntity, "for good: 1, up to record 40 "},
		{func(seq int64) bool { return seq <= 30 }, http.StatusBadRequest, "for good: 30, up to record 30 "},
	} {
		synctest.Test(t, func(t *testing.T) {
			dir, to := datadir.Dir(t.TempDir()), &collector{t: t, dislikes: c.dislikes, status: c.status}
			m := start(t, dir, to, "http://collector.test")
			m.record(40)
			time.Sleep(5 * time.Second)
			var want []int64
			for seq := int64(1); seq <= 40; seq++ {
				if !c.dislikes(seq) {
					want = append(want, seq)
				}
			}
			testkit.Equal(t, "the records that arrived", to.arrived(), want)
			attempts := to.attempts()
			time.Sleep(30 * time.Second)
			testkit.Equal(t, "requests", to.attempts(), attempts)
			m.stop()

			m = start(t, dir, to, "http://collector.test")
			defer m.stop()
			time.Sleep(time.Second)
			testkit.Contains(t, m.Problem(), c.says, "entry too far behind")
			testkit.Lacks(t, m.Problem(), "hunter2")
		})
	}
}

func TestACollectorThatRefusesEverythingLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &collector{t: t, refuse: func(w http.ResponseWriter, _ int) bool { w.WriteHeader(http.StatusBadRequest); return true }}
		m := start(t, datadir.Dir(t.TempDir()), c, "http://collector.test")
		defer m.stop()
		m.record(900)
		time.Sleep(10 * time.Minute)
		testkit.Contains(t, m.Problem(), "not reaching the collector")
		c.setRefusal(nil)
		before := c.attempts()
		time.Sleep(2 * time.Minute)
		testkit.Equal(t, "records", uint64(len(c.arrived())), m.journal.State().LastSeq)
		if requests := c.attempts() - before; m.Problem() != "" || requests > 30 {
			t.Errorf("problem %q; the batches did not grow back if they took %d requests", m.Problem(), requests)
		}
	})
}

func TestAPartialSuccessIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &collector{t: t, refuse: func(w http.ResponseWriter, _ int) bool {
			_, _ = w.Write([]byte(`{"partialSuccess":{"rejectedLogRecords":"2","errorMessage":"too long"}}`))
			return true
		}}
		m := start(t, datadir.Dir(t.TempDir()), c, "http://collector.test")
		defer m.stop()
		m.record(3)
		time.Sleep(10 * time.Second)
		testkit.Contains(t, m.Problem(), "for good: 2, up to record 3 ", "too long")
		testkit.Equal(t, "requests", c.attempts(), 1)
	})
}
