package storage

import (
	"syscall"

	"go.etcd.io/bbolt"
)

// releasePages takes the mapped file out of the process's resident set, where Linux would otherwise count
// every page ever read. The pages stay valid and in the page cache. The transaction holds the mapping still.
func releasePages(tx *bbolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}
