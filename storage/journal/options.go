package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"mcpproxy/core/api"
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
	// WrapFile, when set, stands between the journal and its live file, to inject faults.
	WrapFile func(File) File

	// data is the data folder that remembers Dir and ExportDir, if there is one.
	data datadir.Dir
}

// File is what the journal needs of its live file.
type File interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
	Stat() (fs.FileInfo, error)
}

// OptionsFor returns the options of a data folder's journal, as the MCP_AUDIT_* variables amend them.
func OptionsFor(dir datadir.Dir) (Options, error) {
	records, errRecords := positiveVariable("MCP_AUDIT_CHECKPOINT_RECORDS", 1000)
	seconds, errSeconds := positiveVariable("MCP_AUDIT_CHECKPOINT_SECONDS", 60)
	segment, errSegment := positiveVariable("MCP_AUDIT_SEGMENT_BYTES", 64<<20)
	lastDir, lastExportDir, errLast := lastFolders(dir)
	journalDir, errDir := folderVariable("MCP_AUDIT_JOURNAL_DIR", lastDir)
	exportDir, errExportDir := folderVariable("MCP_AUDIT_CHECKPOINT_EXPORT_DIR", lastExportDir)
	return Options{
		data:               dir,
		Dir:                journalDir,
		ExportDir:          exportDir,
		KeyDir:             dir.Keys(),
		CheckpointRecords:  uint64(records),
		CheckpointInterval: time.Duration(seconds) * time.Second,
		SegmentBytes:       segment,
	}, errors.Join(errRecords, errSeconds, errSegment, errLast, errDir, errExportDir)
}

func folderVariable(name, otherwise string) (string, error) {
	if path := os.Getenv(name); path != "" {
		return filepath.Abs(path)
	}
	return otherwise, nil
}

func positiveVariable(name string, otherwise int64) (int64, error) {
	text := os.Getenv(name)
	if text == "" {
		return otherwise, nil
	}
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil || value < 1 {
		return otherwise, fmt.Errorf("%s is %q; set it to a whole number from 1 to 2147483647, or unset it for %d", name, text, otherwise)
	}
	return value, nil
}

// Verify verifies a data folder's journal with its own keys and exported checkpoints.
func (o Options) Verify(ctx context.Context, progress Progress) (*api.AuditReport, error) {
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
