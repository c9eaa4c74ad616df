package catalog

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"mcpproxy/core/base/rawjson"
)

// maxComplaints keeps the error for a long list of wrong items short.
const maxComplaints = 12

// validator is nil for a schema that does not compile, which is no reason to block its tool.
type validator = *jsonschema.Schema

// uncheckedFormats are left to the server: old drafts assert them, and servers disagree on what they admit.
var uncheckedFormats = strings.Fields(`date date-time duration email hostname ipv4 ipv6 iri iri-reference json-pointer
	period relative-json-pointer semver time uri uri-reference uri-template uuid`)

func compile(schema json.RawMessage) validator {
	const location = "mcpproxy:///input"
	document, err := rawjson.Decode(schema)
	if err != nil {
		return nil
	}
	compiler := jsonschema.NewCompiler()
	// With no scheme to load from, a $ref to a file or a URL fails to compile instead of being read.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	for _, name := range uncheckedFormats {
		compiler.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(any) error { return nil }})
	}
	if compiler.AddResource(location, document) != nil {
		return nil
	}
	compiled, _ := compiler.Compile(location)
	return compiled
}

// hasCycle reports whether the fault is the schema's: a $ref that leads to itself shows only in use.
func hasCycle(err *jsonschema.ValidationError) bool {
	_, cycle := err.ErrorKind.(*kind.RefCycle)
	return cycle || slices.ContainsFunc(err.Causes, hasCycle)
}

// CheckArguments says how arguments break the tool's input schema, one complaint a line.
func (t *Tool) CheckArguments(arguments json.RawMessage) error {
	t.compileSchema.Do(func() { t.validator = compile(t.InputSchema) })
	if t.validator == nil {
		return nil
	}
	value, err := rawjson.Decode(arguments)
	if err != nil {
		return err
	}
	err = t.validator.Validate(value)
	if misfit, ok := errors.AsType[*jsonschema.ValidationError](err); !ok || hasCycle(misfit) {
		return nil
	}
	// The first line only names the schema.
	complaints := strings.Split(strings.ReplaceAll(err.Error(), "at '':", "in the arguments:"), "\n")[1:]
	if len(complaints) > maxComplaints {
		complaints = append(complaints[:maxComplaints], "- and more")
	}
	return errors.New(strings.Join(complaints, "\n"))
}
