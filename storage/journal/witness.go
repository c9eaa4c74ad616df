package journal

import (
	"errors"
	"slices"
)

// NewestExport is the last checkpoint that has a copy. It is zero if there is none, or the folder cannot be read.
func (o Options) NewestExport() uint64 {
	published, _, _ := listExports(o.ExportDir)
	return slices.Max(append(published, 0))
}

// IntactRecord is Record for a reader that acts on what it reads.
func (l Line) IntactRecord() (*Record, error) {
	if !l.intact() {
		return nil, errors.New("the record does not fit its CRC")
	}
	return l.Record()
}
