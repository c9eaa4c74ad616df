package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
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

func newWalker(data []byte) *walker {
	w := walkers.Get().(*walker)
	// The decoder reads a bytes.Buffer in place.
	w.input = *bytes.NewBuffer(data[:len(data):len(data)])
	w.decoder.Reset(&w.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return w
}

func (w *walker) release() {
	w.input = bytes.Buffer{}
	w.decoder.Reset(&w.input)
	walkers.Put(w)
}

// Decode returns a JSON value as maps and slices, with numbers as json.Number so that none is rounded.
// It is for looking at other people's JSON, never for sending it on.
func Decode(data []byte) (any, error) {
	w := newWalker(data)
	defer w.release()
	return w.value()
}

func (w *walker) value() (any, error) {
	token, err := w.decoder.ReadToken()
	switch token.Kind() {
	case '"':
		return token.String(), nil
	case '0':
		return json.Number(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	case '{':
		members := map[string]any{}
		for err == nil && w.decoder.PeekKind() != '}' {
			if token, err = w.decoder.ReadToken(); err == nil {
				name := token.String()
				members[name], err = w.value()
			}
		}
		return members, w.close(err)
	case '[':
		elements := []any{}
		for err == nil && w.decoder.PeekKind() != ']' {
			var element any
			element, err = w.value()
			elements = append(elements, element)
		}
		return elements, w.close(err)
	}
	return nil, err
}

func (w *walker) close(err error) error {
	if err == nil {
		_, err = w.decoder.ReadToken()
	}
	return err
}

func walk(data []byte, opening, closing jsontext.Kind, visit func(name string, value json.RawMessage) error) error {
	w := newWalker(data)
	defer w.release()
	decoder := &w.decoder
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

// Descend is EachMember that goes on into the objects and arrays under some names, and still reads each byte once.
// It calls ended after each object that it has been in, and stops at the first fault.
func Descend(object []byte, into []string, visit func(name string, value json.RawMessage), ended func()) {
	w := newWalker(object)
	defer w.release()
	decoder := &w.decoder
	for name, enters := "", true; ; {
		kind := decoder.PeekKind()
		inside, read := decoder.StackIndex(decoder.StackDepth())
		isName := inside == '{' && read%2 == 0 && kind == '"'
		if isName || kind == '}' || kind == ']' || (kind == '{' || kind == '[') && (enters || inside == '[') {
			token, err := decoder.ReadToken()
			switch {
			case err != nil:
				return
			case isName:
				name = token.String()
				enters = slices.Contains(into, name)
			case kind == '}':
				ended()
			}
			continue
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return
		}
		if end := int(decoder.InputOffset()); inside == '{' {
			visit(name, object[end-len(value):end:end])
		}
	}
}

// SplitObjects cuts the objects that follow one another at the start of data from what comes after them.
func SplitObjects(data []byte) (objects []json.RawMessage, rest []byte) {
	w := newWalker(data)
	defer w.release()
	end := 0
	for w.decoder.PeekKind() == '{' {
		object, err := w.decoder.ReadValue()
		if err != nil {
			break
		}
		end = int(w.decoder.InputOffset())
		objects = append(objects, data[end-len(object):end:end])
	}
	return objects, bytes.TrimSpace(data[end:])
}

// Elements returns the elements of a JSON array. Anything else has none.
func Elements(array []byte) (elements []json.RawMessage) {
	_ = EachElement(array, func(element json.RawMessage) error {
		elements = append(elements, element)
		return nil
	})
	return elements
}

// CheckObject refuses arguments that are not one JSON object, that nest too deeply, or that two readers could read differently.
func CheckObject(arguments json.RawMessage) error {
	if NestsOver(arguments, MaxDepth) {
		return ErrTooDeep
	}
	value := jsontext.Value(arguments)
	if value.Kind() == '{' && value.IsValid(jsontext.AllowInvalidUTF8(true)) {
		return nil
	}
	_, err := jsontext.NewDecoder(bytes.NewReader(arguments), jsontext.AllowInvalidUTF8(true)).ReadValue()
	syntax, _ := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("the key %q is repeated; give each key once", syntax.JSONPointer.LastToken())
	case syntax != nil:
		return fmt.Errorf("they are not valid JSON: %w at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return errors.New("they must be one JSON object")
}
