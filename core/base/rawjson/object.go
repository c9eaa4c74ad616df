// Package rawjson reads and edits JSON as the bytes that arrived, so that large integers, unknown
// members and escapes pass through unchanged.
package rawjson

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

type Member struct {
	Name  string
	Value json.RawMessage
}

// Edit returns a copy of a JSON object in which each change replaces all members of its name.
// A change with no value only deletes. Anything that is not an object counts as an empty one.
func Edit(object []byte, changes ...Member) json.RawMessage {
	size := len(object) + len("{}")
	for _, change := range changes {
		size += len(change.Name) + len(change.Value) + len(`,"":`)
	}
	edited := append(make([]byte, 0, size), '{')
	add := func(name string, value json.RawMessage) {
		if len(edited) > 1 {
			edited = append(edited, ',')
		}
		edited = append(append(AppendString(edited, name), ':'), value...)
	}
	_ = EachMember(object, func(name string, value json.RawMessage) error {
		for _, change := range changes {
			if change.Name == name {
				return nil
			}
		}
		add(name, value)
		return nil
	})
	for _, change := range changes {
		if change.Value != nil {
			add(change.Name, change.Value)
		}
	}
	return append(edited, '}')
}

// Set is Edit with one change.
func Set(object []byte, name string, value json.RawMessage) json.RawMessage {
	return Edit(object, Member{name, value})
}

// Without returns a copy of an object that lacks the given members.
func Without(object []byte, names ...string) json.RawMessage {
	return Edit(nil, Others(object, names...)...)
}

// Others returns the members of an object that have none of the given names.
func Others(object []byte, names ...string) (members []Member) {
	_ = EachMember(object, func(name string, value json.RawMessage) error {
		if !slices.Contains(names, name) {
			members = append(members, Member{Name: name, Value: value})
		}
		return nil
	})
	return members
}

// Get follows a path of member names through nested objects, and returns nil where it ends early.
// Of repeated names the last counts, as it does for most clients and servers; for gjson the first does,
// so whatever decides or records reads with Get. The value shares memory with object.
func Get(object []byte, path ...string) json.RawMessage {
	for _, wanted := range path {
		if !mayHold(object, wanted) {
			return nil
		}
		var found json.RawMessage
		_ = EachMember(object, func(name string, value json.RawMessage) error {
			if name == wanted {
				found = value
			}
			return nil
		})
		object = found
	}
	return object
}

// Sole is Get for servers that ignore the case of names. It finds nothing where a name matches several members.
func Sole(object []byte, path ...string) (_ json.RawMessage, several bool) {
	for _, wanted := range path {
		found := slices.DeleteFunc(Others(object), func(member Member) bool { return !strings.EqualFold(member.Name, wanted) })
		if len(found) != 1 {
			return nil, len(found) > 1
		}
		object = found[0].Value
	}
	return object, false
}

// GetString is Get for a string. Any other value gives "".
func GetString(object []byte, path ...string) string {
	value := Get(object, path...)
	if len(value) == 0 || value[0] != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value) // It replaces what is not UTF-8.
	// Nothing else has these bytes, and there may be many megabytes of them.
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// mayHold is false if the name is nowhere in the object, plain or with \u escapes, so that Get need not parse it.
// bytes.Index is quickest from a rare byte, so the searches leave out what precedes a capital, and the backslash.
func mayHold(object []byte, name string) bool {
	if strings.ContainsFunc(name, func(r rune) bool { return r < '0' || r > 'z' || r == '\\' }) ||
		bytes.Contains(object, []byte(name[max(0, strings.IndexFunc(name, unicode.IsUpper)):]+`"`)) {
		return object != nil
	}
	for _, rest, found := bytes.Cut(object, []byte("u00")); found && len(rest) > 2; _, rest, found = bytes.Cut(rest, []byte("u00")) {
		if char, _ := strconv.ParseUint(string(rest[:2]), 16, 8); strings.IndexByte(name, byte(char)) >= 0 {
			return true
		}
	}
	return false
}
