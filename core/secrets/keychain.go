package secrets

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/zalando/go-keyring"
	"golang.org/x/sync/singleflight"
)

// ErrNoKeychain says that secrets belong in the file. A keychain that is locked or faulty is another error.
var ErrNoKeychain = errors.New("there is no keychain")

// patience leaves a person time to type the keychain's password.
var patience = 45 * time.Second

// unlocking makes callers share one prompt.
var unlocking singleflight.Group

// briefly gives up on the keychain in time. Its library cannot be interrupted.
func briefly[T any](ask func() (T, error)) (T, error) {
	var answer T
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = ask()
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err
	case <-time.After(patience):
		return *new(T), fmt.Errorf("it did not answer within %v", patience)
	}
}

// CheckKeychain says why the keychain cannot be used. It comes before each use, so that
// what is left waiting at a prompt is only a look, and no change happens after it was reported as failed.
func (s *Store) CheckKeychain() error {
	if s.fileOnly {
		return fmt.Errorf("%w: MCPPROXY_KEYRING is set to file", ErrNoKeychain)
	}
	_, err, _ := unlocking.Do("", func() (any, error) {
		return briefly(func() (any, error) {
			_, err := keyring.Get(service, "availability check")
			if err == nil || errors.Is(err, keyring.ErrNotFound) {
				return nil, nil
			}
			if lacksKeychain() {
				return nil, fmt.Errorf("%w: %w", ErrNoKeychain, err)
			}
			return nil, err
		})
	})
	return err
}

// useKeychain returns ErrNoKeychain and the library's own two errors as they are, and explains any other.
func useKeychain[T any](s *Store, doing string, use func() (T, error)) (answer T, err error) {
	if err = s.CheckKeychain(); err == nil {
		answer, err = briefly(use)
	}
	if err == nil || errors.Is(err, ErrNoKeychain) || errors.Is(err, keyring.ErrNotFound) || errors.Is(err, keyring.ErrSetDataTooBig) {
		return answer, err
	}
	return answer, fmt.Errorf("cannot %s: the keychain is locked or faulty (%w); unlock it and try again, "+
		"or set MCPPROXY_KEYRING=file to keep secrets unencrypted in a private file", doing, err)
}

// lacksKeychain reports whether there is no session bus, no Secret Service on it, or no keyring in that.
// macOS and Windows always have a keychain.
func lacksKeychain() bool {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return false
	}
	bus, err := dbus.SessionBus()
	if err != nil {
		return true
	}
	const kind = "org.freedesktop.Secret.Service"
	secrets := bus.Object("org.freedesktop.secrets", "/org/freedesktop/secrets")
	var usual dbus.ObjectPath
	if err := secrets.Call(kind+".ReadAlias", 0, "default").Store(&usual); err != nil {
		refusal, _ := errors.AsType[dbus.Error](err)
		return refusal.Name == "org.freedesktop.DBus.Error.ServiceUnknown" || refusal.Name == "org.freedesktop.DBus.Error.NameHasNoOwner"
	}
	var keyrings []dbus.ObjectPath
	return usual == "/" && secrets.StoreProperty(kind+".Collections", &keyrings) == nil &&
		!slices.Contains(keyrings, "/org/freedesktop/secrets/collection/login")
}
