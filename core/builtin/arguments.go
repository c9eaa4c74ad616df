package builtin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/core/base/rawjson"
)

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
	return decoded, fmt.Errorf("the arguments are wrong: %w", cmp.Or(rawjson.CheckObject(arguments), err))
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
