package journal

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"mcpproxy/core/base/atomicfile"
)

// fileNames lists a folder, unsorted. One that does not exist is empty.
func fileNames(path string) ([]string, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// writeFile makes the file's folder if need be.
func writeFile(path string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, fill)
}
