package main

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"

	"golang.org/x/term"
)

func canAsk() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// errInterrupted ends a question that got a signal for an answer.
var errInterrupted = errors.New("interrupted; nothing was changed")

// confirm asks a yes-or-no question, and fails unless the answer is yes.
func confirm(question string) error {
	if !canAsk() {
		return fmt.Errorf("%s There is no terminal to ask on; add --yes to go ahead", question)
	}
	signals, answers := make(chan os.Signal, 1), make(chan string, 1)
	signal.Notify(signals, slices.Collect(maps.Keys(signalNames))...)
	defer signal.Stop(signals)
	fmt.Fprintf(os.Stderr, "%s [y/N] ", printableText(question))
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-signals:
		fmt.Fprintln(os.Stderr)
		return errInterrupted
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}
