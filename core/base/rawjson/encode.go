package rawjson

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// AppendString adds s to dst as a JSON string. Broken UTF-8 becomes U+FFFD.
func AppendString[S string | []byte](dst []byte, s S) []byte {
	dst, _ = jsontext.AppendQuote(dst, []byte(s))
	return dst
}

// Marshal encodes one of our own values, keeping the digits and escapes of raw JSON inside it.
// It panics on a value that has no encoding, which is a fault in the caller.
func Marshal(v any) json.RawMessage {
	encoded, err := jsonv2.Marshal(v, marshalOptions)
	if err != nil {
		panic(err)
	}
	return encoded
}

var marshalOptions = jsonv2.JoinOptions(jsonv2.Deterministic(true),
	jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
