package mcp

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/core/base/rawjson"
)

// Headers of the Streamable HTTP transport, spelt as net/http keys them.
const (
	HeaderVersion     = "Mcp-Protocol-Version"
	HeaderSession     = "Mcp-Session-Id"
	HeaderMethod      = "Mcp-Method"
	HeaderName        = "Mcp-Name"
	HeaderParamPrefix = "Mcp-Param-"
)

// HeaderBridge is our own header. It names one run of the stdio bridge, and so one client.
const HeaderBridge = "Mcpproxy-Bridge"

// HeaderOrigin is ours too. It has what the bridge knows of its client's conversation and project.
const HeaderOrigin = "Mcpproxy-Origin"

const base64Open, base64Close = "=?base64?", "?="

// Subject returns what the Mcp-Name header of a stateless request must say, and whether the method has one.
func Subject(method string, params json.RawMessage) (string, bool) {
	switch method {
	case MethodCallTool, MethodGetPrompt:
		return rawjson.GetString(params, "name"), true
	case MethodReadResource:
		return rawjson.GetString(params, "uri"), true
	case MethodGetTask, MethodUpdateTask, MethodCancelTask:
		return rawjson.GetString(params, "taskId"), true
	}
	return "", false
}

// EncodeHeader makes any text safe as the value of Mcp-Name or Mcp-Param-*.
func EncodeHeader(text string) string {
	_, looksEncoded := cutEncoded(text)
	if looksEncoded || strings.TrimSpace(text) != text || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return base64Open + base64.StdEncoding.EncodeToString([]byte(text)) + base64Close
	}
	return text
}

func DecodeHeader(value string) (string, error) {
	encoded, ok := cutEncoded(value)
	if !ok {
		return value, nil
	}
	text, err := base64.StdEncoding.DecodeString(encoded)
	return string(text), err
}

func cutEncoded(value string) (string, bool) {
	rest, opens := strings.CutPrefix(value, base64Open)
	encoded, closes := strings.CutSuffix(rest, base64Close)
	return encoded, opens && closes
}

// ParamHeader is an argument that a tool's schema wants mirrored in a header, with x-mcp-header.
type ParamHeader struct {
	// Header is the whole name, Mcp-Param- included.
	Header string
	Path   []string
}

// ParamHeaders finds the mirrored arguments of a tool's input schema.
func ParamHeaders(schema json.RawMessage) []ParamHeader { return paramHeaders(schema, nil) }

func paramHeaders(schema json.RawMessage, path []string) (found []ParamHeader) {
	// Each level reads its subtree again, so the depth is bounded.
	const deepest = 32
	if len(path) > deepest || !bytes.Contains(schema, []byte(headerKeyword)) {
		return nil
	}
	if name := rawjson.GetString(schema, headerKeyword); name != "" && path != nil {
		found = append(found, ParamHeader{Header: HeaderParamPrefix + name, Path: path})
	}
	for _, property := range rawjson.Others(rawjson.Get(schema, "properties")) {
		found = append(found, paramHeaders(property.Value, append(slices.Clip(path), property.Name))...)
	}
	return found
}

// Value returns the header's text, not yet encoded, and whether the arguments call for the header.
func (p ParamHeader) Value(arguments json.RawMessage) (string, bool) {
	value := rawjson.Get(arguments, p.Path...)
	if len(value) == 0 || strings.IndexByte("n[{", value[0]) >= 0 {
		return "", false
	}
	if value[0] == '"' {
		return rawjson.GetString(value), true
	}
	// An integer goes as its digits, also when it is written 42.0 or 4.2e1.
	if number, err := strconv.ParseFloat(string(value), 64); err == nil && number == math.Trunc(number) && math.Abs(number) < 1<<53 {
		return strconv.FormatInt(int64(number), 10), true
	}
	return string(value), true
}

// Matches reports whether the values that a request has for the header are what its arguments call for.
func (p ParamHeader) Matches(values []string, arguments json.RawMessage) bool {
	want, wanted := p.Value(arguments)
	if !wanted || len(values) != 1 {
		return !wanted && len(values) == 0
	}
	got, err := DecodeHeader(values[0])
	if err != nil || got == want || rawjson.Get(arguments, p.Path...)[0] == '"' {
		return err == nil && got == want
	}
	// 42.0 is 42. The specification keeps mirrored integers within the range of a float.
	gotNumber, gotErr := strconv.ParseFloat(got, 64)
	wantNumber, wantErr := strconv.ParseFloat(want, 64)
	return gotErr == nil && wantErr == nil && gotNumber == wantNumber
}
