package activity

import (
	"bytes"
	"encoding/csv"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
)

var now = time.Date(2027, 1, 10, 9, 30, 0, 0, time.FixedZone("", 2*3600))

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"2h":                        "2027-01-10T07:30:00+02:00",
		" 1H30M ago":                "2027-01-10T08:00:00+02:00",
		"1w2d":                      "2027-01-01T09:30:00+02:00",
		"0.5d":                      "2027-01-09T21:30:00+02:00",
		"Yesterday":                 "2027-01-09T00:00:00+02:00",
		"2027-01-02":                "2027-01-02T00:00:00+02:00",
		"2027-01-02 15:04":          "2027-01-02T15:04:00+02:00",
		"2027-01-02t15:04:05.5z":    "2027-01-02T15:04:05.5Z",
		"2027-01-02T15:04:05 05:30": "2027-01-02T15:04:05+05:30",
	} {
		if got, err := ParseTime(text, now); err != nil || got.Format(time.RFC3339Nano) != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
	if got, _ := ParseEndTime("2027-01-02", now); got.Format(time.RFC3339Nano) != "2027-01-02T23:59:59.999999999+02:00" {
		t.Errorf("a day ends at %v", got)
	}
}

func TestABadParameterIsAnErrorThatListsTheValidForms(t *testing.T) {
	for query, want := range map[string]string{
		"type=tool_call,nope":         texts.Join(Types, ", "),
		"sort=size":                   "time, type, server, status, duration",
		"order=up":                    "asc, desc",
		"status=ok":                   "success, error",
		"intent_type=delete":          "read, write, destructive",
		"start_time=02/01/2027":       "RFC 3339",
		"start_time=5":                "RFC 3339",
		"end_time=2027-02-30":         "RFC 3339",
		"end_time=99999999999d":       "RFC 3339",
		"start_time=1h&end_time=2h":   "before the start",
		"limit=-1":                    "whole number",
		"offset=99999999999999999999": "whole number",
		"include_call_tool=maybe":     "true, false",
		"severity=high":               "sensitive_data",
	} {
		values, _ := url.ParseQuery(query)
		if _, err := ParseQuery(values, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a mention of %q", query, err, want)
		}
	}
}

func TestAQuerySurvivesItsURL(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, flag := rapid.String(), rapid.Bool()
		sensitive := rapid.IntRange(0, 2).Draw(t, "sensitive")
		start := now.Add(time.Duration(rapid.Int32().Draw(t, "start"))).UTC()
		q := Query{
			Filter: Filter{
				Types: rapid.Permutation(Types).Draw(t, "types")[:rapid.IntRange(1, 3).Draw(t, "count")], Server: text.Draw(t, "server"),
				Tool: text.Draw(t, "tool"), Status: rapid.SampledFrom(call.Statuses).Draw(t, "status"), SessionID: text.Draw(t, "session"),
				RequestID: text.Draw(t, "request"), ParentID: text.Draw(t, "parent"), Client: text.Draw(t, "client"),
				IntentRisk: rapid.SampledFrom(call.Risks).Draw(t, "intent"), Start: start, End: start.Add(1),
				Text: strings.TrimSpace(text.Draw(t, "text")), SensitiveOnly: sensitive == 1, NotSensitive: sensitive == 2,
				IncludeCallTool: flag.Draw(t, "call_tool"),
			},
			Sort: rapid.SampledFrom(SortKeys).Draw(t, "sort"), Ascending: flag.Draw(t, "ascending"), Limit: rapid.IntMin(0).Draw(t, "limit"),
			Offset: rapid.IntMin(0).Draw(t, "offset"), AsOf: uint64(rapid.IntMin(0).Draw(t, "as_of")), ExcludePayloads: flag.Draw(t, "payloads"),
		}
		q.WholePayloads = !q.ExcludePayloads && flag.Draw(t, "whole")
		values, _ := url.ParseQuery(q.Values().Encode())
		if got, err := ParseQuery(values, now); err != nil || !reflect.DeepEqual(got, q) {
			t.Fatalf("got %+v, %v; want %+v", got, err, q)
		}
	})
}

func TestEachConditionOfAFilterCounts(t *testing.T) {
	row := Record{Type: TypeToolCall, Status: call.StatusError, Timestamp: now, ServerName: "files", ToolName: "Read", Client: "cursor",
		Intent: call.Intent{Risk: call.Read, Reason: "ΟΔΟΣ"}, ErrorMessage: "Timed out", SessionID: "s", RequestID: "r", ParentID: "p"}
	for want, queries := range map[bool]string{
		true: "type=config_change,TOOL_CALL server=files tool=Read status=error agent=cursor intent_type=read session_id=s request_id=r " +
			"parent_id=p start_time=now&end_time=now q=οδος q=timed q=FILES:read q=curs sensitive_data=false",
		false: "type=config_change server=file tool=read status=success client=x intent_type=write session_id=r request_id=s " +
			"parent_id=r end_time=1ns q=tool_call sensitive_data=true",
	} {
		for query := range strings.FieldsSeq(queries) {
			values, _ := url.ParseQuery(query)
			if q, err := ParseQuery(values, now); err != nil || q.Matches(&row) != want {
				t.Errorf("%s: want %v (%v)", query, want, err)
			}
		}
	}
}

func TestCSVCellsReadBackAndNoneIsAFormula(t *testing.T) {
	cell := rapid.StringOf(rapid.RuneFrom([]rune("=+-@\t\n\",; aé")))
	rapid.Check(t, func(t *rapid.T) {
		cells := rapid.SliceOfN(cell, 2, 4).Draw(t, "cells")
		var out bytes.Buffer
		w := NewCSVWriter(&out)
		if w.Write(cells...) != nil || w.Flush() != nil {
			t.Fatal("the write failed")
		}
		got, err := csv.NewReader(&out).Read()
		for i, text := range cells {
			if strings.IndexAny(text, "=+-@\t") == 0 {
				cells[i] = "'" + text
			}
		}
		if err != nil || !reflect.DeepEqual(got, cells) {
			t.Fatalf("got %q, %v; want %q", got, err, cells)
		}
	})
}
