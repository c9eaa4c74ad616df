package activitylog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"go.etcd.io/bbolt"

	"mcpproxy/storage/boltfile"
)

const formatVersion = 1

var (
	metaBucket    = []byte("meta")
	rollupsBucket = []byte("rollups")
	versionKey    = []byte("version")
	countersKey   = []byte("counters")
)

// counters are the store's own facts, written with every transaction.
type counters struct {
	lastSeq, journalSeq uint64
	// createdAt is in Unix seconds.
	createdAt   int64
	rollupBytes int64
	// wipePending is set from the erasure of a payload until the free pages are wiped.
	wipePending bool
}

type file struct {
	db *bbolt.DB
	// handle is bbolt's own.
	handle *os.File
	// heads are as our last transaction left them.
	heads heads

	// A log that is open for reading may have blocks in memory, and no db: it is then empty, or else unreadable.
	unsaved    map[uint64]storedBlock
	unreadable error
}

// openLogFile opens an activity log, and gives an empty database its buckets.
func openLogFile(path string, readOnly bool) (_ *file, err error) {
	if _, statErr := os.Stat(path); errors.Is(statErr, fs.ErrNotExist) && !readOnly {
		defer func() {
			if err != nil {
				_ = os.Remove(path) // What a full disk has left of a new file would pass for damage.
			}
		}()
	}
	db, handle, err := boltfile.Open(path, readOnly)
	if err != nil {
		return nil, err
	}
	f := &file{db: db, handle: handle}
	var empty bool
	err = boltfile.Guard(func() error {
		return f.db.View(func(tx *bbolt.Tx) error {
			if name, _ := tx.Cursor().First(); name == nil && !readOnly {
				empty = true
				return nil
			}
			return checkFormat(tx)
		})
	})
	if empty {
		err = f.db.Update(createBuckets)
	}
	if err != nil {
		_ = f.db.Close()
		return nil, err
	}
	f.heads = f.readHeads()
	return f, nil
}

func (f *file) close() error {
	if f.db == nil {
		return nil
	}
	return f.db.Close()
}

func checkFormat(tx *bbolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil || meta.Get(versionKey) == nil {
		return fmt.Errorf("%w, or is not an activity log", boltfile.ErrDamaged)
	}
	d := decoder[[]byte]{checked(meta.Get(versionKey))}
	if version := d.int(); version > formatVersion {
		return fmt.Errorf("its format %d is newer than this program's %d; upgrade MCPProxy", version, formatVersion)
	}
	return nil
}

func createBuckets(tx *bbolt.Tx) error {
	for _, name := range append(partBuckets[:], string(rollupsBucket), string(metaBucket)) {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	if err := tx.Bucket(metaBucket).Put(versionKey, withChecksum(appendInts(nil, formatVersion))); err != nil {
		return err
	}
	return newTransaction(tx).putCounters(counters{createdAt: time.Now().Unix()})
}

// transaction is a bbolt transaction on an activity log.
type transaction struct {
	tx      *bbolt.Tx
	parts   [partCount]*bbolt.Bucket
	unsaved map[uint64]storedBlock
	touches int
}

func newTransaction(tx *bbolt.Tx) *transaction {
	defer boltfile.Decoding() // A bucket may be gone.
	t := &transaction{tx: tx}
	for i, name := range partBuckets {
		t.parts[i] = tx.Bucket([]byte(name))
		t.parts[i].FillPercent = 1 // Keys only ever grow.
	}
	return t
}

func (f *file) view(work func(*transaction) error) error {
	if f.unreadable != nil {
		return f.unreadable
	}
	return boltfile.Guard(func() error {
		if f.db == nil {
			return work(&transaction{unsaved: f.unsaved})
		}
		return f.db.View(func(tx *bbolt.Tx) error {
			defer releasePages(tx)
			t := newTransaction(tx)
			t.unsaved = f.unsaved
			return work(t)
		})
	})
}

func (f *file) update(work func(*transaction) error) error {
	if f.overwritten() {
		return errOverwritten
	}
	defer func() { f.heads = f.readHeads() }()
	return boltfile.Guard(func() error {
		return f.db.Update(func(tx *bbolt.Tx) error {
			defer releasePages(tx)
			return work(newTransaction(tx))
		})
	})
}

// size returns how much of the file bbolt has ever used, and how much of that is in use.
func (f *file) size() (extent, used int64) {
	if f.db == nil {
		return 0, 0
	}
	_ = f.db.View(func(tx *bbolt.Tx) error { extent = tx.Size(); return nil })
	stats := f.db.Stats()
	return extent, extent - int64(stats.FreePageN+stats.PendingPageN)*boltfile.PageSize
}

// touched counts a read, so that a long scan keeps only a few megabytes of the file resident.
func (t *transaction) touched() {
	if t.touches++; t.touches%256 == 0 {
		releasePages(t.tx)
	}
}

// part returns one stored value of a block. It is valid until the transaction ends.
func (t *transaction) part(part int, first uint64) []byte {
	if block, ok := t.unsaved[first]; ok {
		return block.parts[part]
	}
	t.touched()
	return t.parts[part].Get(numberKey(first))
}

func (t *transaction) putBlocks(blocks ...storedBlock) error {
	for _, block := range blocks {
		key := numberKey(block.first)
		for part, value := range block.parts {
			if err := t.parts[part].Put(key, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *transaction) deleteBlock(first uint64) error {
	t.touched()
	for _, bucket := range t.parts {
		if err := bucket.Delete(numberKey(first)); err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) counters() counters {
	d := decoder[[]byte]{checked(t.tx.Bucket(metaBucket).Get(countersKey))}
	c := counters{lastSeq: uint64(d.int()), journalSeq: uint64(d.int()), createdAt: d.int(), rollupBytes: d.int()}
	d.flags(&c.wipePending)
	return c
}

func (t *transaction) putCounters(c counters) error {
	value := appendInts(nil, int64(c.lastSeq), int64(c.journalSeq), c.createdAt, c.rollupBytes, packFlags(c.wipePending))
	return t.tx.Bucket(metaBucket).Put(countersKey, withChecksum(value))
}
