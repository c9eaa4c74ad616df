//go:build !linux

package activitylog

import "go.etcd.io/bbolt"

// releasePages has nothing to do where clean mapped pages are not charged to the process.
func releasePages(*bbolt.Tx) {}
