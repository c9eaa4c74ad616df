package journal

import (
	"archive/zip"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

const bundleInstructions = `This is a copy of an MCPProxy audit journal. It holds no tokens, arguments or results.

To verify it, unpack it and run this in the same folder:

    mcpproxy audit verify audit --checkpoints audit-checkpoints%s

The keys above came with the bundle, so they prove only that it agrees with itself.
Compare them with keys that you were given earlier, or by another route.
`

// WriteBundle seals the journal, unless it is open for reading, and writes it as a zip file, with its exported checkpoints and public keys.
func (j *Journal) WriteBundle(ctx context.Context, w io.Writer) error {
	j.archiving.Lock()
	defer j.archiving.Unlock()
	j.makeUpOwed(ctx)
	if err := j.Seal(); err != nil {
		return err
	}
	// A copy beyond the journal's end is evidence if it was there first, and only news if it came later.
	exports, _, err := listExports(j.options.ExportDir)
	if err != nil {
		return err
	}
	reader, err := NewReader(ctx, j.options.Dir)
	if err != nil {
		return cmp.Or(ignoreMissing(err), fmt.Errorf("%w in %s", ErrNoJournal, j.options.Dir))
	}
	defer reader.Close()
	b := bundle{zip.NewWriter(w)}
	last, err := b.addJournal(reader)
	if err != nil {
		return err
	}
	published, staged, err := listExports(j.options.ExportDir)
	if err != nil {
		return err
	}
	exports = append(exports, slices.DeleteFunc(append(published, staged...), func(seq uint64) bool { return seq > last })...)
	slices.Sort(exports)
	if err := cmp.Or(b.addExports(j.options.ExportDir, slices.Compact(exports)), b.addKeys(j.options)); err != nil {
		return err
	}
	return b.Close()
}

type bundle struct{ *zip.Writer }

func (b bundle) create(name string) (io.Writer, error) {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
	if path.Ext(name) == compressedSuffix {
		header.Method = zip.Store
	}
	return b.CreateHeader(header)
}

func (b bundle) add(name string, data []byte) error {
	w, err := b.create(name)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

func (b bundle) addFile(file *os.File) error {
	defer file.Close()
	w, err := b.create("audit/" + filepath.Base(file.Name()))
	if err == nil {
		_, err = io.Copy(w, file)
	}
	return err
}

func (b bundle) addJournal(reader *Reader) (last uint64, err error) {
	for _, first := range reader.segments {
		file, err := openSegment(reader.dir, first)
		if err != nil {
			return 0, err
		}
		if err := b.addFile(file); err != nil {
			return 0, err
		}
	}
	live, err := b.create("audit/" + LiveFile)
	if err != nil {
		return 0, err
	}
	for line, err := range reader.read(nil, 0) {
		if err == nil {
			_, err = live.Write(line)
		}
		if err != nil {
			return 0, err
		}
		if line.Whole() {
			last = max(last, line.Seq())
		}
	}
	return last, nil
}

func (b bundle) addExports(dir string, exports []uint64) error {
	for _, seq := range exports {
		line, err := readExport(dir, seq)
		if err == nil {
			err = b.add("audit-checkpoints/"+filepath.Base(exportPath(dir, seq)), line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b bundle) addKeys(options Options) error {
	keys, err := options.PublicKeys()
	var list, flags []byte
	for _, key := range keys {
		list, flags = fmt.Appendln(list, key), fmt.Append(flags, " --public-key ", key.String())
	}
	return cmp.Or(err, b.add(PublicKeysFile, list), b.add("README.txt", fmt.Appendf(nil, bundleInstructions, flags)))
}
