package clients

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"mcpproxy/core/base/jsonc"
)

// A syntax edits the servers in a client's file and leaves the rest as it is. An entry is a server's text.
type syntax interface {
	// encode makes an entry of the members of all parts, none of which is empty.
	encode(name string, parts ...any) (entry string, err error)
	// show lays out settings for a person to read.
	show(name string, settings json.RawMessage) (string, error)
	// put adds an entry, or replaces the one of that name.
	put(doc []byte, name, entry string) ([]byte, error)
	// cut takes an entry out. It is empty if there was none.
	cut(doc []byte, name string) (rest []byte, entry string, err error)
}

func (c Client) syntax() syntax {
	if c.ID == Codex {
		return tomlSyntax{}
	}
	return jsonSyntax{c.serversKey}
}

// editServers applies edits of the servers in the client's file. TOML is given to them whole.
func (c Client) editServers(doc []byte, edits func([]byte) ([]byte, error)) ([]byte, error) {
	return jsonc.Within(slices.Clip(doc), c.serversKey, edits)
}

type jsonSyntax struct{ serversKey string }

func (jsonSyntax) encode(_ string, parts ...any) (string, error) {
	var members []string
	for _, part := range parts {
		object := jsonc.Encode(part)
		members = append(members, string(object[1:len(object)-1]))
	}
	return "{" + strings.Join(members, ",") + "}", nil
}

func (jsonSyntax) show(name string, settings json.RawMessage) (string, error) {
	var text bytes.Buffer
	err := json.Indent(&text, settings, "", "  ")
	return string(jsonc.Encode(name)) + ": " + text.String() + "\n", err
}

func (j jsonSyntax) put(doc []byte, name, entry string) ([]byte, error) {
	if jsonc.IsBlank(doc) {
		if len(doc) > 0 && !bytes.HasSuffix(doc, []byte("\n")) {
			doc = append(doc, '\n')
		}
		doc = append(doc, "{}\n"...)
	}
	return jsonc.Set(doc, []string{j.serversKey, name}, []byte(entry))
}

func (j jsonSyntax) cut(doc []byte, name string) ([]byte, string, error) {
	if jsonc.IsBlank(doc) {
		return doc, "", nil
	}
	root, err := jsonc.Parse(doc)
	node := root.Get(j.serversKey, name)
	if node == nil {
		return doc, "", err
	}
	rest, err := jsonc.Delete(doc, []string{j.serversKey, name})
	return rest, string(node.Source()), err
}

// membersOf decodes an object for encode. Whole numbers stay whole, which TOML tells apart.
func membersOf(object json.RawMessage) (members map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.UseNumber()
	_ = decoder.Decode(&members) // Any other value has no members.
	return members
}
