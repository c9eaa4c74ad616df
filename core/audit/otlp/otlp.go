package otlp

import (
	"bytes"
	"fmt"
	"os"
	"time"

	"github.com/tidwall/gjson"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/version"
	"mcpproxy/storage/journal"
)

const severityInfo = 9

// attributePaths are the parts of a record that a backend can filter on without parsing the body.
var attributePaths = []struct{ name, path string }{
	{"request_id", "request_id"}, {"subject", "principal.subject"}, {"tenant", "principal.tenant"},
	{"vendor", "action.vendor"}, {"tool", "action.tool"}, {"effect", "decision.effect"}, {"outcome", "outcome"},
}

// batch is log records in OTLP's JSON encoding. That encoding is part of the protocol,
// and spares every core the protobuf and gRPC runtimes that the official exporter links in.
type batch struct {
	encoded []byte
	records int
}

// add puts the exact line in the body, so that the chain can be verified from the collector's copy.
func (b *batch) add(line journal.Line) {
	seq, timestamp, kind := line.Head()
	var nanos int64
	if at, err := time.Parse(time.RFC3339Nano, string(timestamp)); err == nil {
		nanos = max(0, at.UnixNano())
	}
	out := b.encoded
	if b.records > 0 {
		out = append(out, ',')
	}
	out = fmt.Appendf(out, `{"timeUnixNano":"%d","observedTimeUnixNano":"%d","severityNumber":%d,"severityText":"INFO","eventName":`,
		nanos, time.Now().UnixNano(), severityInfo)
	out = rawjson.AppendString(out, "mcpproxy.audit."+string(kind))
	out = rawjson.AppendString(append(out, `,"body":{"stringValue":`...), bytes.TrimSuffix(line, []byte("\n")))
	out = fmt.Appendf(out, `},"attributes":[{"key":"mcpproxy.audit.seq","value":{"intValue":"%d"}}`, seq)
	out = appendAttribute(out, "mcpproxy.audit.kind", string(kind))
	for _, attribute := range attributePaths {
		out = appendAttribute(out, "mcpproxy.audit."+attribute.name, gjson.GetBytes(line, attribute.path).Str)
	}
	out = append(out, "]}"...)
	b.encoded, b.records = out, b.records+1
}

func appendAttribute(dst []byte, key, value string) []byte {
	if value == "" {
		return dst
	}
	dst = rawjson.AppendString(append(dst, `,{"key":`...), key)
	return append(rawjson.AppendString(append(dst, `,"value":{"stringValue":`...), value), "}}"...)
}

// request returns an ExportLogsServiceRequest.
func (b *batch) request(instance string) []byte {
	host, _ := os.Hostname()
	out := []byte(`{"resourceLogs":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"mcpproxy"}}`)
	out = appendAttribute(out, "service.version", version.Number)
	out = appendAttribute(out, "service.instance.id", instance)
	out = appendAttribute(out, "host.name", host)
	out = append(out, `]},"scopeLogs":[{"scope":{"name":"mcpproxy.audit"},"logRecords":[`...)
	return append(append(out, b.encoded...), "]}]}]}"...)
}
