package state

import (
	"bytes"
	"encoding/binary"

	"mcpproxy/storage/boltfile"
)

// pages reads bbolt's tree out of a file's bytes. bbolt's own cursor trusts its pages: one flipped bit
// can send it round a loop that takes all of the machine's memory.
type pages struct {
	file    []byte
	seen    map[uint64]bool
	damaged bool
}

const (
	// A page's header, each of its elements and a bucket's header have this size.
	headerSize = 16

	branchPage, leafPage = 1, 2
)

var native = binary.NativeEndian

// entries visits the entries of every table, and passes over what is damaged.
func (p *pages) entries(root uint64, visit func(table, key string, stored []byte)) {
	p.follow(root, func(name, bucket []byte) {
		inTable := func(key, stored []byte) { visit(string(name), string(key), stored) }
		if root := native.Uint64(bucket); root != 0 {
			p.follow(root, inTable)
		} else {
			p.read(bucket[headerSize:], inTable) // A small table lies in its bucket.
		}
	})
}

func (p *pages) follow(id uint64, visit func(key, value []byte)) {
	if p.seen[id] || id >= uint64(len(p.file)/boltfile.PageSize) {
		p.damaged = true
		return
	}
	p.seen[id] = true
	p.read(p.file[id*boltfile.PageSize:], visit)
}

func (p *pages) read(page []byte, visit func(key, value []byte)) {
	// A size or a place that is out of range ends the reading of this page.
	defer func() { p.damaged = recover() != nil || p.damaged }()
	var previous []byte
	for i := range int(native.Uint16(page[10:])) {
		element := page[headerSize*(i+1):]
		field := func(n int) int { return int(native.Uint32(element[4*n:])) }
		switch native.Uint16(page[8:]) {
		case branchPage:
			p.follow(native.Uint64(element[8:]), visit)
		case leafPage:
			key, value := element[field(1):][:field(2)], element[field(1)+field(2):][:field(3)]
			if bytes.Compare(previous, key) >= 0 {
				p.damaged = true
				return
			}
			previous = key
			visit(key, value)
		default:
			p.damaged = true
		}
	}
}
