package journal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"mcpproxy/core/audit"
	"mcpproxy/core/base/datadir"
)

// Options says where a journal lives and how often it is sealed.
type Options struct {
	Dir, ExportDir, KeyDir string
	// A checkpoint follows this many records, or this long after the first unsealed one.
	CheckpointRecords  uint64
	CheckpointInterval time.Duration
	// SegmentBytes is the size at which the live file is rotated and compressed.
	SegmentBytes int64
	// ReadOnly, which AsKept sets, never changes a file.
	ReadOnly bool
	// WrapFile, when set, stands between the journal and its live file, to inject faults.
	WrapFile func(File) File

	// data is the data folder that remembers Dir and ExportDir, if there is one.
	data datadir.Dir
}

// File is what the journal needs of its live file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
	Stat() (fs.FileInfo, error)
}

func OptionsFor(dir datadir.Dir, settings audit.Settings) (Options, error) {
	lastDir, lastExportDir, err := lastFolders(dir)
	return Options{
		data:               dir,
		Dir:                cmp.Or(settings.Dir, lastDir),
		ExportDir:          cmp.Or(settings.ExportDir, lastExportDir),
		KeyDir:             dir.Keys(),
		CheckpointRecords:  uint64(settings.CheckpointRecords),
		CheckpointInterval: time.Duration(settings.CheckpointSeconds) * time.Second,
		SegmentBytes:       int64(settings.SegmentBytes),
	}, err
}

// Verify verifies a data folder's journal with its own keys and exported checkpoints.
func (o Options) Verify(ctx context.Context, progress Progress) (*audit.Report, error) {
	keys, err := o.PublicKeys()
	if err != nil {
		return nil, err
	}
	report, err := Verify(ctx, VerifyOptions{Dir: o.Dir, ExportDir: o.ExportDir, Keys: keys, Progress: progress})
	// The key is made at the first write, so without one there is no journal to miss.
	if errors.Is(err, ErrNoJournal) && len(keys) == 0 {
		return (&verifier{exports: &exportSet{dir: o.ExportDir}}).conclude(), nil
	}
	return report, err
}
