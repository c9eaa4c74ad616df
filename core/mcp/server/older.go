package server

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/builtin"
	"mcpproxy/core/mcp"
)

// Strict clients refuse a whole list or result over one part that their version lacks. This file rewrites such parts.

// The versions that brought a kind of content.
const audioVersion, linkVersion = "2025-03-26", "2025-06-18"

func isObject(value json.RawMessage) bool { return bytes.HasPrefix(value, []byte("{")) }

// definitionFor returns a tool's definition as a client of a version can use it.
func definitionFor(version string, definition json.RawMessage, needsTask bool) json.RawMessage {
	var changes []rawjson.Member
	if needsTask && version != mcp.HandshakeVersion {
		// The client cannot ask for a task, so the pipeline does.
		changes = append(changes, rawjson.Member{Name: "execution"})
	}
	if output := rawjson.Get(definition, "outputSchema"); output != nil && !mcp.Stateless(version) {
		if rawjson.GetString(output, "type") != "object" {
			changes = append(changes, rawjson.Member{Name: "outputSchema"})
		} else if plain := withPlainProperties(output); plain != nil {
			changes = append(changes, rawjson.Member{Name: "outputSchema", Value: plain})
		}
	}
	if changes == nil {
		return definition
	}
	return rawjson.Edit(definition, changes...)
}

var booleanSchemas = map[string]json.RawMessage{"true": emptyObject, "false": json.RawMessage(`{"not":{}}`)}

// withPlainProperties spells an object's schema as the versions with a handshake require: each of its properties an object,
// and no null for a list. It returns nil for a schema that is so already.
func withPlainProperties(schema json.RawMessage) json.RawMessage {
	var changes []rawjson.Member
	for _, member := range rawjson.Others(schema) {
		if member.Name != "properties" && member.Name != "required" {
			continue
		}
		if string(member.Value) == "null" {
			changes = append(changes, rawjson.Member{Name: member.Name})
		}
		properties, respelt := rawjson.Others(member.Value), false
		for i, property := range properties {
			if spelt := booleanSchemas[string(property.Value)]; spelt != nil {
				properties[i].Value, respelt = spelt, true
			}
		}
		if respelt {
			changes = append(changes, rawjson.Member{Name: member.Name, Value: rawjson.Edit(nil, properties...)})
		}
	}
	if changes == nil {
		return nil
	}
	return rawjson.Edit(schema, changes...)
}

// resultFor returns a result as a client with a handshake can read it. The version is "" if the client named none.
func resultFor(version, method string, result json.RawMessage) json.RawMessage {
	lacksContent := version != "" && version < linkVersion
	switch {
	case method == mcp.MethodCallTool || method == mcp.MethodTaskResult:
		if result = withObjectsOnly(result); lacksContent {
			result = editEach(result, "content", func(block json.RawMessage) json.RawMessage { return blockFor(version, block) })
		}
	case method == mcp.MethodGetPrompt && lacksContent:
		result = editEach(result, "messages", func(message json.RawMessage) json.RawMessage {
			return rawjson.Set(message, "content", blockFor(version, rawjson.Get(message, "content")))
		})
	}
	return result
}

// withObjectsOnly turns structured content that is no object into text, unless a block says the same.
func withObjectsOnly(result json.RawMessage) json.RawMessage {
	structured := rawjson.Get(result, "structuredContent")
	if structured == nil || isObject(structured) {
		return result
	}
	blocks, canonical := rawjson.Elements(rawjson.Get(result, "content")), rawjson.Canonical(structured)
	saysSame := func(block json.RawMessage) bool {
		text := rawjson.Get(block, "text")
		return bytes.Equal(text, structured) || bytes.Equal(rawjson.Canonical([]byte(rawjson.GetString(text))), canonical)
	}
	if !slices.ContainsFunc(blocks, saysSame) && (string(structured) != "null" || len(blocks) == 0) {
		blocks = append(blocks, builtin.TextBlock(string(structured)))
	}
	return rawjson.Edit(result, rawjson.Member{Name: "structuredContent"}, rawjson.Member{Name: "content", Value: rawjson.Marshal(blocks)})
}

// editEach edits the content in a list that is a member of a result.
func editEach(result json.RawMessage, list string, edit func(json.RawMessage) json.RawMessage) json.RawMessage {
	if !bytes.Contains(result, []byte(`"audio"`)) && !bytes.Contains(result, []byte(`"resource_link"`)) {
		return result
	}
	items := rawjson.Elements(rawjson.Get(result, list))
	if items == nil {
		return result
	}
	for i, item := range items {
		items[i] = edit(item)
	}
	return rawjson.Set(result, list, rawjson.Marshal(items))
}

// blockFor makes a link into text, and sound into an embedded resource, for a version that has neither.
func blockFor(version string, block json.RawMessage) json.RawMessage {
	switch kind := rawjson.GetString(block, "type"); {
	case kind == "resource_link":
		words := []string{"Resource", rawjson.GetString(block, "name"), "at", rawjson.GetString(block, "uri")}
		return builtin.TextBlock(strings.TrimSpace(strings.Join(words, " ") + "\n" + rawjson.GetString(block, "description")))
	case kind == "audio" && version < audioVersion:
		resource := rawjson.Edit([]byte(`{"uri":"mcpproxy:audio"}`),
			rawjson.Member{Name: "mimeType", Value: rawjson.Get(block, "mimeType")}, rawjson.Member{Name: "blob", Value: rawjson.Get(block, "data")})
		return rawjson.Set([]byte(`{"type":"resource"}`), "resource", resource)
	}
	return block
}
