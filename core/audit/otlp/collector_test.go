package otlp_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/core/base/datadir"
	"mcpproxy/core/testkit"
)

const collectorConfig = `
receivers: {otlp: {protocols: {http: {endpoint: "ADDRESS"}}}}
exporters: {debug: {verbosity: detailed}}
service:
  telemetry: {metrics: {level: none}}
  pipelines: {logs: {receivers: [otlp], exporters: [debug]}}
`

func TestTheRealCollectorTakesRecordsFromBeforeItStarted(t *testing.T) {
	if os.Getenv("MCPPROXY_TEST_COLLECTOR") == "" {
		t.Skip("set MCPPROXY_TEST_COLLECTOR=1 to build the OpenTelemetry Collector, which takes minutes the first time")
	}
	dir := t.TempDir()
	program, config, printed := filepath.Join(dir, "collector.exe"), filepath.Join(dir, "config.yaml"), filepath.Join(dir, "output")
	if output, err := exec.Command("go", "build", "-C", "testdata/collector", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	// The port stays ours, and refuses each request, until the collector takes it over.
	port, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	outage := &http.Server{Handler: http.NotFoundHandler()}
	go func() { _ = outage.Serve(port) }()
	m := start(t, datadir.Dir(t.TempDir()), http.DefaultTransport, "http://"+port.Addr().String())
	m.record(2)
	testkit.Eventually(t, "the outage to show", func() bool { return m.Problem() != "" })
	testkit.Check(t, outage.Close())

	testkit.Check(t, os.WriteFile(config, []byte(strings.Replace(collectorConfig, "ADDRESS", port.Addr().String(), 1)), 0o600))
	output, err := os.Create(printed)
	testkit.Check(t, err)
	defer output.Close()
	cmd := exec.Command(program, "--config", config)
	cmd.Stderr = output
	testkit.Check(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	testkit.Eventually(t, "the outage to end", func() bool { return m.Problem() == "" })
	m.stop()

	text, err := os.ReadFile(printed)
	testkit.Check(t, err)
	for _, want := range []string{"service.name: Str(mcpproxy)", `Body: Str({"seq":1,`, "mcpproxy.audit.seq: Int(2)", "EventName: mcpproxy.audit.checkpoint"} {
		if !strings.Contains(string(text), want) {
			t.Fatalf("no %s in\n%s", want, text)
		}
	}
}
