package redact

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
)

const (
	// shortestSecret is the length below which masking a value would mask ordinary text.
	shortestSecret = 4
	// shortestInWord is the length from which a value is also looked for inside longer words.
	shortestInWord = 8
	// shortestCut is how much of a secret must end the input to count as one that was cut.
	shortestCut = 6
	tableBits   = 15
)

// A matcher looks at text[at:], and adds the secrets that it finds there.
type matcher func(found []span, text string, at int) []span

// scanner hashes every three bytes of its input, and runs matchers only where one could start.
// It is never changed once shared.
type scanner struct {
	candidate [1 << tableBits]bool
	matchers  map[uint32][]matcher
}

// trigram ignores the case of letters.
func trigram(s string) uint32 { return uint32(s[0])<<16 | uint32(s[1])<<8 | uint32(s[2]) | 0x202020 }

func slot(gram uint32) uint32 { return gram * 0x9E3779B1 >> (32 - tableBits) }

func (s *scanner) on(prefix string, m matcher) {
	gram := trigram(prefix)
	s.candidate[slot(gram)] = true
	s.matchers[gram] = append(slices.Clip(s.matchers[gram]), m)
}

// onWord runs a matcher at the start of a word in any case. The scan stops only at its rarest three bytes.
func (s *scanner) onWord(word string, m matcher) {
	const commonFirst = " etaoinsrlcdhupmfg-ybwvkxjqz"
	offset, best := 0, 0
	for at := 0; at+3 <= len(word); at++ {
		rarity := 0
		for _, c := range []byte(word[at : at+3]) {
			rarity += strings.IndexByte(commonFirst+string(c|0x20), c|0x20)
		}
		if rarity > best {
			offset, best = at, rarity
		}
	}
	s.on(word[offset:], func(found []span, text string, at int) []span {
		if at -= offset; at < 0 || text[at]|0x20 != word[0]|0x20 || !hasPrefixFold(text[at:], word) {
			return found
		}
		return m(found, text, at)
	})
}

var toolsOnly = sync.OnceValue(func() *scanner {
	s := &scanner{matchers: map[uint32][]matcher{}}
	s.onTools()
	return s
})

var builtIn = sync.OnceValue(func() *scanner {
	s := &scanner{matchers: map[uint32][]matcher{}}
	for _, shape := range tokenShapes {
		s.on(shape.prefix, shape.match)
	}
	for _, word := range secretWords {
		s.onWord(word, namedValue(word))
	}
	s.onWord("PRIVATE KEY", matchPrivateKey)
	s.onWord("Private-Lines:", keyLinesAfter("Private-Lines:"))
	s.onWord("BEGIN OpenVPN Static key", keyLinesAfter("BEGIN OpenVPN Static key"))
	s.onWord(encodedArmour, matchEncodedKey)
	s.onWord("kty", matchWebKey)
	s.onWord("password", matchPasswordField)
	s.onWord("identified ", matchIdentifiedBy)
	s.onWord("code=", matchGrantCode)
	s.onWord("echo ", matchPiped)
	s.onWord("login(", matchLoginCall)
	s.onWord("net use", matchNetCommand)
	s.onWord("--from-literal", matchSecretLiteral)
	s.onWord(manifestStart, matchSecretManifest)
	s.onWord("dsn", matchNamedAddress)
	s.onWord("jdbc:oracle:", matchOracleAddress)
	for _, network := range []string{"@tcp(", "@tcp4(", "@tcp6(", "@unix(", "@cloudsql("} {
		s.onWord(network, matchDriverAddress)
	}
	for _, function := range []string{"getConnection(", "mysqli_connect(", "new mysqli(", "new PDO("} {
		s.onWord(function, matchConnectCall)
	}
	for _, port := range []string{":5432:", ":5433:", ":6432:", ":6543:", ":*:"} {
		s.onWord(port, matchPgpass)
	}
	s.onTools()
	s.onMedia()
	s.on("://", matchUserInfo)
	s.on(`:\/`, matchUserInfo)
	return s
})

// with returns a copy of s that also finds the given values.
func (s *scanner) with(values []string) *scanner {
	next := &scanner{candidate: s.candidate, matchers: maps.Clone(s.matchers)}
	for _, value := range values {
		next.on(value, knownValue(value))
	}
	return next
}

// scan returns the secrets in text, in order and apart.
func (s *scanner) scan(text string) (found []span) {
	// furthest is the secret that ends last. Skipping what is inside it keeps the pass linear.
	var furthest span
	for at := s.next(text, 0); at < len(text); at = s.next(text, at+1) {
		if skipTo := furthest.end - longestName; furthest.start <= at && at < skipTo {
			at = skipTo
			continue
		}
		if end := mediaEnd(text, at); end > at {
			at = end - 1
			continue
		}
		before := len(found)
		for _, match := range s.matchers[trigram(text[at:])] {
			found = match(found, text, at)
		}
		for _, secret := range found[before:] {
			if secret.end > furthest.end {
				furthest = secret
			}
		}
	}
	return merge(found)
}

// next returns the first place from at where a matcher may apply, or the length of text.
func (s *scanner) next(text string, at int) int {
	for rest := text[at:]; len(rest) >= 3; rest = rest[1:] {
		if s.candidate[slot(trigram(rest))] {
			return len(text) - len(rest)
		}
	}
	return len(text)
}

func knownValue(value string) matcher {
	return func(found []span, text string, at int) []span {
		rest, end := text[at:], at+len(value)
		switch {
		case len(rest) >= shortestCut && len(rest) < len(value) && strings.HasPrefix(value, rest):
			end = len(text)
		case !strings.HasPrefix(rest, value):
			return found
		case len(value) < shortestInWord && (!startsWord(text, at) || end < len(text) && isAlphanumeric(text[end])):
			return found
		}
		return append(found, span{start: at, end: end})
	}
}

// spellings lists the ways in which common encoders write a value.
func spellings(value string) []string {
	query := url.QueryEscape(value)
	component := strings.ReplaceAll(query, "+", "%20")
	all := []string{
		value, query, component, url.PathEscape(value), url.User(value).String(),
		strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(component), // JavaScript
		strings.ReplaceAll(component, "%2F", "/"),                                                          // Python
	}
	if len(value) >= shortestInWord {
		all = append(all, inBase64(value)...)
	}
	styles := []func(rune) bool{
		func(rune) bool { return false },
		func(r rune) bool { return strings.ContainsRune("<>&\u2028\u2029", r) }, // Go
		func(r rune) bool { return r > '~' },                                    // Python
		func(r rune) bool { return r > '~' || r == '/' },                        // PHP
	}
	for range 2 { // JSON, and JSON inside a JSON string
		for _, spelling := range all {
			for _, style := range styles {
				all = append(all, escapeJSON(spelling, style))
			}
		}
		slices.Sort(all)
		all = slices.Compact(all)
	}
	return all
}

// inBase64 lists the characters that a value alone decides, wherever it stands in encoded text.
func inBase64(value string) (forms []string) {
	for offset := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
			forms = append(forms, encoded[(8*offset+5)/6:8*(offset+len(value))/6])
		}
	}
	return forms
}

func escapeJSON(value string, alsoEscape func(rune) bool) string {
	var escaped []byte
	for _, r := range value {
		switch short := strings.IndexRune("\"\\\b\f\n\r\t", r); {
		case short >= 0:
			escaped = append(escaped, '\\', `"\bfnrt`[short])
		case r >= ' ' && !alsoEscape(r):
			escaped = append(escaped, string(r)...)
		case r == '/':
			escaped = append(escaped, `\/`...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
		}
	}
	return string(escaped)
}
