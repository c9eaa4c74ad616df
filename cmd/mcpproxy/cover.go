//go:build cover

package main

import (
	"os"
	"os/signal"
	"syscall"
)

// A killed program writes no counts, so under `make cover` tests end it with SIGALRM, which is as abrupt.
func init() {
	killed := make(chan os.Signal, 1)
	signal.Notify(killed, syscall.SIGALRM)
	go func() { <-killed; os.Exit(137) }()
}
