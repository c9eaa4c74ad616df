package rawjson

import (
	"bytes"
	"encoding/json"
	"strconv"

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

// Canonical returns JSON in a form that is the same whatever its layout, escapes and order of members.
// Numbers stay as written, since RFC 8785 would round large ones. So does text that is not
// JSON or that repeats a name, since the order of repeats matters.
func Canonical(data []byte) json.RawMessage {
	value := jsontext.Value(bytes.Clone(data))
	_ = value.Format(jsontext.ReorderRawObjects(true))
	return json.RawMessage(value)
}

// Builder appends JSON without reflection, for the few objects that every call writes.
// Names must need no escaping.
type Builder []byte

func (b Builder) name(name string) Builder {
	if last := b[len(b)-1]; last != '{' && last != '[' {
		b = append(b, ',')
	}
	if name == "" {
		return b
	}
	return append(append(append(b, '"'), name...), '"', ':')
}

// Open starts a member whose value begins with bracket. An element of an array has no name.
func (b Builder) Open(name string, bracket byte) Builder { return append(b.name(name), bracket) }

// Close ends what Open began.
func (b Builder) Close(bracket byte) Builder { return append(b, bracket) }

func (b Builder) Text(name, value string) Builder { return AppendString(b.name(name), value) }

// OptionalText adds a string that is not empty.
func (b Builder) OptionalText(name, value string) Builder {
	if value == "" {
		return b
	}
	return b.Text(name, value)
}

// OptionalFlag adds a boolean that is true.
func (b Builder) OptionalFlag(name string, value bool) Builder {
	if !value {
		return b
	}
	return append(b.name(name), "true"...)
}

func (b Builder) Number(name string, value int64) Builder {
	return strconv.AppendInt(b.name(name), value, 10)
}
