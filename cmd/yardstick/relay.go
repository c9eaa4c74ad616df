package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
)

// relay is the floor: net/http in, one pipe out, ids swapped in place. It parses,
// checks and records nothing, and understands only this program's own messages.
func relay(args []string) error {
	flags := flag.NewFlagSet("relay", flag.ExitOnError)
	listen := flags.String("listen", "127.0.0.1:0", "address to serve")
	_ = flags.Parse(args)

	self, _ := os.Executable()
	child := exec.Command(self, "upstream")
	toChild, _ := child.StdinPipe()
	fromChild, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		return err
	}

	var waiting sync.Map // id → chan []byte
	go func() {
		lines := bufio.NewReaderSize(fromChild, 1<<16)
		for {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			id, rest := splitID(line)
			if reply, ok := waiting.LoadAndDelete(id); ok {
				reply.(chan []byte) <- rest
			}
		}
	}()

	var next atomic.Int64
	return http.ListenAndServe(*listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		clientID, rest := splitID(body)
		if clientID == "" {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		id, reply := strconv.FormatInt(next.Add(1), 10), make(chan []byte, 1)
		waiting.Store(id, reply)
		fmt.Fprintf(toChild, "%s%s,%s\n", idPrefix, id, rest)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, "%s%s,", idPrefix, clientID)
		_, _ = w.Write(<-reply)
	}))
}

const idPrefix = `{"jsonrpc":"2.0","id":`

func splitID(message []byte) (id string, rest []byte) {
	after, ok := bytes.CutPrefix(message, []byte(idPrefix))
	if !ok {
		return "", nil
	}
	before, rest, _ := bytes.Cut(after, []byte(","))
	return string(before), rest
}
