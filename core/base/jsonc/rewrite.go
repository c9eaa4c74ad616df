package jsonc

import (
	"cmp"
	"slices"
)

// Rewrite edits values of root's document, of which none is inside another, without parsing the whole again.
// For each, edit gets a small document of the same layout and the value's path in it, and must stay below that path.
func Rewrite(root *Node, values []*Node, edit func(value *Node, doc []byte, path []string) ([]byte, error)) ([]byte, error) {
	var out []byte
	style, from := styleOf(root), 0
	for _, value := range slices.SortedFunc(slices.Values(values), func(a, b *Node) int { return cmp.Compare(a.start, b.start) }) {
		// The first member shows how far the document indents.
		head := "{" + style.newline + style.indent + `"": 0,` + style.newline + indentAt(root.doc, value.keyStart) + `"value": `
		part, err := edit(value, slices.Concat([]byte(head), value.Source(), []byte("}")), []string{"value"})
		if err != nil {
			return nil, err
		}
		out = append(append(out, root.doc[from:value.start]...), part[len(head):len(part)-1]...)
		from = value.end
	}
	return append(out, root.doc[from:]...), nil
}
