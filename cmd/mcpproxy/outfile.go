package main

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"mcpproxy/core/base/atomicfile"
	"mcpproxy/core/base/texts"
)

// writeOutput has write fill the file at path, or standard output if that is empty or "-".
// A file is for its owner only, and takes the place of an earlier one only when write succeeds.
func writeOutput(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return writeStream(os.Stdout, write)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(writeStream(device, write), device.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return atomicfile.Write(path, write)
}

// writeStream gives a pipe the exact bytes, and a terminal nothing that it would obey.
func writeStream(out *os.File, write func(io.Writer) error) error {
	if !term.IsTerminal(int(out.Fd())) {
		return write(out)
	}
	filtered := transform.NewWriter(out, runes.Map(func(r rune) rune {
		if texts.IsHidden(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}))
	return cmp.Or(write(filtered), filtered.Close())
}
