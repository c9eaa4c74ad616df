package content

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"mcpproxy/core/base/texts"
)

// These limit two texts together, and the edits of one call.
const mostDiffed, mostDiffedLines, mostEdits = 8 << 20, 200_000, 1000

func fitsDiff(before, after string) bool {
	return len(before)+len(after) <= mostDiffed && strings.Count(before, "\n")+strings.Count(after, "\n") <= mostDiffedLines
}

var diffStart = texts.Regexp(`\A(?:.*\n){0,6}(?:--- .*\n\+\+\+ .*\n@@ -\d|diff --git )|\A(?:@@ -\d|\*\*\* Begin Patch\r?\n)`)

// isDiff allows for a heading or a fence before the diff.
func isDiff(text string) bool { return diffStart().MatchString(texts.Prefix(text, 2<<10)) }

// Change says what each line of a unified diff is: '+', '-', '@' for a heading, or ' '.
// Only the line after it tells a file's heading from a removed line that starts with two dashes.
func Change(previous, line, next string) byte {
	switch {
	case strings.HasPrefix(line, "@@"), strings.HasPrefix(line, "*** "),
		strings.HasPrefix(line, "--- ") && strings.HasPrefix(next, "+++ "),
		strings.HasPrefix(line, "+++ ") && strings.HasPrefix(previous, "--- "):
		return '@'
	case strings.HasPrefix(line, "+"), strings.HasPrefix(line, "-"):
		return line[0]
	}
	return ' '
}

func diffPiece(id, title, diff string) *piece {
	p := &piece{Part: Part{ID: id, Kind: Diff, Title: title}, text: diff}
	previous := ""
	for line := range strings.Lines(diff) {
		diff = diff[len(line):]
		switch Change(previous, line, diff) {
		case '+':
			p.Added++
		case '-':
			p.Removed++
		}
		previous = line
	}
	return p
}

// hunks is a unified diff without the two lines that name the files. It is empty for equal texts.
func hunks(before, after string, context int) string {
	diff, _ := udiff.ToUnified("", "", before, udiff.Lines(before, after), context) // The edits are its own, so they fit.
	return afterLines(diff, 2)
}

func afterLines(text string, n int) string {
	for range n {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}

// editsDiff shows each edit whole. Its headings have no line numbers, since an edit does not say where in the file it lies.
func editsDiff(edits []edit) string {
	var out strings.Builder
	for i, e := range edits {
		before, after := e.before, e.after
		if !endsLine(before) || !endsLine(after) {
			before, after = withLineEnd(before), withLineEnd(after)
		}
		everywhere := ""
		if e.everywhere {
			everywhere = ", wherever it occurs"
		}
		fmt.Fprintf(&out, "@@ edit %d of %d%s @@\n", i+1, len(edits), everywhere)
		if before == after {
			for line := range strings.Lines(before) {
				out.WriteString(" " + line)
			}
		}
		out.WriteString(afterLines(hunks(before, after, strings.Count(before, "\n")+1), 1))
	}
	return out.String()
}

func endsLine(text string) bool { return text == "" || strings.HasSuffix(text, "\n") }

func withLineEnd(text string) string {
	if text == "" {
		return ""
	}
	return text + "\n"
}
