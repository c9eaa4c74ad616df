package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
)

const headerKeyword = "x-mcp-header"

var headerToken = texts.Regexp("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")

// CheckParamHeaders says why the x-mcp-header annotations of an input schema make its tool invalid.
func CheckParamHeaders(schema json.RawMessage) (err error) {
	if !bytes.Contains(schema, []byte(headerKeyword)) {
		return nil
	}
	root, _ := rawjson.Decode(schema)
	taken := map[string]bool{}
	eachSchema(root, atRoot, func(schema map[string]any, at place) {
		value, annotated := schema[headerKeyword]
		if !annotated {
			return
		}
		switch name, _ := value.(string); {
		case !headerToken().MatchString(name):
			err = fmt.Errorf("its %s %.100q is not the name of a header", headerKeyword, fmt.Sprint(value))
		case taken[strings.ToLower(name)]:
			err = fmt.Errorf("it has the %s %.100q twice", headerKeyword, name)
		case at != atProperty:
			err = fmt.Errorf("its %s %.100q is not on a property with a fixed path", headerKeyword, name)
		case !fitsHeader(schema["type"]):
			err = fmt.Errorf("its %s %.100q is not on a string, an integer or a boolean", headerKeyword, name)
		default:
			taken[strings.ToLower(name)] = true
		}
	})
	return err
}

// fitsHeader gives a property that names no type the benefit of the doubt.
func fitsHeader(kind any) bool {
	if kinds, ok := kind.([]any); ok {
		return !slices.ContainsFunc(kinds, func(kind any) bool { return kind != "null" && !fitsHeader(kind) })
	}
	return kind == nil || kind == "string" || kind == "integer" || kind == "boolean"
}

// SameButForHeaders reports whether two definitions of a tool differ in nothing but their x-mcp-header annotations.
func SameButForHeaders(a, b json.RawMessage) bool {
	bare := func(definition json.RawMessage) any {
		decoded, _ := rawjson.Decode(definition)
		tool, _ := decoded.(map[string]any)
		eachSchema(tool["inputSchema"], atRoot, func(schema map[string]any, _ place) { delete(schema, headerKeyword) })
		return tool
	}
	return reflect.DeepEqual(bare(a), bare(b))
}

type place int

const (
	atRoot place = iota
	// atProperty is reached from the root through "properties" alone.
	atProperty
	elsewhere
)

// eachSchema visits a schema and those inside it. Examples, defaults and the names of properties are no keywords.
func eachSchema(node any, at place, visit func(map[string]any, place)) {
	list, _ := node.([]any)
	for _, inner := range list {
		eachSchema(inner, elsewhere, visit)
	}
	schema, ok := node.(map[string]any)
	if !ok {
		return
	}
	visit(schema, at)
	for keyword, value := range schema {
		switch keyword {
		case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
			next := elsewhere
			if keyword == "properties" && at != elsewhere {
				next = atProperty
			}
			named, _ := value.(map[string]any)
			for _, inner := range named {
				eachSchema(inner, next, visit)
			}
		case "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "unevaluatedItems",
			"contains", "additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema":
			eachSchema(value, elsewhere, visit)
		}
	}
}
