package activitylog

import (
	"syscall"

	"go.etcd.io/bbolt"
)

// releasePages takes the mapped file out of the process's resident set, where Linux would otherwise count
// every page ever read. The pages stay valid and in the page cache. The transaction holds the mapping still.
//
// It also restores read-ahead, which bbolt turns off for each mapping: a scan of a file that is not
// in the page cache would wait for the disk at every page.
func releasePages(tx *bbolt.Tx) {
	for _, advice := range [...]uintptr{syscall.MADV_DONTNEED, syscall.MADV_NORMAL} {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), advice)
	}
}
