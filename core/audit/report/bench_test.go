package report_test

import (
	"encoding/json"
	"errors"
	"io"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/audit/report"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/events"
	"mcpproxy/core/call"
	"mcpproxy/core/recorder"
	"mcpproxy/core/redact"
	"mcpproxy/core/testkit"
	"mcpproxy/storage/journal"
)

func recordCalls(b *testing.B, calls int) (dir string) {
	r, err := recorder.Open(recorder.Options{Dir: datadir.Dir(b.TempDir()), Redactor: redact.New(), Hub: new(events.Hub)})
	testkit.Check(b, err)
	cursor := call.Actor{Principal: &call.Principal{Subject: "cursor", Method: call.MethodToken}, Source: activity.SourceMCP}
	for range calls {
		call := &recorder.Call{Actor: cursor, Server: "files", Tool: "read_file", Variant: "call_tool_read",
			Risk: activity.OperationRead, Arguments: json.RawMessage(`{"path":"notes.txt"}`)}
		testkit.Check(b, errors.Join(r.Begin(call), r.Finish(call, recorder.Outcome{Status: activity.StatusSuccess})))
	}
	testkit.Check(b, r.Close())
	return r.Journal().Options().Dir
}

func BenchmarkReports(b *testing.B) {
	const records = 20_000
	dir := recordCalls(b, records/2)
	run := func(name string, typed api.AuditFilter, work func(*journal.Reader, report.Filter) error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			reader, filter := openReport(b, dir, typed)
			for b.Loop() {
				testkit.Check(b, work(reader, filter))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
		})
	}
	export := func(format activity.Format) func(*journal.Reader, report.Filter) error {
		return func(reader *journal.Reader, filter report.Filter) error {
			return report.Activity(reader, filter, format, io.Discard)
		}
	}
	run("csv", api.AuditFilter{}, export(activity.FormatCSV))
	run("jsonl", api.AuditFilter{}, export(activity.FormatJSONLines))
	run("other-subject", api.AuditFilter{Subjects: []string{"ci-bot"}}, export(activity.FormatCSV))
	run("metrics", api.AuditFilter{}, func(reader *journal.Reader, filter report.Filter) error {
		_, err := report.Measure(reader, filter)
		return err
	})
}
