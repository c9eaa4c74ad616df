package secrets_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/zalando/go-keyring"

	"mcpproxy/core/base/datadir"
	"mcpproxy/core/secrets"
)

func TestStoreUsesTheKeychainWhereThereIsOne(t *testing.T) {
	for _, c := range []struct {
		name, setting string
		fault         error
		want          secrets.Place
	}{
		{"keychain", "", nil, secrets.InKeychain},
		{"file asked for", "file", nil, secrets.InFile},
		{"no keychain", "", errors.New("no session bus"), secrets.InFile},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("MCPPROXY_KEYRING", c.setting)
			t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+t.TempDir()+"/none")
			t.Cleanup(keyring.MockRestore)
			if keyring.MockInitWithError(c.fault); c.fault != nil && runtime.GOOS != "linux" {
				t.Skip("this system always has a keychain")
			}
			store := secrets.Open(datadir.Dir(t.TempDir()))
			if err := store.Set("k", "é\nv"); err != nil {
				t.Fatal(err)
			}
			value, _ := store.Get("k")
			entries, _ := store.List()
			_, noFile := os.Stat(store.Path())
			if value != "é\nv" || len(entries) != 1 || entries[0].Place != c.want || (noFile == nil) != (c.want == secrets.InFile) {
				t.Errorf("got %q from %v; the file: %v", value, entries, noFile)
			}
			if err := store.Delete("k"); err != nil {
				t.Fatal(err)
			}
			if _, err := store.Get("k"); !errors.Is(err, secrets.ErrNotFound) || !errors.Is(store.Delete("k"), secrets.ErrNotFound) {
				t.Errorf("after deleting: %v", err)
			}
		})
	}
}

func TestFileLosesNothing(t *testing.T) {
	t.Setenv("MCPPROXY_KEYRING", "file")
	dir := datadir.Dir(t.TempDir())
	var writers sync.WaitGroup
	for i := range 10 {
		writers.Go(func() {
			if err := secrets.Open(dir).Set(fmt.Sprint(i), "v"); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	store := secrets.Open(dir)
	if entries, err := store.List(); len(entries) != 10 {
		t.Errorf("got %v, %v", entries, err)
	}
	if err := os.WriteFile(store.Path(), []byte(`{"version":1,"secr`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := store.Set("k", "v"); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a damaged file was saved over: %v", err)
	}
}
