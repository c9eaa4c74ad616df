package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
	"golang.org/x/term"

	"mcpproxy/core/mcp"
)

const (
	formatTable = "table"
	formatJSON  = "json"
	formatYAML  = "yaml"
)

// print writes value as JSON or YAML, or has forPeople write it as text.
func (c *cli) print(value any, forPeople func(*printer)) error {
	var out bytes.Buffer
	switch c.format {
	case formatJSON:
		if err := json.Indent(&out, printableJSON(value), "", "  "); err != nil {
			return err
		}
		out.WriteByte('\n')
	case formatYAML:
		var text strings.Builder
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := encoder.Encode(yamlNode(gjson.ParseBytes(mcp.Marshal(value)))); err != nil {
			return err
		}
		out.WriteString(escapeRunes(text.String(), "\n\t", unicodeEscape))
	default:
		p := &printer{tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)}
		forPeople(p)
		if err := p.columns.Flush(); err != nil {
			return err
		}
	}
	_, err := out.WriteTo(os.Stdout)
	return err
}

// printer writes text for people. Control characters in it are shown, not obeyed.
type printer struct{ columns *tabwriter.Writer }

// row writes one line of a table. Neighbouring rows line up.
func (p *printer) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printableLine(fmt.Sprint(cell))
	}
	fmt.Fprintln(p.columns, strings.Join(texts, "\t"))
}

// text writes one or more lines.
func (p *printer) text(format string, args ...any) {
	fmt.Fprintln(p.columns, strings.ReplaceAll(printableText(fmt.Sprintf(format, args...)), "\t", "    "))
}

// steersTerminal reports whether a terminal would act on r instead of showing it.
func steersTerminal(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// printableLine escapes what would steer a terminal, line ends included.
func printableLine(s string) string { return escapeRunes(s, "", quoteRune) }

// printableText is printableLine for text that may keep its line ends and tabs.
func printableText(s string) string { return escapeRunes(s, "\n\t", quoteRune) }

// printableJSON encodes value on one line, escaping the control characters that JSON allows in strings.
func printableJSON(value any) []byte {
	return []byte(escapeRunes(string(mcp.Marshal(value)), "", unicodeEscape))
}

func unicodeEscape(r rune) string { return fmt.Sprintf(`\u%04x`, r) }

func quoteRune(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func escapeRunes(s, allowed string, escape func(rune) string) string {
	var out strings.Builder
	out.Grow(len(s))
	for _, r := range s {
		if steersTerminal(r) && !strings.ContainsRune(allowed, r) {
			out.WriteString(escape(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// yamlNode converts JSON without losing the order of keys or the digits of numbers.
func yamlNode(value gjson.Result) *yaml.Node {
	switch {
	case value.Type == gjson.String:
		node := new(yaml.Node)
		node.SetString(value.Str)
		// The encoder takes direction marks for printable, and only double quotes can hold an escape.
		if strings.ContainsFunc(value.Str, func(r rune) bool { return unicode.Is(unicode.Bidi_Control, r) }) {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node
	case value.Type != gjson.JSON:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.Raw}
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	if value.IsObject() {
		node.Kind = yaml.MappingNode
	}
	for key, member := range value.ForEach {
		if node.Kind == yaml.MappingNode {
			node.Content = append(node.Content, yamlNode(key))
		}
		node.Content = append(node.Content, yamlNode(member))
	}
	return node
}

func canAsk() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// errInterrupted ends a question that got a signal for an answer.
var errInterrupted = errors.New("interrupted; nothing was changed")

// confirm asks a yes-or-no question, and fails unless the answer is yes.
func confirm(question string) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return fmt.Errorf("%s There is no terminal to ask on; add --yes to go ahead", question)
	}
	signals, answers := make(chan os.Signal, 1), make(chan string, 1)
	signal.Notify(signals, slices.Collect(maps.Keys(signalNames))...)
	defer signal.Stop(signals)
	fmt.Fprintf(os.Stderr, "%s [y/N] ", printableText(question))
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-signals:
		fmt.Fprintln(os.Stderr)
		return errInterrupted
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}

// done reports that a command which has no data to show has succeeded.
func (c *cli) done(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	return c.print(map[string]string{"message": message}, func(p *printer) { p.text("%s", message) })
}
