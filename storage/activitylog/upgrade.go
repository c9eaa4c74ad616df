package activitylog

import "time"

// A file of format 1 is one of format 2 whose blocks are all legacy. They lack the context and the tails, hold their payloads
// whatever the size, and have no signature. So it is read and searched as it is, and upgraded in the background,
// a few blocks to a transaction: a crash or a full disk leaves a whole log at every moment.

// upgradeBytes bounds one transaction, and so the wait of a writer behind it.
const upgradeBytes = 512 << 10

// upgradeBlocks rewrites some of the blocks that have no signature. The caller holds s.writing.
// Blocks grow by it, so it stops a tenth short of the size limit rather than make payloads expire.
func (s *Store) upgradeBlocks(time.Time) (more bool, err error) {
	limits := s.retention.Load()
	if limits == &unknownLimits {
		return false, nil
	}
	var p packer
	err = s.pack(&p, func() {
		open, bytes := p.ix.openBlock(), int64(0)
		for _, b := range p.ix.blocks {
			if b.unit == 0 && b != open && bytes < upgradeBytes {
				p.replace(b, p.t.readBlock(b.first))
				bytes += b.bytes
			}
		}
	})
	if err != nil || len(p.gone) == 0 {
		return false, err
	}
	if bytes, _ := p.size(); s.excess(0, bytes+limits.MaxBytes/10, 0).bytes > 0 {
		return false, nil
	}
	return true, s.rewrite(&p, false)
}
