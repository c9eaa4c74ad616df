package kit

import (
	"bytes"
	"encoding/binary"
	"sync"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
)

// monospace is Fyne's own, with a gap under each line. Fyne cuts text off at the height of its line,
// and this font's underscore lies so low that API_TOKEN would read as API TOKEN.
var monospace = sync.OnceValue(func() fyne.Resource {
	// An entry of the font's directory is a tag, a checksum and the table's offset.
	const offsetInEntry, lineGapInTable, fifthOfAnEm = 8, 8, 410
	font := bytes.Clone(theme.DefaultTextMonospaceFont().Content())
	table := binary.BigEndian.Uint32(font[bytes.Index(font, []byte("hhea"))+offsetInEntry:])
	binary.BigEndian.PutUint16(font[table+lineGapInTable:], fifthOfAnEm)
	return fyne.NewStaticResource("monospace.ttf", font)
})
