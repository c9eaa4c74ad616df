package activitylog

import (
	"crypto/sha256"
	"errors"
	"unsafe"

	"mcpproxy/core/activity"
)

// packer turns rows into what one transaction stores. Its owner holds s.writing.
type packer struct {
	ix *index
	t  *transaction
	// inMemory is for a log that is open for reading. Its new blocks have no blobs and no signatures.
	inMemory bool
	w        *blockWriter
	first    uint64
	lastUnit uint64
	// lastSeq is that of the last row in the log, once this is stored.
	lastSeq uint64
	// digests and packed spare a payload being hashed or compressed twice.
	digests map[payloadPlace]digest
	packed  map[digest]*packedBlob

	blocks []storedBlock
	blobs  []*packedBlob
	// gone are the blocks that leave, or that blocks replace.
	gone []*block
}

// payloadPlace is where a payload is in memory. The two rows of a call share theirs.
type payloadPlace struct {
	start  *byte
	length int
}

// pack runs work, which adds rows to the packer. Running it again discards what it added before.
func (s *Store) pack(p *packer, work func()) error {
	if p.packed == nil {
		p.digests, p.packed = map[payloadPlace]digest{}, map[digest]*packedBlob{}
	}
	for _, b := range p.blobs {
		b.unit = 0
	}
	ix := s.index.Load()
	*p = packer{ix: ix, w: blockWriters.Get().(*blockWriter), lastUnit: ix.lastUnit, lastSeq: ix.lastSeq, digests: p.digests, packed: p.packed}
	return s.file.view(func(t *transaction) error {
		p.t, p.inMemory = t, s.options.ReadOnly
		work()
		blockWriters.Put(p.w)
		return nil
	})
}

// append adds rows to the end of the log. It begins by refilling the last block, so that rows that arrive
// one by one are stored exactly as a burst is.
func (p *packer) append(rows []activity.Record) {
	p.first, p.lastSeq = p.ix.lastSeq+1, p.ix.lastSeq+uint64(len(rows))
	if open := p.ix.openBlock(); len(rows) > 0 && open != nil && open.imported == rows[0].Imported {
		p.first = open.first
		for _, row := range p.t.readBlock(open.first) {
			p.add(row)
		}
	}
	for i := range rows {
		if p.add(storedRow{Record: rows[i]}); p.w.full() || i == len(rows)-1 || rows[i+1].Imported != p.w.imported {
			p.finishBlock()
		}
	}
}

// replace puts some of a block's rows, or none, in its place.
func (p *packer) replace(b *block, rows []storedRow) {
	if p.gone = append(p.gone, b); len(rows) > 0 {
		p.first = rows[0].Seq
		for _, row := range rows {
			p.add(row)
		}
		p.finishBlock()
	}
}

func (p *packer) add(row storedRow) {
	for which, payload := range row.payloads() {
		if len(payload) > smallPayload && !p.inMemory {
			row.blobs[which] = p.blobOf(payload)
			row.setPayload(which, nil)
		}
	}
	p.w.add(&row)
}

func (p *packer) blobOf(payload []byte) blob {
	place := payloadPlace{unsafe.SliceData(payload), len(payload)}
	sum, known := p.digests[place]
	if !known {
		sum = sha256.Sum256(payload)
		p.digests[place] = sum
	}
	if stored := p.t.findBlob(sum); stored != (blob{}) {
		return stored
	}
	if p.packed[sum] == nil {
		p.packed[sum] = packBlob(payload, sum)
	}
	b := p.packed[sum]
	if b.unit == 0 {
		b.unit, p.blobs = p.lastUnit+1, append(p.blobs, b)
		p.lastUnit = b.pieceUnit(b.pieces - 1)
	}
	return b.blob
}

// finishBlock signs every block but the one that the next rows will refill.
func (p *packer) finishBlock() {
	var unit uint64
	next := p.first + uint64(p.w.rows())
	if (p.w.full() || next <= p.lastSeq) && !p.inMemory {
		p.lastUnit++
		unit = p.lastUnit
	}
	p.blocks, p.first = append(p.blocks, p.w.finish(p.first, unit)), next
}

// size returns about how many bytes the file gains, and how many of them are payloads.
func (p *packer) size() (bytes, payloads int64) {
	for i := range p.blocks {
		bytes += p.blocks[i].size() + int64(len(p.blocks[i].signature))
		payloads += int64(len(p.blocks[i].parts[payloadsPart]))
	}
	for _, b := range p.blobs {
		bytes, payloads = bytes+b.stored, payloads+b.stored
		for _, s := range b.signatures {
			bytes += int64(len(s))
		}
	}
	return bytes, payloads
}

// store writes what was packed, and removes the blobs and signatures that no block uses any more.
// Only when it is thorough does nothing of them stay in a page that is in use.
func (p *packer) store(t *transaction, next *index, thorough bool) (err error) {
	next.lastUnit = p.lastUnit
	if len(p.gone) > 0 {
		err = p.sweep(t, next, thorough)
	}
	for _, b := range p.blobs {
		err = errors.Join(err, t.putBlob(b, &next.counters))
	}
	for i := range p.blocks {
		if b := &p.blocks[i]; b.unit != 0 {
			err = errors.Join(err, t.putSignature(b.unit, b.signature, &next.counters))
		}
	}
	return errors.Join(err, t.putBlocks(p.blocks...), t.formGroups(&next.counters))
}

func (p *packer) sweep(t *transaction, next *index, thorough bool) (err error) {
	next.remove(p.gone)
	inUse := p.ix.newUnitSet()
	inUse.addBlocks(next.blocks)
	for i := range p.blocks {
		inUse.addBlobs(p.blocks[i].blobs)
	}
	deleted := map[uint64]bool{}
	for _, b := range p.gone {
		err = errors.Join(err, t.deleteBlock(b.first))
		for _, use := range b.blobs {
			if !inUse.has(use.unit) && !deleted[use.unit] {
				deleted[use.unit], err = true, errors.Join(err, t.deleteBlob(use, &next.counters))
			}
		}
	}
	return errors.Join(err, t.dropSignatures(inUse, thorough, &next.counters))
}

// rewrite stores a packer's changes to blocks that readers may be using.
func (s *Store) rewrite(p *packer, erasing bool) error {
	s.reading.Lock()
	defer s.reading.Unlock()
	return s.commit(p.blocks, func(t *transaction, next *index) error {
		next.wipePending = next.wipePending || erasing
		return p.store(t, next, erasing)
	})
}
