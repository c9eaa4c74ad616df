//go:build !windows && !darwin

package main

// #cgo LDFLAGS: -lX11
// #include <X11/Xlib.h>
import "C"

import (
	"fmt"
	"os"
	"syscall"
)

// hasDisplay tries the display, because Fyne panics on one that is named and cannot be opened.
// The connection stays open: an X server whose only client leaves resets, and would refuse Fyne meanwhile.
func hasDisplay() bool { return C.XOpenDisplay(nil) != nil }

// becomeCore returns only if it fails.
func becomeCore(command []string) error {
	return fmt.Errorf("cannot run %s: %w", command[0], syscall.Exec(command[0], command, os.Environ()))
}
