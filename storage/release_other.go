//go:build !linux

package storage

import "go.etcd.io/bbolt"

// releasePages has nothing to do where clean mapped pages are not charged to the process.
func releasePages(*bbolt.Tx) {}
