package activitylog

import (
	"bytes"
	"fmt"

	"mcpproxy/storage/boltfile"
)

// Erase leaves of some rows what activity.Record.Erased does, and overwrites every copy in the file.
// It returns ErrNotFound for an unknown ID.
func (s *Store) Erase(ids ...string) error {
	var seqs []uint64
	for _, id := range ids {
		row, err := s.Get(id)
		if err != nil {
			return err
		}
		seqs = append(seqs, row.Seq)
	}
	err := s.healing(func() error {
		s.maintenance.Lock() // A rebuild under way would keep a copy.
		defer s.maintenance.Unlock()
		for _, seq := range seqs {
			if err := s.dropPayload(seq); err != nil {
				return err
			}
		}
		return s.wipeFreePages()
	})
	if err != nil {
		return fmt.Errorf("erase from the activity log %s: %w", s.path, err)
	}
	return nil
}

func (s *Store) dropPayload(seq uint64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.commit(func(t *transaction, next *index) ([]storedBlock, error) {
		next.wipePending = true
		b := next.holder(seq)
		if b == nil { // Retention came first.
			return nil, nil
		}
		rows := t.readBlock(b.first)
		rows[seq-b.first] = rows[seq-b.first].Erased()
		return []storedBlock{encodeBlock(rows)}, nil
	})
}

// wipeFreePages zeroes all of the file that bbolt does not use. It copies a page to change it,
// so old versions of a block may lie in any free page.
func (s *Store) wipeFreePages() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	// Readers that began before the last commit may be on pages that are free now.
	s.reading.Lock()
	info, err := s.file.handle.Stat()
	s.reading.Unlock()
	if err != nil {
		return err
	}
	return s.commit(func(t *transaction, next *index) ([]storedBlock, error) {
		found, zeros := make([]byte, boltfile.PageSize), make([]byte, boltfile.PageSize)
		for id := int64(0); (id+1)*boltfile.PageSize <= info.Size(); id++ {
			t.touched()
			page, err := t.tx.Page(int(id)) // It is nil beyond the last page ever committed.
			if page != nil && page.Type != "free" {
				id += int64(page.OverflowCount)
				continue
			}
			if err == nil {
				_, err = s.file.handle.ReadAt(found, id*boltfile.PageSize)
			}
			if err == nil && !bytes.Equal(found, zeros) {
				_, err = s.file.handle.WriteAt(zeros, id*boltfile.PageSize)
			}
			if err != nil {
				return nil, err
			}
		}
		next.wipePending = false
		return nil, s.file.handle.Sync()
	})
}
