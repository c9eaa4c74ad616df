// Package report makes the exports and metrics that an auditor asks for.
package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
)

// Table streams rows with fixed columns, as spreadsheet-safe CSV or as JSON Lines.
type Table struct {
	// members are the columns as JSON names, each with its colon.
	members [][]byte
	csv     *activity.CSVWriter
	cells   []string
	jsonl   *bufio.Writer
}

// NewTable starts a table, which must be flushed.
func NewTable(out io.Writer, format activity.Format, columns ...string) *Table {
	if format != activity.FormatCSV {
		t := &Table{jsonl: bufio.NewWriterSize(out, 32<<10)}
		for _, column := range columns {
			t.members = append(t.members, append(rawjson.AppendString(nil, column), ':'))
		}
		return t
	}
	t := &Table{csv: activity.NewCSVWriter(out)}
	// Flush reports the error.
	_ = t.csv.Write(columns...)
	return t
}

// Row writes one value for each column. In CSV, nil is an empty cell, a []string is joined
// with semicolons, and a json.RawMessage is its text. A *string, which costs no allocation, counts as nil when it is empty.
func (t *Table) Row(values ...any) error {
	if t.csv != nil {
		t.cells = t.cells[:0]
		for _, value := range values {
			t.cells = append(t.cells, cell(value))
		}
		return t.csv.Write(t.cells...)
	}
	line := append(t.jsonl.AvailableBuffer(), '{')
	for i, value := range values {
		line = append(appendJSON(append(line, t.members[i]...), value), ',')
	}
	_, err := t.jsonl.Write(append(line[:len(line)-1], '}', '\n'))
	return err
}

func (t *Table) Flush() error {
	if t.csv != nil {
		return t.csv.Flush()
	}
	return t.jsonl.Flush()
}

func cell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case *string:
		return *v
	case int:
		return strconv.Itoa(v)
	case uint64:
		return strconv.FormatUint(v, 10)
	case []string:
		return strings.Join(v, ";")
	case json.RawMessage:
		return string(v)
	}
	return fmt.Sprint(value)
}

func appendJSON(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...)
	case string:
		return rawjson.AppendString(dst, v)
	case *string:
		if *v == "" {
			return append(dst, "null"...)
		}
		return rawjson.AppendString(dst, *v)
	case []string:
		if len(v) == 0 {
			return append(dst, "[]"...)
		}
	case int, int64, uint64:
		return fmt.Append(dst, v)
	}
	return append(dst, rawjson.Marshal(value)...)
}
