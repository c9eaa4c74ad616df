package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/catalog"
	"mcpproxy/core/mcp"
)

const maxReasonLength = 1000

var sensitivities = []string{"", "public", "internal", "private", "unknown"}

type intentArguments struct {
	Name        string          `json:"name"`
	Args        json.RawMessage `json:"args"`
	ArgsJSON    json.RawMessage `json:"args_json"`
	Reason      string          `json:"intent_reason"`
	Sensitivity string          `json:"intent_data_sensitivity"`
}

// callWithIntent is call_tool_read, call_tool_write and call_tool_destructive.
func (p *Proxy) callWithIntent(ctx context.Context, caller *Caller, operation activity.Operation, request toolRequest) json.RawMessage {
	c := toolCall{caller: caller, extras: request.meta(), intent: activity.Intent{Operation: operation}}
	if err := c.readIntentArguments(request.arguments); err != nil {
		record := newRecord(caller, "", operation.Variant(), request.arguments)
		record.Intent = c.intent
		refusal := invalid("%s: %v.", operation.Variant(), err)
		p.recordBuiltIn(record, refusal)
		return refusal.result
	}
	reply := p.call(ctx, c)
	if own, ok := errors.AsType[*mcp.Error](reply.protocolError); ok {
		// The request to us was sound, and a model can act only on a result.
		return errorResult(reply.code, fmt.Sprintf("%s:%s answered with error %d: %s", c.server, c.tool, own.Code, own.Message),
			rawjson.Member{Name: "error", Value: rawjson.Marshal(own)})
	}
	return p.shorten(caller, reply.result)
}

func (c *toolCall) readIntentArguments(arguments json.RawMessage) error {
	given, err := decodeArguments[intentArguments](arguments)
	if err != nil {
		return err
	}
	if utf8.RuneCountInString(given.Reason) > maxReasonLength {
		return fmt.Errorf("intent_reason is over %d characters; shorten it", maxReasonLength)
	}
	c.intent.Reason = given.Reason
	if !slices.Contains(sensitivities, given.Sensitivity) {
		return fmt.Errorf("intent_data_sensitivity must be one of %s", strings.Join(sensitivities[1:], ", "))
	}
	c.intent.Sensitivity = given.Sensitivity
	var ok bool
	if c.server, c.tool, ok = catalog.SplitID(given.Name); !ok {
		return fmt.Errorf("name must be in the form server:tool, as retrieve_tools gives it, and is %q", given.Name)
	}
	c.arguments = embeddedJSON(given.ArgsJSON)
	if c.arguments == nil {
		c.arguments = orNoArguments(embeddedJSON(given.Args))
	}
	return nil
}

// embeddedJSON returns the JSON that a string holds. Models send the value itself as often, so that passes too.
// It returns nil for nothing, null and an empty string.
func embeddedJSON(value json.RawMessage) json.RawMessage {
	if len(value) > 0 && value[0] == '"' {
		value, _ = jsontext.AppendUnquote(make([]byte, 0, len(value)), value)
		value = bytes.TrimSpace(value)
	}
	if len(value) == 0 || string(value) == "null" {
		return nil
	}
	return value
}
