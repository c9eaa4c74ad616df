//go:build unix

package child

import (
	"cmp"
	"crypto/rand"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// Each line of input lists the groups that are running. The input ends when we do, however that happens.
const watchdogScript = `
trap '' HUP INT TERM
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
mark=` + markVariable + `=$1
marked() { ` + listMarked + `; }
signal() {
	for group in $groups; do kill -s "$1" -- "-$group"; done
	for pid in $(marked); do kill -s "$1" "$pid"; done
}
signal TERM
/bin/sleep 1
signal KILL
`

// watchdog is one sleeping shell that ends the process groups and marked processes of all servers if we are killed.
// Linux's parent-death signal would reach only direct children, and macOS has none.
type watchdog struct {
	mu sync.Mutex
	// family begins the mark of each command, so that the shell can find them all.
	family string
	groups []int
	input  io.WriteCloser
	exited chan struct{}
}

// newMark returns the value of markVariable for one command.
func (w *watchdog) newMark() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.family = cmp.Or(w.family, rand.Text())
	return w.family + rand.Text()
}

// start makes sure that the shell is running. It comes after newMark.
func (w *watchdog) start() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.report() == nil {
		return nil
	}
	shell := exec.Command("/bin/sh", "-c", watchdogScript, "mcpproxy-watchdog", w.family)
	shell.Env, shell.Dir, shell.SysProcAttr = []string{}, "/", &syscall.SysProcAttr{Setsid: true}
	input, err := shell.StdinPipe()
	if err != nil {
		return err
	}
	if err := shell.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = shell.Wait()
		close(exited)
	}()
	w.input, w.exited = input, exited
	return w.report()
}

func (w *watchdog) watch(group int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups = append(w.groups, group)
	_ = w.report()
}

func (w *watchdog) forget(group int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups = slices.DeleteFunc(w.groups, func(other int) bool { return other == group })
	_ = w.report()
}

func (w *watchdog) report() error {
	if w.input == nil {
		return io.ErrClosedPipe
	}
	var line []byte
	for _, group := range w.groups {
		line = append(strconv.AppendInt(line, int64(group), 10), ' ')
	}
	_, err := w.input.Write(append(line, '\n'))
	return err
}

func (w *watchdog) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.input != nil {
		_ = w.input.Close()
		<-w.exited
	}
}
