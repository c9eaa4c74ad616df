package redact

import (
	"slices"
	"strings"
)

const (
	rememberedLines = 8
	rememberedBytes = 512
	// longestRun is in lines. It ends the masking after a quote that is never closed.
	longestRun = 256
)

// Lines masks text that comes a line at a time. It reads each line after the last few, so that it
// knows the body of a key or of a YAML block. It is not safe for concurrent use.
type Lines struct {
	redactor *Redactor
	recent   []string
	// run counts the lines in a row that held a secret.
	run int
}

func (r *Redactor) Lines() *Lines { return &Lines{redactor: r} }

// Redact masks the next line, which has its indentation and no line break.
func (l *Lines) Redact(line string) string {
	if strings.TrimSpace(line) == "" {
		return line
	}
	scanner := l.redactor.scanner.Load()
	// By itself too: what the earlier lines seem to open must not hide anything in this one.
	found := scanner.scan(line)
	text := strings.Join(append(l.recent, line), "\n")
	offset, indent := len(text)-len(line), skip(line, 0, isBlank)
	for _, s := range scanner.scan(text) {
		if s.start, s.end = max(s.start-offset, indent), s.end-offset; s.start < s.end {
			found = append(found, s)
		}
	}
	l.remember(line, indent, len(found) > 0)
	return maskText(line, merge(found))
}

func (l *Lines) remember(line string, indent int, secret bool) {
	if len(line)-indent > rememberedBytes {
		line = line[:min(indent, rememberedBytes)] + line[len(line)-rememberedBytes:]
	}
	if l.run++; !secret {
		l.run = 0
	}
	switch {
	case l.run > longestRun:
		l.recent, l.run = nil, 0
	case l.run > rememberedLines/2:
		// However long a secret goes on, the line that opened it stays.
		l.recent = l.recent[:len(l.recent)-1]
	case len(l.recent) == rememberedLines:
		l.recent = slices.Delete(l.recent, 0, 1)
	}
	l.recent = append(l.recent, line)
}
