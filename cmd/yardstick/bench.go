package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"text/tabwriter"
	"time"
)

const (
	apiKey        = "yardstick-key-0123456789abcdef"
	servers       = 10
	latencyCalls  = 1000
	blobCalls     = 20
	searchQueries = 200
)

type figures map[string]float64

var order = []string{"ready_ms", "idle_rss_mb", "call_p50_ms", "call_p99_ms", "calls_per_s", "blob_1mb_ms",
	"search_p50_ms", "filter_ms", "rare_filter_ms", "unrecorded_calls", "peak_rss_mb"}

func bench(args []string) error {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	calls := flags.Int("calls", 10000, "calls in the throughput run, and so records in the log")
	tools := flags.Int("tools", 2000, "tools in the catalogue")
	seed := flags.Uint64("seed", 1, "seed for the catalogue and the queries")
	asJSON := flags.Bool("json", false, "print JSON")
	_ = flags.Parse(args)

	floor, err := measureRelay(*calls)
	if err != nil {
		return fmt.Errorf("relay: %w", err)
	}
	names, all := []string{"relay"}, []figures{floor}
	for _, bin := range flags.Args() {
		got, err := measureProxy(bin, *calls, *tools, *seed)
		if err != nil {
			return fmt.Errorf("%s: %w", bin, err)
		}
		names, all = append(names, filepath.Base(bin)), append(all, got)
	}
	if *asJSON {
		return json.NewEncoder(os.Stdout).Encode(all)
	}
	return report(names, all)
}

func measureRelay(calls int) (figures, error) {
	self, _ := os.Executable()
	addr := freeAddr()
	cmd := exec.Command(self, "relay", "-listen", addr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer stop(cmd)
	url, got := "http://"+addr+"/mcp", figures{}
	if err := await(func() error { _, err := connect(url); return err }); err != nil {
		return nil, err
	}
	return got, measureCalls(got, url, direct, calls)
}

func measureProxy(bin string, calls, tools int, seed uint64) (figures, error) {
	dir, err := os.MkdirTemp("", "yardstick")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	addr := freeAddr()
	config := filepath.Join(dir, "mcp_config.json")
	if err := os.WriteFile(config, proxyConfig(addr, dir, calls, tools, seed), 0o600); err != nil {
		return nil, err
	}

	cmd := exec.Command(bin, "serve", "--config", config, "--data-dir", dir)
	cmd.Env = append(os.Environ(), "HOME="+dir, "DO_NOT_TRACK=1", "CI=true")
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer stop(cmd)

	url, got := "http://"+addr+"/mcp", figures{}
	var c *client
	if err := await(func() (err error) { c, err = connect(url); return err }); err != nil {
		return nil, err
	}
	search := func(query, want string) error {
		return c.request("tools/call", direct("retrieve_tools", fmt.Sprintf(`{"query":%q,"limit":%d}`, query, servers)), want)
	}
	for i := range servers {
		if err := await(func() error { return search("echo", fmt.Sprintf("s%d:echo", i)) }); err != nil {
			return nil, err
		}
	}
	got["ready_ms"] = time.Since(start).Seconds() * 1e3
	time.Sleep(2 * time.Second)
	got["idle_rss_mb"] = memory(cmd, "status", "VmRSS")

	r := rand.New(rand.NewPCG(seed, 1))
	got["search_p50_ms"], _, err = latency(searchQueries, func() error {
		noun := pick(r, nouns)
		return search(fmt.Sprintf("%s the %s for %s", pick(r, verbs), noun, pick(r, areas)), "_"+noun+"_")
	})
	if err != nil {
		return nil, err
	}
	if err := measureCalls(got, url, throughProxy, calls); err != nil {
		return nil, err
	}
	if err := measureLog(got, addr, calls+latencyCalls+blobCalls); err != nil {
		return nil, err
	}
	got["peak_rss_mb"] = memory(cmd, "status", "VmHWM")
	return got, nil
}

func measureCalls(got figures, url string, via route, calls int) error {
	c, err := connect(url)
	if err != nil {
		return err
	}
	if got["call_p50_ms"], got["call_p99_ms"], err = latency(latencyCalls, func() error { return via.echo(c) }); err != nil {
		return err
	}
	if got["calls_per_s"], err = throughput(url, calls, via.echo); err != nil {
		return err
	}
	got["blob_1mb_ms"], _, err = latency(blobCalls, func() error { return via.blob(c, 1e6) })
	return err
}

// recordedCalls waits until the log stops growing.
func recordedCalls(addr string) (int, error) {
	for before := -1; ; {
		time.Sleep(time.Second)
		now, err := countActivity(addr, "tool_call")
		if err != nil || now == before {
			return now, err
		}
		before = now
	}
}

// measureLog counts the calls that the log lacks, and times two filters.
func measureLog(got figures, addr string, answered int) error {
	recorded, err := recordedCalls(addr)
	if err != nil {
		return err
	}
	got["unrecorded_calls"] = float64(answered - recorded)
	for name, types := range map[string]string{"filter_ms": "tool_call,config_change", "rare_filter_ms": "system_start,system_stop"} {
		p50, _, err := latency(9, func() error { _, err := countActivity(addr, types); return err })
		if err != nil {
			return err
		}
		got[name] = p50
	}
	return nil
}

func countActivity(addr, types string) (int, error) {
	req, _ := http.NewRequest(http.MethodGet, "http://"+addr+"/api/v1/activity?limit=100&type="+types, nil)
	req.Header.Set("X-API-Key", apiKey)
	resp, err := web.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	var page struct {
		Data struct {
			Activities []json.RawMessage
			Total      int
		}
	}
	if err := json.NewDecoder(resp.Body).Decode(&page); err != nil || resp.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("activity: status %d, %w", resp.StatusCode, err)
	}
	if rows := len(page.Data.Activities); rows != min(page.Data.Total, 100) {
		return 0, fmt.Errorf("activity: %d rows for a total of %d", rows, page.Data.Total)
	}
	return page.Data.Total, nil
}

