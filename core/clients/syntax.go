package clients

import (
	"bytes"

	"mcpproxy/core/jsonc"
)

// A syntax edits the servers in a client's file and leaves the rest as it is. An entry is a server's text.
type syntax interface {
	encode(name string, settings any) (entry string, err error)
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

type jsonSyntax struct{ serversKey string }

func (jsonSyntax) encode(_ string, settings any) (string, error) {
	return string(jsonc.Encode(settings)), nil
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
