// Package state keeps small durable facts, such as tokens and approved tools, in one bbolt file.
// They are apart from the activity log so that setting a damaged log aside loses none of them.
package state

import (
	"encoding/json"
	"fmt"
	"time"

	"go.etcd.io/bbolt"
)

const formatVersion = 1

// DB is an open state file.
type DB struct{ bolt *bbolt.DB }

// Open opens or creates the file.
func Open(path string) (*DB, error) {
	bolt, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	db := &DB{bolt}
	if err := db.checkFormat(); err != nil {
		_ = bolt.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

func (db *DB) checkFormat() error {
	format := NewTable[int](db, "format")
	found, ok, err := format.Get("version")
	switch {
	case err != nil:
		return err
	case !ok:
		return format.Put("version", formatVersion)
	case found > formatVersion:
		return fmt.Errorf("format %d is newer than this program's %d; upgrade MCPProxy", found, formatVersion)
	}
	return nil
}

// Close releases the file.
func (db *DB) Close() error { return db.bolt.Close() }

// Table maps keys to values of one type. Every write is on disk when it returns.
type Table[T any] struct {
	db   *DB
	name []byte
}

// NewTable returns the table with the given name, which exists from its first write.
func NewTable[T any](db *DB, name string) Table[T] { return Table[T]{db, []byte(name)} }

// Get returns the value under key, and whether there is one.
func (t Table[T]) Get(key string) (value T, found bool, err error) {
	err = t.db.bolt.View(func(tx *bbolt.Tx) error {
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

// All returns the whole table.
func (t Table[T]) All() (map[string]T, error) {
	all := map[string]T{}
	return all, t.db.bolt.View(func(tx *bbolt.Tx) error {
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

// Put stores one value.
func (t Table[T]) Put(key string, value T) error { return t.Write(map[string]T{key: value}) }

// Delete removes the keys that exist.
func (t Table[T]) Delete(keys ...string) error { return t.Write(nil, keys...) }

// Write stores some values and removes some keys, all or nothing.
func (t Table[T]) Write(put map[string]T, remove ...string) error {
	return t.db.bolt.Update(func(tx *bbolt.Tx) error {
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
