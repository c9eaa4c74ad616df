package policy

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tidwall/gjson"
)

// Constraint is a rule's demand on one argument.
//
// Servers differ in how they read an argument, so doubt is settled on the safe side. An allow rule
// matches if every value, read in every way, fits a pattern. Any other entry matches if some value,
// read in some way and with case ignored, does.
type Constraint struct {
	key      unique.Handle[argumentKey]
	written  []string
	patterns []argumentPattern
}

func (c Constraint) String() string { return c.key.Value().name + "=" + strings.Join(c.written, "|") }

type argumentKey struct {
	// name has dots for nested objects and * for any name. Arrays are looked through.
	name string
	// grants is set for an allow rule.
	grants bool
}

// least returns what all the patterns' signatures share.
func (c *Constraint) least() signature {
	shared := c.patterns[0].signature
	for _, pattern := range c.patterns {
		for i := range shared {
			shared[i] &= pattern.signature[i]
		}
	}
	return shared
}

type argumentPattern struct {
	glob string
	// isPath is set for a pattern with a slash, in which * stays within one segment.
	isPath    bool
	signature signature
}

func newConstraint(key string, globs []string, grants bool) Constraint {
	constraint := Constraint{key: unique.Make(argumentKey{key, grants}), written: globs}
	for _, glob := range globs {
		glob = strings.ReplaceAll(glob, `\`, "/")
		isPath := strings.Contains(glob, "/")
		if isPath {
			glob = clean(glob)
		}
		if !grants {
			glob = strings.ToLower(glob)
		}
		constraint.patterns = append(constraint.patterns, argumentPattern{glob, isPath, signatureOfGlob(glob)})
	}
	return constraint
}

// arguments reads each argument of one call at most once.
type arguments struct {
	object []byte
	read   []argument
}

// argument holds the values under one key, prepared for allow rules or for the others.
type argument struct {
	key       unique.Handle[argumentKey]
	grants    bool
	values    []value
	signature signature
}

type value struct {
	text string
	// paths are the places that a server could take the text to mean.
	paths []string
}

func (a *arguments) satisfy(e *Entry) bool {
	for i := range e.Arguments {
		if constraint := &e.Arguments[i]; !a.under(constraint.key).satisfies(constraint) {
			return false
		}
	}
	return true
}

func (a *arguments) under(key unique.Handle[argumentKey]) *argument {
	for i := range a.read {
		if a.read[i].key == key {
			return &a.read[i]
		}
	}
	found := argument{key: key, grants: key.Value().grants}
	found.collect(gjson.ParseBytes(a.object), key.Value().name, 0)
	a.read = append(a.read, found)
	return &a.read[len(a.read)-1]
}

// deepest bounds the work on nested arguments. What lies deeper is matched as JSON text.
const deepest = 32

func (a *argument) collect(node gjson.Result, key string, depth int) {
	switch {
	case depth < deepest && (node.IsArray() || node.IsObject() && key == ""):
		for _, member := range node.ForEach {
			a.collect(member, key, depth+1)
		}
	case key == "" || depth >= deepest:
		a.add(node)
	case node.IsObject():
		first, rest, _ := strings.Cut(key, ".")
		for name, member := range node.ForEach {
			// Servers written in Go, among others, match names without regard to case.
			if strings.EqualFold(name.Str, key) {
				a.collect(member, "", depth+1)
			} else if first == "*" || strings.EqualFold(name.Str, first) {
				a.collect(member, rest, depth+1)
			}
		}
	}
}

func (a *argument) add(node gjson.Result) {
	text := node.Raw
	if node.Type == gjson.String {
		text = Compose(node.Str)
	} else if node.Type == gjson.Number && strings.ContainsAny(text, ".eE") {
		text = strconv.FormatFloat(node.Num, 'f', -1, 64)
	}
	v := value{text, readings(text, a.grants)}
	if !a.grants {
		v.text = strings.ToLower(v.text)
	}
	a.signature.add(v.text)
	for i := range v.paths {
		if !a.grants {
			v.paths[i] = strings.ToLower(v.paths[i])
		}
		a.signature.add(v.paths[i])
	}
	a.values = append(a.values, v)
}

func (a *argument) satisfies(c *Constraint) bool {
	if a.grants {
		return len(a.values) > 0 && !slices.ContainsFunc(a.values, func(v value) bool { return !a.fits(c, v) })
	}
	return slices.ContainsFunc(a.values, func(v value) bool { return a.fits(c, v) })
}

func (a *argument) fits(c *Constraint, v value) bool {
	for i := range c.patterns {
		if pattern := &c.patterns[i]; a.signature.contains(&pattern.signature) && pattern.matches(v, a.grants) {
			return true
		}
	}
	return false
}

func (p *argumentPattern) matches(v value, grants bool) bool {
	asText := func(text string) bool { return matchText(p.glob, text) }
	asPath := func(path string) bool { return doublestar.MatchUnvalidated(p.glob, path) }
	switch {
	case grants && p.isPath:
		return !slices.ContainsFunc(v.paths, func(path string) bool { return !asPath(path) })
	case grants:
		return asText(v.text)
	case p.isPath:
		return slices.ContainsFunc(v.paths, asPath)
	}
	return asText(v.text) || slices.ContainsFunc(v.paths, func(p string) bool { return asText(p) || asText(path.Base(p)) })
}

// readings returns the cleaned paths that a text could stand for.
func readings(text string, grants bool) []string {
	slashed := strings.ReplaceAll(strings.TrimSpace(text), `\`, "/")
	paths := []string{clean(slashed)}
	if isWindowsPath := strings.HasPrefix(text, `\\`) || len(text) > 2 && text[1] == ':'; slashed != text && !isWindowsPath {
		paths = append(paths, clean(text))
	}
	if strings.Contains(slashed, "://") && strings.ContainsAny(slashed, "%\t\r\n") {
		paths = append(paths, clean(decodeURL(slashed)))
	}
	if grants {
		return paths
	}
	for _, p := range paths {
		if rest, ok := strings.CutPrefix(strings.ToLower(p), "file://"); ok {
			_, local, _ := strings.Cut(rest, "/")
			paths = append(paths, "/"+local, local)
		} else if strings.HasPrefix(p, "../") {
			paths = append(paths, path.Clean("/"+p)) // It may climb to the root.
		}
	}
	return paths
}

// decodeURL is as lenient as browsers are: it drops tabs and line breaks, and passes over a stray %.
func decodeURL(text string) string {
	var decoded []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if c, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				decoded, i = append(decoded, byte(c)), i+2
				continue
			}
		}
		if !strings.ContainsRune("\t\r\n", rune(text[i])) {
			decoded = append(decoded, text[i])
		}
	}
	return Compose(strings.ReplaceAll(string(decoded), `\`, "/"))
}

// clean resolves dots and repeated slashes. In a URL they cannot climb over the host.
func clean(text string) string {
	scheme, rest, isURL := strings.Cut(text, "://")
	if !isURL || strings.Contains(scheme, "/") {
		return path.Clean(text)
	}
	end := strings.IndexAny(rest, "/?#")
	if end < 0 {
		return text
	}
	host, location, query := rest[:end], rest[end:], ""
	if at := strings.IndexAny(location, "?#"); at >= 0 {
		location, query = location[:at], location[at:]
	}
	return scheme + "://" + host + strings.TrimSuffix(path.Clean("/"+location)+query, "/")
}
