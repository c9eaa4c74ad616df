package activitylog

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/testkit"
)

// resultRows returns rows that have the given results.
func resultRows(results ...string) (rows []activity.Record) {
	for i, result := range results {
		rows = append(rows, rowAt(fmt.Sprint("row", i), epoch.Add(time.Duration(i)*time.Second)))
		rows[i].Response, rows[i].JournalSeq = result, uint64(i+1)
	}
	return rows
}

// noiseRows returns rows whose results are all different, and do not compress.
func noiseRows(count, bytes int) []activity.Record {
	r, results := seeded(), make([]string, count)
	for i := range results {
		results[i] = noise(r, bytes) + " the end"
	}
	return resultRows(results...)
}

func TestATextIsFoundWhereverTwoPiecesMeet(t *testing.T) {
	const written, read = `\\\"\u212aelvin\ud83d\ude00É读\\u0041`, `\"KELVIN😀é读\u0041`
	var results []string
	for before := pieceBytes - len(written) - 100; before <= pieceBytes+50; before++ {
		results = append(results, `"`+strings.Repeat("a", before)+written+strings.Repeat("b", 100)+`"`)
	}
	s := openAt(t, newPath(t), Options{})
	testkit.Check(t, s.Append(resultRows(results...), 1))
	want := &activity.Match{In: "response", Before: strings.Repeat("a", 40), Text: "\\\"\u212aelvin😀É读\\u0041", After: strings.Repeat("b", 80)}
	page, err := s.Query(background, activity.Query{Filter: activity.Filter{Text: read}, Limit: 1000, ExcludePayloads: true})
	testkit.Check(t, err)
	testkit.Equal(t, "the rows found", len(page.Activities), len(results))
	for _, row := range page.Activities {
		testkit.Equal(t, "the match in "+row.ID, row.Match, want)
	}
}

func TestATextIsFoundInTheJSONThatATextHolds(t *testing.T) {
	const read = `say "Привет\😀" <now>`
	const written = `say \\\"\\u041f\\u0440\\u0438\\u0432\\u0435\\u0442\\\\\\ud83d\\ude00\\\u0022 \\u003cnow\\u003e`
	result := func(before int) string {
		return `"[\"` + strings.Repeat("a", before) + written + strings.Repeat("b", 100) + `\"]"`
	}
	results := slices.Repeat([]string{result(40)}, blockRows) // A whole block has a signature.
	for before := pieceBytes - len(written) - 20; before <= pieceBytes+10; before++ {
		results = append(results, result(before))
	}
	s := openAt(t, newPath(t), Options{})
	testkit.Check(t, s.Append(resultRows(results...), 1))
	want := &activity.Match{In: "response", Before: strings.Repeat("a", 40), Text: read, After: strings.Repeat("b", 80)}
	page, err := s.Query(background, activity.Query{Filter: activity.Filter{Text: strings.ToUpper(read)}, Limit: 1000, ExcludePayloads: true})
	testkit.Check(t, err)
	testkit.Equal(t, "the rows found", len(page.Activities), len(results))
	for _, row := range page.Activities {
		testkit.Equal(t, "the match in "+row.ID, row.Match, want)
	}
}

func TestATextLongerThanAPieceIsFound(t *testing.T) {
	s, rows := openAt(t, newPath(t), Options{}), noiseRows(2, 5*pieceBytes)
	testkit.Check(t, s.Append(rows, 1))
	long := rows[1].Response[pieceBytes-10 : 4*pieceBytes]
	wantFound(t, s, activity.Filter{Text: long}, "row1")
	wantFound(t, s, activity.Filter{Text: long + "!"})
}

// workOf returns about how many bytes a search reads.
func workOf(t *testing.T, s *Store, text string) (work int) {
	testkit.Check(t, s.scan(background, func(sc *scan) {
		sc.selectAll(&activity.Filter{Text: text}, everySeq)
		work = sc.worked + sc.work
	}))
	return work
}

func TestSignaturesSpareASearchMostOfTheLog(t *testing.T) {
	s, large, small := openAt(t, newPath(t), Options{}), noiseRows(40, 200_000), noiseRows(3000, 2000)
	testkit.Check(t, errors.Join(s.Append(large, 1), s.Append(small, 1)))
	check := func() {
		t.Helper()
		for _, row := range []activity.Record{large[30], small[2000]} {
			text := row.Response[len(row.Response)-500:][:20]
			if wantFound(t, s, activity.Filter{Text: text}, row.ID); workOf(t, s, text) > 1<<20 {
				t.Errorf("a search read %d bytes of 14 MB", workOf(t, s, text))
			}
		}
	}
	check()
	testkit.Check(t, s.Erase("row5"))
	_, err := s.expire(3<<20, 30)
	testkit.Check(t, errors.Join(err, s.rebuild(false)))
	check()
	checkNothingIsLeftOver(t, s)
}