func proxyConfig(addr, dir string, calls, tools int, seed uint64) []byte {
	type object = map[string]any
	self, _ := os.Executable()
	var list []object
	for i := range uint64(servers) {
		list = append(list, object{
			"name": fmt.Sprint("s", i), "protocol": "stdio", "enabled": true, "quarantined": false, "command": self,
			"args": []string{"upstream", "-tools", fmt.Sprint(tools / servers), "-seed", fmt.Sprint(seed*servers + i)},
		})
	}
	off := object{"enabled": false}
	encoded, _ := json.MarshalIndent(object{
		"listen": addr, "data_dir": dir, "api_key": apiKey, "mcpServers": list,
		"quarantine_enabled": false, "tool_response_limit": 4 << 20,
		"activity_max_records": 4*calls + 10000, "activity_max_size_mb": 16384,
		// Keys of the original MCPProxy that would otherwise reach the network.
		"telemetry": off, "update_check": off, "tokenizer": off, "check_server_repo": false,
	}, "", "  ")
	return encoded
}

func freeAddr() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// await retries try for up to a minute, backing off so that polling does not fill the log.
func await(try func() error) (err error) {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(2*time.Millisecond + time.Since(start)/50) {
		if err = try(); err == nil {
			return nil
		}
	}
	return err
}

func stop(cmd *exec.Cmd) {
	_ = cmd.Process.Signal(syscall.SIGTERM)
	defer time.AfterFunc(15*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait()
}

// memory returns a field of one of the process's files in Linux's /proc, in megabytes.
func memory(cmd *exec.Cmd, file, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", cmd.Process.Pid, file))
	kb, _ := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	return kb / 1024
}

func report(names []string, all []figures) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, name := range append([]string{""}, names...) {
		fmt.Fprintf(w, "%s\t", name)
	}
	for _, key := range order {
		fmt.Fprintf(w, "\n%s\t", key)
		for _, got := range all {
			if value, ok := got[key]; ok {
				fmt.Fprintf(w, "%.3f", value)
			}
			fmt.Fprint(w, "\t")
		}
	}
	fmt.Fprintln(w)
	return w.Flush()
}
