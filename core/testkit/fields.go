package testkit

import (
	"encoding/json"
	"iter"
	"reflect"
)

// OneFieldEach yields a T for each exported field at any depth, with only that field set.
// It shows whether a hand-written encoder knows every field.
func OneFieldEach[T any]() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, value := range variants(reflect.TypeFor[*T]()) {
			if !yield(value.Interface().(*T)) {
				return
			}
		}
	}
}

func variants(t reflect.Type) (values []reflect.Value) {
	add := func(set func(reflect.Value)) {
		values = append(values, reflect.New(t).Elem())
		set(values[len(values)-1])
	}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.RawMessage]():
		add(func(v reflect.Value) { v.SetBytes([]byte(`{"raw":1}`)) })
	case kind == reflect.String:
		add(func(v reflect.Value) { v.SetString("a \"é\"\n<\xff") })
	case kind == reflect.Bool:
		add(func(v reflect.Value) { v.SetBool(true) })
	case reflect.Int <= kind && kind <= reflect.Uint64:
		add(func(v reflect.Value) { v.Set(reflect.ValueOf(7).Convert(t)) })
	case kind == reflect.Pointer:
		for _, inner := range variants(t.Elem()) {
			add(func(v reflect.Value) { v.Set(inner.Addr()) })
		}
	case kind == reflect.Slice:
		for _, inner := range variants(t.Elem()) {
			add(func(v reflect.Value) { v.Set(reflect.Append(v, inner, inner)) })
		}
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if !field.IsExported() {
				continue
			}
			for _, inner := range variants(field.Type) {
				add(func(v reflect.Value) { v.FieldByIndex(field.Index).Set(inner) })
			}
		}
	}
	return values
}