func TestASearchForACommonTextStopsAfterItsPage(t *testing.T) {
	s, rows := openAt(t, newPath(t), Options{}), noiseRows(400, 30_000)
	testkit.Check(t, s.Append(rows, 1))
	q := activity.Query{Filter: activity.Filter{Text: "THE END"}, Limit: 10, Ascending: true, ExcludePayloads: true}
	for _, q.Offset = range []int{0, 390} {
		page, err := s.Query(background, q)
		testkit.Check(t, err)
		testkit.Equal(t, "the page", ids(page.Activities), ids(rows[q.Offset:q.Offset+10]))
		if page.TotalIsLeast != (q.Offset == 0) || page.TotalIsLeast != (page.Total < len(rows)) || page.Total <= q.Offset+9 {
			t.Errorf("from %d on, the total is %d (at least: %v)", q.Offset, page.Total, page.TotalIsLeast)
		}
	}
}

// watchedContext calls a function whenever a scan asks whether to go on.
type watchedContext struct {
	context.Context
	asked func() error
}

func (c watchedContext) Err() error { return c.asked() }

func TestACancelledSearchStops(t *testing.T) {
	s, asked := openAt(t, newPath(t), Options{}), 0
	testkit.Check(t, s.Append(noiseRows(400, 30_000), 1))
	ctx := watchedContext{background, func() error {
		if asked++; asked > 3 {
			return context.Canceled
		}
		return nil
	}}
	_, err := s.Query(ctx, activity.Query{Filter: activity.Filter{Text: "the end"}, Offset: 390})
	if !errors.Is(err, context.Canceled) || asked > 4 {
		t.Errorf("got %v after asking %d times", err, asked)
	}
}

// startDuring runs write at the given look that a scan takes at its context, and goes on once the write waits for the scan.
// The scan must then let it finish before it is over itself.
func startDuring(t *testing.T, s *Store, look int, write func() error) (ctx context.Context, finished func()) {
	before, done, overtaken := s.index.Load(), make(chan error, 1), false
	ctx = watchedContext{background, func() error {
		if look--; look == 0 {
			go func() { done <- write() }()
			for s.reading.TryRLock() {
				s.reading.RUnlock()
				time.Sleep(time.Millisecond)
			}
		}
		overtaken = overtaken || s.index.Load() != before
		return nil
	}}
	return ctx, func() {
		if testkit.Check(t, <-done); !overtaken {
			t.Error("the write had to wait for the whole read")
		}
	}
}

func TestAWriteThatRemovesRowsOvertakesASearch(t *testing.T) {
	s, rows := openIdle(t, newPath(t)), noiseRows(400, 30_000)
	testkit.Check(t, s.Append(rows, 1))
	s.retention.Store(&Retention{MaxRows: 301})
	ctx, finished := startDuring(t, s, 4, func() error { return s.Append([]activity.Record{rowAt("new", epoch)}, 2) })
	page, err := s.Query(ctx, activity.Query{Filter: activity.Filter{Text: "the end"}, Limit: 1000, Ascending: true, ExcludePayloads: true})
	testkit.Check(t, err)
	finished()
	testkit.Equal(t, "the rows", ids(page.Activities), ids(rows[100:]))
}

func TestAPayloadThatIsErasedWhileItIsReadIsNotGivenInPart(t *testing.T) {
	s, rows := openIdle(t, newPath(t)), noiseRows(1, 4<<20)
	testkit.Check(t, s.Append(rows, 1))
	ctx, finished := startDuring(t, s, 3, func() error { return s.dropPayload(1) })
	got := collect(t, s.All(ctx, activity.Query{}))
	finished()
	sameRows(t, "the row", got, []activity.Record{rows[0].Erased()})
}

func TestSearchesAreRightWhilePayloadsExpireAreErasedAndAreCopied(t *testing.T) {
	s, rows := openAt(t, newPath(t), Options{}), noiseRows(600, 40_000)
	s.SetRetention(Retention{MaxBytes: 10 << 20, MaxRows: 300})
	for i := range rows {
		rows[i].Seq, rows[i].ConversationID = uint64(i+1), "conversation"
	}
	recent := func() activity.Record { return rows[max(int(s.LastSeq())-1-rand.IntN(250), 0)] }
	finished := whileChanging(s,
		func() error {
			want, stored := recent(), s.LastSeq() > 0
			page, err := s.Query(background, activity.Query{Filter: activity.Filter{Text: want.Response[pieceBytes-20:][:40]}})
			if now, _ := s.Get(want.ID); err == nil && stored && now.Response != "" && (len(page.Activities) != 1 || page.Activities[0].Response != want.Response) {
				return fmt.Errorf("looking for %s found %v", want.ID, ids(page.Activities))
			}
			return err
		},
		func() error {
			for row, err := range s.All(background, activity.Query{Filter: activity.Filter{Text: "the end", ConversationID: "conversation"}}) {
				if err != nil || row.PayloadState == "" && row.Response != rows[row.Seq-1].Response {
					return errors.Join(err, fmt.Errorf("row %d has another payload", row.Seq))
				}
			}
			_, err := s.Conversations(background, activity.Query{Filter: activity.Filter{Text: "e"}})
			return err
		},
		func() error { return eraseIfThere(s, recent().ID) },
		func() error { return rebuildNow(s) })
	for batch := range slices.Chunk(slices.Clone(rows), 5) {
		testkit.Check(t, s.Append(batch, 1))
	}
	testkit.Check(t, errors.Join(finished(), s.Close()))
	checkNothingIsLeftOver(t, openIdle(t, s.path))
	testkit.Equal(t, "files set aside", len(s.filesSetAside()), 0)
}
