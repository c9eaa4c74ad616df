package server

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
)

var errUnanswered = fmt.Errorf("the client did not answer within %.0f minutes", answerTime.Minutes())

func missingCapability(method string) *mcp.Error {
	capability, _, _ := strings.Cut(method, "/")
	failure := mcp.Errorf(mcp.CodeMissingCapability, "the server asked for %s, and the client has not declared that it can answer this", method)
	failure.Data = rawjson.Marshal(map[string]map[string]struct{}{"requiredCapabilities": {capability: {}}})
	return failure
}

func checkLogLevel(level string) error {
	if !slices.Contains(mcp.LogLevels, level) {
		return mcp.Errorf(mcp.CodeInvalidParams, "%q is not a log level; use one of %s", level, strings.Join(mcp.LogLevels, ", "))
	}
	return nil
}

// severeEnough reports whether a log message is at the given level or above.
func severeEnough(message json.RawMessage, level string) bool {
	return slices.Index(mcp.LogLevels, rawjson.GetString(message, "level")) >= slices.Index(mcp.LogLevels, level)
}
