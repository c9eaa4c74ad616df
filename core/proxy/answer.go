package proxy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/recorder"
	"mcpproxy/core/upstream"
	"mcpproxy/storage/journal"
)

// The labels of our own failures, as a reply's _meta.code and the journal give them.
const (
	codeUnknownTool       = "unknown_tool"
	codeServerUnavailable = "server_unavailable"
	codeServerQuarantined = "server_quarantined"
	codeToolQuarantined   = "tool_quarantined"
	codeToolDisabled      = "tool_disabled"
	codeIntentMismatch    = "intent_mismatch"
	codeInvalidArguments  = "invalid_arguments"
	codeProtocolError     = "protocol_error"
	codeNotPermitted      = "not_permitted"
)

// answer is how a call ended: what the caller gets, and what the records say.
type answer struct {
	status activity.Status
	// code is empty for a result that the server gave.
	code    string
	message string
	// One of result and protocolError is set.
	result        json.RawMessage
	protocolError error
	effects       journal.Effects
}

func (a answer) outcome() recorder.Outcome {
	return recorder.Outcome{Status: a.status, Code: a.code, Result: a.result, Error: a.message, Effects: a.effects}
}

func answerOf(o recorder.Outcome) answer {
	return answer{status: o.Status, code: o.Code, message: o.Error, result: o.Result, effects: o.Effects}
}

// failure is an answer of our own with isError set.
func failure(status activity.Status, code, format string, args ...any) answer {
	message := fmt.Sprintf(format, args...)
	return answer{status: status, code: code, message: message, result: errorResult(code, message)}
}

// errorResult is a result with isError, whose _meta has the code and any further members.
func errorResult(code, text string, meta ...rawjson.Member) json.RawMessage {
	meta = append([]rawjson.Member{{Name: "code", Value: rawjson.Marshal(code)}}, meta...)
	return rawjson.Edit(textResult([]byte(text)), rawjson.Member{Name: "isError", Value: json.RawMessage("true")}, rawjson.Member{Name: "_meta", Value: rawjson.Edit(nil, meta...)})
}

func textResult(text []byte) json.RawMessage {
	result := append(make([]byte, 0, len(text)+len(text)/4+64), `{"content":[{"type":"text","text":`...)
	return append(rawjson.AppendString(result, text), "}]}"...)
}

// success is a built-in tool's answer: JSON inside one text block.
func success(value any) answer {
	return answer{status: activity.StatusSuccess, result: textResult(rawjson.Marshal(value))}
}

func unrecorded(err error) answer {
	return failure(activity.StatusError, journal.OutcomeAuditUnavailable, "The call was not made, because it could not be recorded: %v", err)
}

// fromServer classifies what a server's Call returned.
func fromServer(result json.RawMessage, err error) answer {
	if err == nil {
		if mcp.IsError(result) {
			return answer{status: activity.StatusError, result: result, message: errorText(result)}
		}
		return answer{status: activity.StatusSuccess, result: result}
	}
	if own, ok := errors.AsType[*mcp.Error](err); ok {
		return answer{status: activity.StatusError, code: codeProtocolError, message: own.Message, protocolError: own}
	}
	if errors.Is(err, upstream.ErrNotSent) {
		return failure(activity.StatusError, codeServerUnavailable, "%v", err)
	}
	return failure(activity.StatusInterrupted, journal.OutcomeInterrupted, "%v", err)
}

func errorText(result json.RawMessage) string {
	var texts []string
	for _, text := range gjson.GetBytes(result, "content.#.text").Array() {
		texts = append(texts, text.Str)
	}
	return cmp.Or(strings.Join(texts, "\n"), "The tool reported an error without saying which.")
}
