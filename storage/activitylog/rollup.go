package activitylog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/storage/boltfile"
)

// rollupKey names the calls that one rollup counts. A call counts under the empty class,
// and once more under each class of its result.
type rollupKey struct {
	hour                                                     int64
	tenant, subject, server, tool, model, environment, class string
}

type rollup struct {
	activity.Tally
	// durationMs is the sum over the allowed calls.
	durationMs  int64
	first, last int64
}

const (
	// rollupNameBytes keeps a key within bbolt's limit, whatever tool an agent claims to call.
	rollupNameBytes = 1024
	// Rollups may take 1/rollupShare of the size limit.
	rollupShare = 8
	trimRollups = 10_000
)

func hourOf(nanos int64) int64 { return max(nanos, 0) / int64(time.Hour) }

func (k *rollupKey) encode() []byte {
	key := numberKey(uint64(k.hour))
	for _, name := range []string{k.tenant, k.subject, k.server, k.tool, k.model, k.environment, k.class} {
		key = appendText(key, name[:min(len(name), rollupNameBytes)])
	}
	return key
}

func (r *rollup) encode() []byte {
	return withChecksum(appendInts(nil, int64(r.Allowed), int64(r.Denied), int64(r.Held), int64(r.Errors), r.durationMs, r.first, r.last-r.first))
}

func readRollup(key, value []byte) (rollupKey, rollup) {
	defer boltfile.Decoding()
	k := decoder[string]{string(key[8:])}
	d := decoder[[]byte]{checked(value)}
	r := rollup{Tally: activity.Tally{Allowed: int(d.int()), Denied: int(d.int()), Held: int(d.int()), Errors: int(d.int())},
		durationMs: d.int(), first: d.int()}
	r.Calls, r.last = r.Allowed+r.Denied+r.Held, r.first+d.int()
	return rollupKey{int64(binary.BigEndian.Uint64(key)), k.text(), k.text(), k.text(), k.text(), k.text(), k.text(), k.text()}, r
}

func rollupSize(key, value []byte) int64 {
	const leafElementBytes = 16
	return int64(len(key) + len(value) + leafElementBytes)
}

func (r *rollup) add(other rollup) {
	if r.Calls == 0 {
		*r = other
		return
	}
	r.Tally.Add(other.Tally)
	r.durationMs += other.durationMs
	r.first, r.last = min(r.first, other.first), max(r.last, other.last)
}

// rollupSums adds rollups up by some key.
type rollupSums[K comparable] map[K]*rollup

func (sums rollupSums[K]) add(key K, r rollup) {
	if sum := sums[key]; sum != nil {
		sum.add(r)
	} else {
		sums[key] = new(r)
	}
}

func sumRows(rows []activity.Record) rollupSums[rollupKey] {
	sums := rollupSums[rollupKey]{}
	for i := range rows {
		row, kind := &rows[i], rows[i].Kind()
		one := rollup{Tally: kind.Tally(), first: row.Timestamp.UnixNano(), last: row.Timestamp.UnixNano()}
		if one.Calls == 0 || row.Imported {
			continue
		}
		if one.Allowed > 0 && row.DurationMs != nil {
			one.durationMs = *row.DurationMs
		}
		access := &row.Access
		key := rollupKey{hourOf(one.first), access.Tenant, access.Subject, row.ServerName, row.ToolName, access.Model, access.Environment, ""}
		sums.add(key, one)
		for i, class := range access.Classes {
			if key.class = class; class != "" && !slices.Contains(access.Classes[:i], class) {
				sums.add(key, one)
			}
		}
	}
	return sums
}

// rollUp counts the calls among rows. Imported ones name no subject, and may be imported again once they expire.
func (t *transaction) rollUp(rows []activity.Record, facts *counters) error {
	bucket := t.tx.Bucket(rollupsBucket)
	for name, sum := range sumRows(rows) {
		key := name.encode()
		if stored := bucket.Get(key); stored != nil {
			_, earlier := readRollup(key, stored)
			sum.add(earlier)
			facts.rollupBytes -= rollupSize(key, stored)
		}
		value := sum.encode()
		facts.rollupBytes += rollupSize(key, value)
		if err := bucket.Put(key, value); err != nil {
			return err
		}
	}
	return nil
}

// eachRollup visits the rollups that a query selects.
func (t *transaction) eachRollup(q activity.RollupQuery, visit func(rollupKey, rollup)) {
	if t.tx == nil {
		return
	}
	since, until := nanosOr(q.Since, math.MinInt64), nanosOr(q.Until, math.MaxInt64)
	cursor := t.tx.Bucket(rollupsBucket).Cursor()
	for key, value := cursor.Seek(numberKey(uint64(hourOf(since)))); key != nil; key, value = cursor.Next() {
		name, r := readRollup(key, value)
		if name.hour > hourOf(until) {
			return
		}
		if name.tenant == q.Tenant && r.last >= since && r.first <= until {
			visit(name, r)
		}
	}
}

func (s *Store) rollupsTooLarge(bytes int64) bool {
	limit := s.retention.Load().MaxBytes
	return limit > 0 && bytes > limit/rollupShare
}

// trimRollups removes the oldest rollups while they are too old or too many. The caller holds s.writing.
func (s *Store) trimRollups(now time.Time) (more bool, err error) {
	var oldestHour int64
	if age := s.retention.Load().RollupAge; age > 0 {
		oldestHour = hourOf(nanosOr(now.Add(-age), 0))
	}
	var keys [][]byte
	left := s.index.Load().rollupBytes
	err = s.file.view(func(t *transaction) error {
		defer boltfile.Decoding()
		cursor := t.tx.Bucket(rollupsBucket).Cursor()
		for key, value := cursor.First(); key != nil && len(keys) < trimRollups; key, value = cursor.Next() {
			if int64(binary.BigEndian.Uint64(key)) >= oldestHour && !s.rollupsTooLarge(left+left/slackDivisor) {
				break
			}
			keys, left = append(keys, bytes.Clone(key)), left-rollupSize(key, value)
		}
		return nil
	})
	if err != nil || len(keys) == 0 {
		return false, err
	}
	return true, s.commit(nil, func(t *transaction, next *index) (err error) {
		next.rollupBytes = left
		for _, key := range keys {
			err = errors.Join(err, t.tx.Bucket(rollupsBucket).Delete(key))
		}
		return err
	})
}
