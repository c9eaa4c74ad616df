package jsonc

import (
	"bytes"
	"encoding/json"
	"slices"
)

const blanks = " \t\r\n"

// End is the step of a path that adds an element to an array.
const End = "-"

// Set returns doc with value at path, laid out like its neighbours. Missing objects on the way are made.
// A value of several lines, such as the Source of a Node, is written as it is.
func Set(doc []byte, path []string, value []byte) ([]byte, error) {
	root, err := Parse(doc)
	if err != nil {
		return nil, err
	}
	if _, err := Parse(value); err != nil {
		return nil, err
	}
	style := styleOf(root)
	parent, node := root, root
	for i, step := range path {
		if node.kind == Null {
			value = nest(path[i:], value)
			break
		}
		parent, node = node, node.Get(step)
		switch {
		case node != nil:
		case parent.kind == Object:
			return style.insert(parent, append(Encode(step), ": "...), nest(path[i+1:], value)), nil
		case parent.kind == Array && step == End:
			return style.insert(parent, nil, nest(path[i+1:], value)), nil
		default:
			return nil, parent.Errorf("this must be %s to hold %q", Object, step)
		}
	}
	if parent.isMultiline() && (len(node.children) == 0 || node.isMultiline()) {
		value = style.layOut(value, indentAt(doc, node.keyStart))
	}
	return slices.Concat(doc[:node.start], value, doc[node.end:]), nil
}

// Delete returns doc without the value at path, if there is one. Comments around the value stay.
func Delete(doc []byte, path []string) ([]byte, error) {
	root, err := Parse(doc)
	if err != nil {
		return nil, err
	}
	node := root.Get(path...)
	if node == nil {
		return doc, nil
	}
	parent := root.Get(path[:len(path)-1]...)
	before, after := doc[:node.keyStart], doc[node.end:]
	index := slices.Index(parent.children, node)
	if node.comma != 0 {
		after = slices.Concat(doc[node.end:node.comma], doc[node.comma+1:])
	} else if index > 0 {
		comma := parent.children[index-1].comma
		before = slices.Concat(doc[:comma], doc[comma+1:node.keyStart])
	}
	before, after = closeGap(before, after)
	if len(parent.children) == 1 {
		opening, closing := bytes.TrimRight(before, blanks), bytes.TrimLeft(after, blanks)
		if len(opening) == parent.start+1 && len(closing) == len(doc)-parent.end+1 {
			before, after = opening, closing
		}
	}
	// A repeated key would come to light now.
	if parent.kind == Object && slices.ContainsFunc(parent.children[:index], func(n *Node) bool { return n.Key == node.Key }) {
		return Delete(slices.Concat(before, after), path)
	}
	return slices.Concat(before, after), nil
}

// closeGap takes away the line, or the spaces, that a deleted value leaves between before and after.
func closeGap(before, after []byte) ([]byte, []byte) {
	left, right := bytes.TrimRight(before, " \t"), bytes.TrimLeft(after, " \t")
	if !bytes.HasSuffix(left, []byte("\n")) {
		if bytes.HasSuffix(left, []byte("{")) || bytes.HasSuffix(left, []byte("[")) {
			return before, right
		}
		return left, after
	}
	if rest, endsLine := bytes.CutPrefix(bytes.TrimPrefix(right, []byte("\r")), []byte("\n")); endsLine {
		return left, rest
	}
	return before, right
}

// Merge applies a JSON merge patch (RFC 7386) to the value at path.
func Merge(doc []byte, path []string, patch *Node) ([]byte, error) {
	if patch.Kind() == Null {
		return Delete(doc, path)
	}
	root, err := Parse(doc)
	if err != nil {
		return nil, err
	}
	target := root.Get(path...)
	if patch.kind != Object {
		if bytes.Equal(target.JSON(), patch.JSON()) {
			return doc, nil
		}
		return Set(doc, path, patch.JSON())
	}
	if target.Kind() != Object {
		doc, err = Set(doc, path, []byte("{}"))
	}
	for _, member := range patch.children {
		if err == nil {
			doc, err = Merge(doc, append(slices.Clip(path), member.Key), member)
		}
	}
	return doc, err
}

// nest wraps value in the containers that path names.
func nest(path []string, value []byte) []byte {
	for _, step := range slices.Backward(path) {
		if step == End {
			value = slices.Concat([]byte("["), value, []byte("]"))
		} else {
			value = slices.Concat([]byte("{"), Encode(step), []byte(":"), value, []byte("}"))
		}
	}
	return value
}

// A style is how a document's author ends and indents lines.
type style struct{ newline, indent string }

func styleOf(root *Node) style {
	s := style{"\n", "  "}
	if bytes.Contains(root.doc, []byte("\r\n")) {
		s.newline = "\r\n"
	}
	if len(root.children) > 0 {
		if indent := indentAt(root.doc, root.children[0].keyStart); indent != "" {
			s.indent = indent
		}
	}
	return s
}

func (s style) layOut(value []byte, indent string) []byte {
	var out bytes.Buffer
	if bytes.Contains(value, []byte("\n")) || json.Indent(&out, value, indent, s.indent) != nil {
		return value
	}
	return bytes.ReplaceAll(out.Bytes(), []byte("\n"), []byte(s.newline))
}

// insert adds a last child to parent. The label is the key and colon of a member.
func (s style) insert(parent *Node, label, value []byte) []byte {
	doc := parent.doc
	// The new child goes after any comment that follows the last one.
	at := len(bytes.TrimRight(doc[:parent.end-1], blanks))
	head, tail := doc[:at], doc[at:]
	outer := indentAt(doc, parent.keyStart)
	indent, ownComma := outer+s.indent, ""
	if count := len(parent.children); count > 0 {
		last := parent.children[count-1]
		if last.comma == 0 {
			head = slices.Concat(doc[:last.end], []byte(","), doc[last.end:at])
		} else {
			ownComma = ","
		}
		if !parent.isMultiline() {
			return slices.Concat(head, []byte(" "), label, value, []byte(ownComma), tail)
		}
		if lineStart(doc, last.keyStart) > parent.start {
			indent = indentAt(doc, last.keyStart)
		}
	} else if !parent.isMultiline() {
		tail = append([]byte(s.newline+outer), doc[parent.end-1:]...)
	}
	return slices.Concat(head, []byte(s.newline+indent), label, s.layOut(value, indent), []byte(ownComma), tail)
}

func (n *Node) isMultiline() bool { return bytes.Contains(n.Source(), []byte("\n")) }

func lineStart(doc []byte, offset int) int { return bytes.LastIndexByte(doc[:offset], '\n') + 1 }

// indentAt returns the indentation of the line that holds offset.
func indentAt(doc []byte, offset int) string {
	line := doc[lineStart(doc, offset):offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}
