package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
)

var noArguments = json.RawMessage("{}")

// toolRequest is the params of tools/call.
type toolRequest struct {
	name      string
	arguments json.RawMessage
	// extras are the other members, such as _meta and task.
	extras []rawjson.Member
}

func parseToolRequest(params json.RawMessage) (toolRequest, error) {
	var r toolRequest
	err := rawjson.EachMember(params, func(name string, value json.RawMessage) error {
		switch {
		case name == "name" && r.name == "":
			return jsonv2.Unmarshal(value, &r.name)
		case name == "arguments" && r.arguments == nil:
			r.arguments = value
		case strings.EqualFold(name, "name"), strings.EqualFold(name, "arguments"):
			// Some servers ignore the case of keys, and would act on what was never checked.
			return errors.New(`"name" and "arguments" may each be given once, in lower case`)
		default:
			r.extras = append(r.extras, rawjson.Member{Name: name, Value: value})
		}
		return nil
	})
	if err == nil && r.name == "" {
		err = errors.New(`"name" is missing`)
	}
	if err != nil {
		return r, mcp.Errorf(mcp.CodeInvalidParams, "the params of tools/call are wrong: %v", err)
	}
	r.arguments = orNoArguments(r.arguments)
	return r, nil
}

func orNoArguments(arguments json.RawMessage) json.RawMessage {
	if len(arguments) == 0 || string(arguments) == "null" {
		return noArguments
	}
	return arguments
}

// meta returns the one extra that passes through a built-in tool.
func (r toolRequest) meta() []rawjson.Member {
	for _, extra := range r.extras {
		if extra.Name == "_meta" {
			return []rawjson.Member{extra}
		}
	}
	return nil
}

// checkObject refuses arguments that are not one JSON object, or that two readers could read differently.
func checkObject(arguments json.RawMessage) error {
	value := jsontext.Value(arguments)
	if value.Kind() == '{' && value.IsValid(jsontext.AllowInvalidUTF8(true)) {
		return nil
	}
	_, err := jsontext.NewDecoder(bytes.NewReader(arguments), jsontext.AllowInvalidUTF8(true)).ReadValue()
	syntax, _ := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("the key %q is repeated; give each key once", syntax.JSONPointer.LastToken())
	case syntax != nil:
		return fmt.Errorf("they are not valid JSON: %w at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return errors.New("they must be one JSON object")
}

// whole is a number among a built-in tool's arguments. Some clients write 50 as 50.0, and some models as "50".
type whole int

func (w *whole) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	number, err := strconv.ParseFloat(string(bytes.Trim(text, `"`)), 64)
	*w = whole(max(min(number, math.MaxInt32), math.MinInt32))
	return err
}

// decodeArguments reads a built-in tool's arguments into one of our structs.
func decodeArguments[T any](arguments json.RawMessage) (T, error) {
	var decoded T
	err := jsonv2.Unmarshal(arguments, &decoded, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		return decoded, nil
	}
	if wrong, ok := errors.AsType[*jsonv2.SemanticError](err); ok && wrong.JSONPointer != "" {
		return decoded, fmt.Errorf("the argument %q has the wrong type; see the tool's input schema", wrong.JSONPointer[1:])
	}
	return decoded, fmt.Errorf("the arguments are wrong: %w", cmp.Or(checkObject(arguments), err))
}
