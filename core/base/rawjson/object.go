// Package rawjson reads and edits JSON as the bytes that arrived, so that large integers, unknown
// members and escapes pass through unchanged.
package rawjson

import (
	"encoding/json"
	"slices"
)

// Member is one name and value of a JSON object.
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
// Of repeated names the last counts, as in most JSON libraries. The value shares memory with object.
func Get(object []byte, path ...string) json.RawMessage {
	for _, wanted := range path {
		if object == nil {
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

// GetString is Get for a string. Any other value gives "".
func GetString(object []byte, path ...string) string {
	var text string
	_ = json.Unmarshal(Get(object, path...), &text)
	return text
}
