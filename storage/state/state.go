// Package state keeps small durable facts, such as tokens and approved tools, in one bbolt file.
// They are apart from the activity log so that setting a damaged log aside loses none of them.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"go.etcd.io/bbolt"

	"mcpproxy/storage/boltfile"
)

const formatVersion = 1

// Contents tells a person what is lost with the file.
const Contents = "client tokens, approvals, marks, budgets and memory of approved tools"

type DB struct{ bolt *bbolt.DB }

// Open opens or creates the file. A damaged one is left for a person to decide on,
// because going on without it would trust tools that had been blocked.
func Open(path string) (*DB, error) {
	bolt, _, err := boltfile.Open(path, false)
	db := &DB{bolt}
	if err == nil {
		if err = db.check(); err != nil {
			_ = bolt.Close()
		}
	}
	if errors.Is(err, boltfile.ErrDamaged) {
		return nil, fmt.Errorf("open %s: %w; restore it from a backup, or move it away to start without its %s", path, err, Contents)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

// ErrReadOnly is the answer to a write after OpenReadOnly.
var ErrReadOnly = errors.New("state.db is open for reading only")

// OpenReadOnly opens a file of any known format, and never writes. A missing one is empty.
func OpenReadOnly(path string) (*DB, error) {
	bolt, _, err := boltfile.Open(path, true)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &DB{bolt}, nil
}

// ReadOnly reports whether OpenReadOnly opened the file.
func (db *DB) ReadOnly() bool { return db.bolt == nil || db.bolt.IsReadOnly() }

// check reads the whole file, which is small, so that damage shows at the start.
func (db *DB) check() error {
	format := newTable[int](db, "format")
	version, stamped, _ := format.Get("version") // The walk below meets any damage again.
	if version > formatVersion {
		return fmt.Errorf("format %d is newer than this program's %d; upgrade MCPProxy", version, formatVersion)
	}
	err := db.view(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, table *bbolt.Bucket) error {
			return table.ForEach(func(_, stored []byte) error {
				if !json.Valid(stored) {
					return fmt.Errorf("%w in its table %q", boltfile.ErrDamaged, name)
				}
				return nil
			})
		})
	})
	if err != nil || stamped {
		return err
	}
	return format.Put("version", formatVersion)
}

func (db *DB) view(work func(*bbolt.Tx) error) error {
	if db.bolt == nil {
		return nil
	}
	return boltfile.Guard(func() error { return db.bolt.View(work) })
}

func (db *DB) update(work func(*bbolt.Tx) error) error {
	if db.ReadOnly() {
		return ErrReadOnly
	}
	return boltfile.Guard(func() error { return db.bolt.Update(work) })
}

func (db *DB) Close() error {
	if db.bolt == nil {
		return nil
	}
	return db.bolt.Close()
}

// Table maps keys to values of one type. Every write is on disk when it returns.
type Table[T any] struct {
	db   *DB
	name []byte
}

// newTable returns the table with the given name, which exists from its first write.
func newTable[T any](db *DB, name string) Table[T] { return Table[T]{db, []byte(name)} }

func (t Table[T]) Get(key string) (value T, found bool, err error) {
	err = t.db.view(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(t.name)
		if bucket == nil {
			return nil
		}
		stored := bucket.Get([]byte(key))
		if found = stored != nil; !found {
			return nil
		}
		return json.Unmarshal(stored, &value)
	})
	return value, found, err
}

func (t Table[T]) All() (map[string]T, error) {
	all := map[string]T{}
	return all, t.db.view(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(t.name)
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(key, stored []byte) error {
			var value T
			err := json.Unmarshal(stored, &value)
			all[string(key)] = value
			return err
		})
	})
}

func (t Table[T]) Put(key string, value T) error { return t.Write(map[string]T{key: value}) }

func (t Table[T]) Delete(keys ...string) error { return t.Write(nil, keys...) }

// Write stores some values and removes some keys, all or nothing.
func (t Table[T]) Write(put map[string]T, remove ...string) error {
	return t.db.update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(t.name)
		if err != nil {
			return err
		}
		for _, key := range remove {
			if err := bucket.Delete([]byte(key)); err != nil {
				return err
			}
		}
		for key, value := range put {
			encoded, err := json.Marshal(value)
			if err != nil {
				return err
			}
			if err := bucket.Put([]byte(key), encoded); err != nil {
				return err
			}
		}
		return nil
	})
}
