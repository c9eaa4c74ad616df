package secrets

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"mcpproxy/core/base/jsonc"
	"mcpproxy/core/base/textfile"
)

const fileVersion = 1

type fileContent struct {
	Version int               `json:"version"`
	Secrets map[string]string `json:"secrets"`
}

// A file is the path of the secrets that are outside the keychain.
type file string

func (f file) read() (map[string]string, error) {
	content := fileContent{Secrets: map[string]string{}}
	text, err := textfile.Read(string(f))
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case json.Unmarshal(text, &content) != nil || content.Secrets == nil:
		return nil, fmt.Errorf("%s is damaged; restore it, or move it away and set the secrets again", f)
	case content.Version != fileVersion:
		return nil, fmt.Errorf("%s has format %d, which this version of MCPProxy cannot read", f, content.Version)
	}
	return content.Secrets, nil
}

// update holds a lock because the core renews sign-ins while the command line sets secrets.
func (f file) update(change func(map[string]string)) error {
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return err
	}
	lock := flock.New(string(f) + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	stored, err := f.read()
	if err != nil {
		return err
	}
	change(stored)
	return textfile.Replace(string(f), append(jsonc.Encode(fileContent{fileVersion, stored}), '\n'))
}

func (f file) remove(name string) (found bool, err error) {
	stored, err := f.read()
	if _, found = stored[name]; !found {
		return false, err
	}
	return true, f.update(func(stored map[string]string) { delete(stored, name) })
}
