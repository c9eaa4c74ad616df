package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// EachMember calls visit for each member of a JSON object, checking the syntax on the way.
// Values share memory with object. Repeated names and broken UTF-8 pass, as they do without a proxy.
func EachMember(object []byte, visit func(name string, value json.RawMessage) error) error {
	return walk(object, '{', '}', visit)
}

// EachElement is EachMember for an array.
func EachElement(array []byte, visit func(value json.RawMessage) error) error {
	return walk(array, '[', ']', func(_ string, value json.RawMessage) error { return visit(value) })
}

type walker struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var walkers = sync.Pool{New: func() any { return new(walker) }}

var (
	errNotObject = errors.New("not a JSON object")
	errNotArray  = errors.New("not a JSON array")
)

func walk(data []byte, opening, closing jsontext.Kind, visit func(name string, value json.RawMessage) error) error {
	w := walkers.Get().(*walker)
	decoder := &w.decoder
	defer func() {
		w.input = bytes.Buffer{}
		decoder.Reset(&w.input)
		walkers.Put(w)
	}()
	// The decoder reads a bytes.Buffer in place.
	w.input = *bytes.NewBuffer(data[:len(data):len(data)])
	decoder.Reset(&w.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

	switch token, err := decoder.ReadToken(); {
	case err != nil:
		return err
	case token.Kind() != opening && opening == '{':
		return errNotObject
	case token.Kind() != opening:
		return errNotArray
	}
	for decoder.PeekKind() != closing {
		var name string
		if opening == '{' {
			token, err := decoder.ReadToken()
			if err != nil {
				return err
			}
			name = token.String()
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		end := int(decoder.InputOffset())
		if err := visit(name, data[end-len(value):end:end]); err != nil {
			return err
		}
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("text after the JSON value")
	}
	return nil
}
