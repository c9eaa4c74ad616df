package policy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"mcpproxy/core/call"
)

// accessPrefix starts the id of the rule that keeps a server's access mode.
const accessPrefix = "access-"

func (e *Entry) isAccess() bool {
	server, found := strings.CutPrefix(e.ID, accessPrefix)
	return found && len(e.Servers) == 1 && e.Servers[0] == server
}

func (e *Entry) isAccessOfAnother(names []string) bool {
	return e.isAccess() && !slices.ContainsFunc(names, func(name string) bool { return Compose(name) == e.Servers[0] })
}

// Access returns, by server, the effect that SetAccess gave to its write and destructive calls.
func (p *Policy) Access() map[string]call.Effect {
	access := map[string]call.Effect{}
	for _, rule := range p.Rules.All {
		if rule.isAccess() && rule.Effect != call.Allow {
			access[rule.Servers[0]] = rule.Effect
		}
	}
	return access
}

// SetAccess returns the text of a policy in which one rule gives an effect to a server's write and
// destructive calls. Allow removes that rule. Nil text starts a new policy.
func SetAccess(text []byte, server string, effect call.Effect) ([]byte, error) {
	if text == nil {
		text = []byte("# What agents may do. Check it with `mcpproxy policy check`.\ndefault: allow\n")
	}
	before, err := Parse(text)
	if err != nil {
		return nil, err
	}
	id := accessPrefix + Compose(server)
	if at := slices.IndexFunc(before.Rules.All, func(rule *Rule) bool { return rule.ID == id }); at >= 0 {
		text, err = removeItem(text, "rules", before.Rules.All[at].place)
	}
	if effect != call.Allow && err == nil {
		rule := new(yaml.Node)
		err = rule.Encode(struct {
			ID      string
			Effect  call.Effect
			Servers []string    `yaml:",flow"`
			Risks   []call.Risk `yaml:",flow"`
		}{id, effect, []string{server}, call.Risks[1:]})
		if err == nil {
			text, err = appendItem(text, "rules", rule)
		}
	}
	if err != nil {
		return nil, err
	}
	if _, err := Parse(text); err != nil {
		return nil, fmt.Errorf("the rule cannot be changed in a file laid out like this; edit %q by hand: %w", id, err)
	}
	return text, nil
}

func scalar(text string) *yaml.Node {
	node := new(yaml.Node)
	node.SetString(text)
	return node
}

func member(root *yaml.Node, name string) (key, value *yaml.Node) {
	if root != nil {
		for pair := range slices.Chunk(root.Content, 2) {
			if strings.EqualFold(pair[0].Value, name) {
				return pair[0], pair[1]
			}
		}
	}
	return nil, nil
}

func isBlock(node *yaml.Node) bool { return node.Style&yaml.FlowStyle == 0 }

// appendItem adds to the list under a top-level key. In a file of indented lists no other line changes.
func appendItem(text []byte, name string, item *yaml.Node) ([]byte, error) {
	root, err := document(text)
	if err != nil {
		return nil, err
	}
	lines := splitLines(text)
	key, list := member(root, name)
	at, indent, heading := len(lines), "  ", ""
	switch {
	case root == nil || isBlock(root) && key == nil && root.Column == 1 && !slices.Contains(lines, "...\n"):
		heading = name + ":\n"
	case key != nil && isBlock(root) && isNull(list) && list.Value == "":
		at, indent = key.Line, strings.Repeat(" ", key.Column+1)
	case key != nil && isBlock(list) && list.Kind == yaml.SequenceNode:
		var first int
		first, at = itemLines(lines, list.Content[len(list.Content)-1])
		indent = lines[first][:indentation(lines[first])]
	default:
		return rewrite(text, name, func(list *yaml.Node) {
			if list.Kind == yaml.ScalarNode && !isNull(list) {
				list.Content = []*yaml.Node{scalar(list.Value)}
			}
			if len(list.Content) == 0 {
				list.Style = 0
			}
			list.Kind, list.Tag, list.Value, list.Content = yaml.SequenceNode, "", "", append(list.Content, item)
		})
	}
	encoded, err := encode(&yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}})
	added := heading + indent + strings.Join(splitLines(encoded), indent)
	return sameLineEnds(text, []byte(strings.Join(slices.Insert(lines, at, added), ""))), err
}

// removeItem takes an item from the list under a top-level key.
func removeItem(text []byte, name string, at int) ([]byte, error) {
	root, err := document(text)
	if err != nil {
		return nil, err
	}
	_, list := member(root, name)
	if !isBlock(list) {
		return rewrite(text, name, func(list *yaml.Node) { list.Content = slices.Delete(list.Content, at, at+1) })
	}
	lines := splitLines(text)
	first, end := itemLines(lines, list.Content[at])
	comments := slices.DeleteFunc(slices.Clone(lines[first:end]), func(line string) bool { return !isComment(line) })
	if at > 0 && hasBlockText(list.Content[at-1]) {
		for i := range comments {
			comments[i] = strings.TrimLeft(comments[i], " ")
		}
	}
	return sameLineEnds(text, []byte(strings.Join(slices.Replace(lines, first, end, comments...), ""))), nil
}

// itemLines returns the lines of an item of an indented list: from its dash to the last line below
// that is indented further and is no comment.
func itemLines(lines []string, item *yaml.Node) (first, end int) {
	for first = item.Line - 1; first > 0 && !strings.HasPrefix(strings.TrimSpace(lines[first]), "-"); {
		first--
	}
	end = first + 1
	for i := end; i < len(lines); i++ {
		mayBeText := hasBlockText(item) && indentation(lines[i]) > indentation(lines[first])
		if strings.TrimSpace(lines[i]) == "" || isComment(lines[i]) && !mayBeText {
			continue
		}
		if indentation(lines[i]) <= indentation(lines[first]) {
			break
		}
		end = i + 1
	}
	return first, end
}

// hasBlockText reports whether a node holds a text after | or >, in which an indented # starts no comment.
func hasBlockText(node *yaml.Node) bool {
	return node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 || slices.ContainsFunc(node.Content, hasBlockText)
}

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
func isComment(line string) bool  { return strings.HasPrefix(strings.TrimSpace(line), "#") }

// rewrite changes the value of a top-level key and lays the file out anew, with its comments.
func rewrite(text []byte, name string, change func(*yaml.Node)) ([]byte, error) {
	if root, err := document(text); err == nil && root == nil {
		text = []byte(strings.Join(splitLines(text), "") + name + ":\n")
	}
	var whole yaml.Node
	if err := yaml.Unmarshal(text, &whole); err != nil {
		return nil, err
	}
	root := whole.Content[0]
	key, value := member(root, name)
	if value == nil {
		key, value = scalar(name), new(yaml.Node)
		root.Content = append(root.Content, key, value)
	}
	// The encoder drops a comment on a value that becomes an indented list.
	key.HeadComment, value.LineComment = strings.TrimSpace(key.HeadComment+"\n"+value.LineComment), ""
	change(value)
	encoded, err := encode(&whole)
	return sameLineEnds(text, encoded), err
}

func encode(node *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(node)
	return out.Bytes(), err
}

// splitLines returns lines that each end in a line feed.
func splitLines(text []byte) []string {
	var lines []string
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		lines = append(lines, strings.TrimSuffix(line, "\n")+"\n")
	}
	return lines
}

func sameLineEnds(original, edited []byte) []byte {
	if bytes.Contains(original, []byte("\r\n")) {
		return bytes.ReplaceAll(edited, []byte("\n"), []byte("\r\n"))
	}
	return edited
}
