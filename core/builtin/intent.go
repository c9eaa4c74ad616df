package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/catalog"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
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
func (t *Tools) callWithIntent(ctx context.Context, view pipeline.View, request *call.Request) json.RawMessage {
	result := pipeline.Run(ctx, view, request)
	own, isOwn := errors.AsType[*mcp.Error](result.Err)
	if !isOwn {
		return t.shorten(view, result.Body)
	}
	// The request to us was sound, and a model can act only on a result.
	body := call.ErrorBody(call.Meta{Code: result.Code}, fmt.Sprintf("%s:%s answered with error %d: %s", request.Server, request.Tool, own.Code, own.Message))
	return mcp.EditMeta(body, rawjson.Member{Name: "error", Value: rawjson.Marshal(own)})
}

// readIntent returns the request that a call_tool_* asks for. It adds to intent what it can read, even if it fails.
func readIntent(intent *call.Intent, arguments, meta json.RawMessage) (*call.Request, error) {
	given, err := decodeArguments[intentArguments](arguments)
	if err != nil {
		return nil, err
	}
	if utf8.RuneCountInString(given.Reason) > maxReasonLength {
		return nil, fmt.Errorf("intent_reason is over %d characters; shorten it", maxReasonLength)
	}
	intent.Reason = given.Reason
	if !slices.Contains(sensitivities, given.Sensitivity) {
		return nil, fmt.Errorf("intent_data_sensitivity must be one of %s", strings.Join(sensitivities[1:], ", "))
	}
	intent.Sensitivity = given.Sensitivity
	server, tool, ok := catalog.SplitID(given.Name)
	if !ok {
		return nil, fmt.Errorf("name must be in the form server:tool, as retrieve_tools gives it, and is %q", given.Name)
	}
	if arguments = embeddedJSON(given.ArgsJSON); arguments == nil {
		arguments = embeddedJSON(given.Args)
	}
	request := pipeline.ToolCall(server, tool, arguments, rawjson.Member{Name: "_meta", Value: meta})
	request.Intent = *intent
	return request, nil
}
