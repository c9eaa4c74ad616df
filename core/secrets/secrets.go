// Package secrets keeps named secrets in the system's keychain, or in a private file where there is none.
package secrets

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/zalando/go-keyring"

	"mcpproxy/core/base/datadir"
)

// service is also the original MCPProxy's, so the secrets that it stored are found.
const service = "mcpproxy"

var ErrNotFound = errors.New("is not set")

type Place string

const (
	InKeychain Place = "keychain"
	InFile     Place = "file"
)

// Entry describes a secret without telling it.
type Entry struct {
	Name  string `json:"name"`
	Place Place  `json:"place"`
}

// Store is safe for concurrent use, also by several processes.
type Store struct {
	file     file
	fileOnly bool
}

// Open returns the store of a data folder. It touches nothing until it is used.
// MCPPROXY_KEYRING=file keeps it away from the keychain.
func Open(dir datadir.Dir) *Store {
	return &Store{file: file(dir.Join("secrets.json")), fileOnly: os.Getenv("MCPPROXY_KEYRING") == string(InFile)}
}

// Path is the file of the secrets that the keychain does not hold.
func (s *Store) Path() string { return string(s.file) }

// CheckKeychain says why the keychain cannot be used.
func (s *Store) CheckKeychain() error {
	if s.fileOnly {
		return errors.New("MCPPROXY_KEYRING is set to file")
	}
	if _, err := keyring.Get(service, "availability check"); !errors.Is(err, keyring.ErrNotFound) {
		return err
	}
	return nil
}

// lacksKeychain tells a system with no keychain from a keychain that refuses. macOS and Windows always have one.
func (s *Store) lacksKeychain() bool {
	return s.fileOnly || runtime.GOOS != "darwin" && runtime.GOOS != "windows" && s.CheckKeychain() != nil
}

// Get returns a secret. Its error is a sentence that names the secret.
func (s *Store) Get(name string) (string, error) {
	stored, err := s.file.read()
	if value, found := stored[name]; found || err != nil {
		return value, err
	}
	if !s.fileOnly {
		value, err := keyring.Get(service, name)
		if err == nil {
			return value, nil
		}
		if !errors.Is(err, keyring.ErrNotFound) && !s.lacksKeychain() {
			return "", fmt.Errorf("reading the secret %s from the keychain: %w", name, err)
		}
	}
	return "", fmt.Errorf("the secret %[1]s %[2]w; run `mcpproxy secrets set %[1]s`", name, ErrNotFound)
}

// Set stores a secret. One that is too long for the keychain goes to the file.
func (s *Store) Set(name, value string) error {
	if !s.lacksKeychain() {
		err := keyring.Set(service, name, value)
		if err == nil {
			_, err = s.file.remove(name)
			return err
		}
		if !errors.Is(err, keyring.ErrSetDataTooBig) {
			return fmt.Errorf("storing the secret %s in the keychain: %w", name, err)
		}
	}
	return s.file.update(func(stored map[string]string) { stored[name] = value })
}

func (s *Store) PlaceOf(name string) Place {
	if stored, _ := s.file.read(); stored[name] != "" {
		return InFile
	}
	return InKeychain
}

// Delete removes a secret from both places.
func (s *Store) Delete(name string) error {
	found, err := s.file.remove(name)
	if err != nil {
		return err
	}
	if !s.lacksKeychain() {
		if err := keyring.Delete(service, name); !errors.Is(err, keyring.ErrNotFound) {
			return err
		}
	}
	if !found {
		return fmt.Errorf("the secret %s %w", name, ErrNotFound)
	}
	return nil
}

// List describes the secrets, in the order of their names.
func (s *Store) List() ([]Entry, error) {
	stored, err := s.file.read()
	if err != nil {
		return nil, err
	}
	entries := []Entry{}
	for name := range stored {
		entries = append(entries, Entry{name, InFile})
	}
	if !s.lacksKeychain() {
		names, err := keyring.ListUsers(service)
		if err != nil {
			return nil, fmt.Errorf("listing the keychain: %w", err)
		}
		for _, name := range names {
			if _, hidden := stored[name]; !hidden {
				entries = append(entries, Entry{name, InKeychain})
			}
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	return entries, nil
}
