package secrets

import (
	"os"
	"strings"
	"testing"

	"github.com/zalando/go-keyring"

	"mcpproxy/core/base/datadir"
	"mcpproxy/core/testkit"
)

func TestALongSecretStaysInTheKeychain(t *testing.T) {
	t.Setenv("MCPPROXY_KEYRING", "")
	keyring.MockInit()
	t.Cleanup(keyring.MockRestore)
	defer func(usual int) { longestItem = usual }(longestItem)
	longestItem = 101
	store := Open(datadir.Dir(t.TempDir()))
	wantItems := func(count int) {
		t.Helper()
		names, _ := keyring.ListUsers(service)
		testkit.Equal(t, "the keychain's items", len(names), count)
	}
	for _, c := range []struct {
		value string
		items int
	}{{strings.Repeat("é", 200), 5}, {"short", 1}, {"mcpproxy-parts a 3", 2}, {strings.Repeat("a", 102), 3}} {
		testkit.Check(t, store.Set("k", c.value))
		value, err := store.Get("k")
		testkit.Check(t, err)
		entries, _ := store.List()
		testkit.Equal(t, "the value", value, c.value)
		testkit.Equal(t, "the list", entries, []Entry{{"k", InKeychain}})
		wantItems(c.items)
	}
	testkit.Check(t, store.Delete("k"))
	wantItems(0)
	if _, err := os.Stat(store.Path()); err == nil {
		t.Error("the file was written")
	}
}
