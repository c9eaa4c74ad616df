package activitylog

import (
	"encoding/binary"
	"unsafe"

	"mcpproxy/core/activity"
)

// storedRow is a row as its block has it.
type storedRow struct {
	// Record has the payloads that are not blobs.
	activity.Record
	// blobs are the arguments and the response, where they are stored outside the block.
	blobs [2]blob
	// laterFields are the tagged fields that a later version wrote. They are kept when the block is rewritten.
	laterFields string
}

// payloads returns the arguments and the response that are in the block. They must not be changed.
func (r *storedRow) payloads() [2][]byte { return [2][]byte{r.Arguments, bytesOf(r.Response)} }

func (r *storedRow) setPayload(which int, payload []byte) {
	if which == 0 {
		r.Arguments = payload
	} else {
		r.Response = unsafe.String(unsafe.SliceData(payload), len(payload))
	}
}

func (r *storedRow) hasPayload() bool {
	return len(r.Arguments) > 0 || r.Response != "" || r.blobs != [2]blob{}
}

// bytesOf spares a payload of many megabytes a copy.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// taggedFields are a row's tail, in which a field that has a value is stored behind its tag.
// The tag is the place in this list, so a new field goes at the end.
func taggedFields(r *activity.Record) [3]*string {
	return [...]*string{(*string)(&r.TargetKind), (*string)(&r.Risk), &r.ReplayOf}
}

func appendTail(out []byte, r *storedRow) []byte {
	for tag, field := range taggedFields(&r.Record) {
		if *field != "" {
			out = appendText(binary.AppendUvarint(out, uint64(tag)), *field)
		}
	}
	return append(out, r.laterFields...)
}

func readTail(encoded string, r *storedRow) {
	fields := taggedFields(&r.Record)
	for d := (decoder[string]{encoded}); d.more(); {
		rest := d.rest
		tag := d.uint()
		if tag >= uint64(len(fields)) { // Tags ascend.
			r.laterFields = rest
			return
		}
		*fields[tag] = d.text()
	}
}
