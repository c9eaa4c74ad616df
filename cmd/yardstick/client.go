package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var web = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// A client is one MCP session.
type client struct {
	transport
	lastID int
	reply  bytes.Buffer
}

// A transport sends a message and writes its reply. For a notification, reply is io.Discard.
type transport interface {
	send(message string, reply io.Writer) error
}

func connect(url string) (*client, error) { return initialize(&httpSession{url: url}) }

func initialize(over transport) (*client, error) {
	c := &client{transport: over}
	hello := `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"yardstick","version":"1"}}`
	if err := c.request("initialize", hello, "protocolVersion"); err != nil {
		return nil, err
	}
	return c, c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`, io.Discard)
}

// request fails unless the reply is a success that contains want.
func (c *client) request(method, params, want string) error {
	c.lastID++
	c.reply.Reset()
	if err := c.send(fmt.Sprintf(`%s%d,"method":%q,"params":%s}`, idPrefix, c.lastID, method, params), &c.reply); err != nil {
		return err
	}
	reply := c.reply.Bytes()
	if !bytes.Contains(reply, []byte(want)) || bytes.Contains(reply, []byte(`"isError":true`)) {
		return fmt.Errorf("%s: want a success with %q, got %.300s", method, want, reply)
	}
	return nil
}

type httpSession struct{ url, id string }

func (s *httpSession) send(message string, reply io.Writer) error {
	req, _ := http.NewRequest(http.MethodPost, s.url, strings.NewReader(message))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	req.Header.Set("Authorization", "Bearer "+apiKey)
	if s.id != "" {
		req.Header.Set("Mcp-Session-Id", s.id)
		req.Header.Set("Mcp-Protocol-Version", "2025-06-18")
	}
	resp, err := web.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if session := resp.Header.Get("Mcp-Session-Id"); session != "" {
		s.id = session
	}
	_, err = io.Copy(reply, resp.Body)
	return err
}

// A route turns an upstream tool and its arguments into the params of tools/call.
type route func(tool, arguments string) string

func direct(tool, arguments string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments)
}

func throughProxy(tool, arguments string) string {
	return direct("call_tool_read", fmt.Sprintf(
		`{"name":"s0:%s","args_json":%q,"intent_reason":"Checking the status for the user"}`, tool, arguments))
}

func (via route) echo(c *client) error {
	text := fmt.Sprintf("reply number %d", c.lastID)
	return c.request("tools/call", via("echo", `{"text":"`+text+`"}`), text)
}

func (via route) blob(c *client, size int) error {
	if err := c.request("tools/call", via("blob", fmt.Sprintf(`{"bytes":%d}`, size)), "END-OF-BLOB"); err != nil {
		return err
	}
	if c.reply.Len() < size {
		return fmt.Errorf("blob: only %d bytes came back", c.reply.Len())
	}
	return nil
}

// latency returns the median and 99th percentile of n runs of do, in milliseconds.
func latency(n int, do func() error) (p50, p99 float64, err error) {
	times := make([]float64, n)
	for i := range times {
		start := time.Now()
		if err := do(); err != nil {
			return 0, 0, err
		}
		times[i] = time.Since(start).Seconds() * 1e3
	}
	slices.Sort(times)
	return times[n/2], times[n*99/100], nil
}

// throughput shares n calls among 16 sessions and returns calls per second.
func throughput(url string, n int, call func(*client) error) (float64, error) {
	var (
		wg    sync.WaitGroup
		taken atomic.Int64
		errs  = make([]error, 16)
		start = time.Now()
	)
	for i := range errs {
		wg.Go(func() {
			c, err := connect(url)
			for err == nil && taken.Add(1) <= int64(n) {
				err = call(c)
			}
			errs[i] = err
		})
	}
	wg.Wait()
	return float64(n) / time.Since(start).Seconds(), errors.Join(errs...)
}

// drive times a running endpoint that serves the upstream's tools under their own names.
func drive(args []string) error {
	flags := flag.NewFlagSet("drive", flag.ExitOnError)
	port := flags.Int("port", 8080, "port on 127.0.0.1")
	path := flags.String("path", "/mcp", "endpoint path")
	calls := flags.Int("calls", 10000, "calls in the throughput run")
	_ = flags.Parse(args)

	got := figures{}
	if err := measureCalls(got, fmt.Sprintf("http://127.0.0.1:%d%s", *port, *path), direct, *calls); err != nil {
		return err
	}
	return report([]string{*path}, []figures{got})
}
