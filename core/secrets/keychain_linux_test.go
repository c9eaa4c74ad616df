package secrets

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"mcpproxy/core/base/datadir"
	"mcpproxy/core/testkit"
)

// The bus starts no service by itself, so there is nobody to ask for a password.
const busConfig = `<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen>
<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`

func startUntilEnd(t *testing.T, command *exec.Cmd) {
	t.Helper()
	testkit.Check(t, command.Start())
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
}

func privateBus(t *testing.T, home string) *dbus.Conn {
	config := filepath.Join(home, "bus.conf")
	testkit.Check(t, os.WriteFile(config, []byte(busConfig), 0o600))
	daemon := exec.Command("dbus-daemon", "--nofork", "--print-address", "--config-file", config)
	output, err := daemon.StdoutPipe()
	testkit.Check(t, err)
	startUntilEnd(t, daemon)
	address, err := bufio.NewReader(output).ReadString('\n')
	testkit.Check(t, err)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", strings.TrimSpace(address))
	bus, err := dbus.SessionBus()
	testkit.Check(t, err)
	t.Cleanup(func() { _ = bus.Close() })
	return bus
}

func TestGNOMEKeyring(t *testing.T) {
	for _, program := range []string{"dbus-daemon", "gnome-keyring-daemon"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	home := t.TempDir()
	t.Setenv("MCPPROXY_KEYRING", "")
	bus, store := privateBus(t, home), Open(datadir.Dir(home))
	service := bus.Object("org.freedesktop.secrets", "/org/freedesktop/secrets")
	start := func(flags ...string) *os.Process {
		daemon := exec.Command("gnome-keyring-daemon", append(flags, "--foreground", "--components=secrets")...)
		daemon.Env = []string{"HOME=" + home, "XDG_RUNTIME_DIR=" + t.TempDir(), "DBUS_SESSION_BUS_ADDRESS=" + os.Getenv("DBUS_SESSION_BUS_ADDRESS")}
		daemon.Stdin = strings.NewReader("made up")
		startUntilEnd(t, daemon)
		testkit.Eventually(t, "the service", func() bool { return service.Call("org.freedesktop.DBus.Peer.Ping", 0).Err == nil })
		return daemon.Process
	}
	wantPlace := func(when string, want Place) {
		t.Helper()
		testkit.Check(t, store.Set("k", "canary"))
		testkit.Equal(t, "the place "+when, store.PlaceOf("k"), want)
	}
	wantPlace("with no service", InFile)
	empty := start()
	wantPlace("with no keyring in the service", InFile)
	testkit.Check(t, empty.Kill())
	testkit.Eventually(t, "the service to end", func() bool { return service.Call("org.freedesktop.DBus.Peer.Ping", 0).Err != nil })
	daemon := start("--unlock")
	wantPlace("with a keyring", InKeychain)
	if value, err := store.Get("k"); value != "canary" {
		t.Fatalf("got %q, %v", value, err)
	}

	wantRefusals := func(words string) {
		t.Helper()
		_, getting := store.Get("k")
		_, listing := store.List()
		for _, err := range []error{getting, listing, store.Set("other", "canary"), store.Delete("k")} {
			if err == nil || errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), words) {
				t.Errorf("got %v, want %q", err, words)
			}
		}
		text, _ := os.ReadFile(store.Path())
		testkit.Lacks(t, string(text), "canary")
	}
	testkit.Check(t, service.Call("org.freedesktop.Secret.Service.Lock", 0, []dbus.ObjectPath{"/org/freedesktop/secrets/collection/login"}).Err)
	wantRefusals("unlock")

	defer func(usual time.Duration) { patience = usual }(patience)
	patience = 20 * time.Millisecond
	testkit.Check(t, daemon.Signal(syscall.SIGSTOP))
	wantRefusals("did not answer")
}
