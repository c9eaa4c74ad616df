package redact

import "strings"

// namedValue finds the value given to a secret name that holds word: in JSON, YAML, source code,
// an environment, a header, a query or a command line.
func namedValue(word string) matcher {
	return func(found []span, text string, at int) []span {
		// Only a plural, or the start of "value" or "base", can carry a secret's name on.
		if next := byteAt(text, at+len(word)); isLetter(next) && !oneOf(next|0x20, "svb") || !hasPrefixFold(text[at:], word) {
			return found
		}
		end := skip(text[:min(len(text), at+len(word)+len("s_value_00"))], at+len(word), isNameByte)
		if !oneOf(byteAt(text, end), "\"'\\:= \t") {
			return found
		}
		start := at
		for start > 0 && at-start < longestName && isNameByte(text[start-1]) {
			start--
		}
		if byteAt(text, start-1) == '\\' && start < at {
			start += min(unitLength(text[start-1:])-1, at-start)
		}
		a := assignment{text: text, name: span{start: start, end: end}}
		if !a.findValue() || !a.isSecret() {
			return found
		}
		return a.appendValue(found)
	}
}

// assignment is a name in the text and the value that follows it.
type assignment struct {
	text string
	name span
	// value is where the value starts, with its quote if it has one.
	value int
	// spaced is set for "a = b" and "a: b", which may as well be source code or prose.
	spaced bool
}

func (a *assignment) isFlag() bool { return a.text[a.name.start] == '-' }

func (a *assignment) inQuery() bool {
	return oneOf(byteAt(a.text, a.name.start-1), "?&") || strings.HasSuffix(a.text[:a.name.start], `\u0026`)
}

func (a *assignment) isSecret() bool {
	name := strings.TrimLeft(a.text[a.name.start:a.name.end], "-")
	return IsSecretName(name) || a.inQuery() && isSecretParameter(name)
}

func (a *assignment) findValue() bool {
	text, quote := a.text, quoteAt(a.text, a.name.end)
	at := skip(text, a.name.end+len(quote), isBlank)
	switch c := byteAt(text, at); {
	case c == ':' && quote != "":
		a.value = skipSpace(text, at+1)
	case c == ':' || c == '=':
		a.value = skip(text, at+1, isBlank)
		a.spaced = a.value > at+1
		// Without a quote after the name, a quote here may be the one that closes the text around it.
		return !oneOf(byteAt(text, a.value), ":=>") && (c == '=' || a.spaced || quoteAt(text, a.value) != "") && !a.closesString()
	case c == ',' && quote != "":
		// ["--token", "x"] or {"name": "TOKEN", "value": "x"}
		if a.value = skipSpace(text, at+1); a.isFlag() {
			return strings.HasPrefix(text[a.value:], quote) && byteAt(text, a.value+len(quote)) != '-'
		}
		rest := text[min(len(text), a.value+len(quote)):]
		if !hasPrefixFold(rest, "value") || quoteAt(rest, len("value")) != quote {
			return false
		}
		at = a.value + len("value") + 2*len(quote)
		a.value = skipSpace(text, min(at+1, len(text)))
		return byteAt(text, at) == ':'
	default:
		a.value = at
		return quote == "" && at > a.name.end && c != '-' && strings.HasPrefix(text[a.name.start:], "--") && !a.closesString()
	}
	return true
}

// closesString reports whether the value starts with a quote that JSON punctuation follows.
func (a *assignment) closesString() bool {
	quote := quoteAt(a.text, a.value)
	return quote != "" && oneOf(byteAt(a.text, skipSpace(a.text, a.value+len(quote))), ",:}]\x00")
}

func (a *assignment) appendValue(found []span) []span {
	text, nameQuote := a.text, quoteAt(a.text, a.name.end)
	if quote := quoteAt(text, a.value); quote != "" {
		start := a.value + len(quote)
		return appendSecret(found, text, start, quotedEnd(text, start, quote))
	}
	switch c := byteAt(text, a.value); {
	case nameQuote == "":
		return appendSecret(found, text, a.value, a.bareEnd())
	case c == '{' || c == '[':
		return appendMembers(found, text, a.value, nameQuote)
	case isDigit(c):
		if end := skip(text, a.value, isDigit); end-a.value >= shortestSecret && !oneOf(byteAt(text, end), ".eE") {
			return append(found, span{a.value, end, strings.Clone(nameQuote)})
		}
	}
	return found
}

func quotedEnd(text string, start int, quote string) int {
	if strings.HasSuffix(quote, "'") {
		return runEnd(text, start, "'")
	}
	return stringEnd(text, start, len(quote)-1)
}

// bareEnd finds the end of an unquoted value. It is the value's start if that is no secret.
func (a *assignment) bareEnd() int {
	text, name := a.text, a.text[a.name.start:a.name.end]
	if oneOf(byteAt(text, a.value), "{[(<|") {
		return a.value
	}
	stops := " '&;,)<`"
	switch firstWord := text[a.value:skip(text, a.value, isLetter)]; {
	case a.inQuery():
	case endsWithAny(name, "authorization") && isScheme(firstWord),
		endsWithAny(name, "cookie") && byteAt(text, skip(text, a.value, isNameByte)) == '=':
		return runEnd(text, a.value, "'`")
	case a.startsLine() || a.isFlag():
		stops = " "
	}
	end := runEnd(text, a.value, stops)
	value := text[a.value:end]
	isWord := all(strings.TrimRight(value, ",;:?!"), func(c byte) bool { return isLetter(c) || c == '.' || c == '_' })
	fillsLine := a.startsLine() && (runEnd(text, end, "") == end) && !strings.ContainsAny(value, ",;")
	if a.spaced && (strings.ContainsAny(value, "([") || isWord && len(value) < 20 && !fillsLine) {
		return a.value
	}
	if isForm := !a.spaced && !isUpper(name[0]) && strings.Contains(strings.TrimRight(value, "="), "="); isForm {
		return min(end, runEnd(text, a.value, "&"))
	}
	return end
}

func isScheme(word string) bool {
	return word != "" && endsWithWord(word, []string{"bearer", "basic", "token", "digest", "apikey", "bot", "negotiate"})
}

// startsLine reports whether only indentation comes before the name on its line or in its string.
func (a *assignment) startsLine() bool {
	before := strings.TrimRight(a.text[:a.name.start], " \t")
	return before == "" || oneOf(before[len(before)-1], "\n\"") || strings.HasSuffix(before, `\n`) || strings.HasSuffix(before, "export")
}

func appendSecret(found []span, text string, start, end int) []span {
	value := text[start:end]
	if scheme, rest, ok := strings.Cut(value, " "); ok && isScheme(scheme) {
		start, value = start+len(scheme)+1, rest
	}
	if isPlaceholder(value) {
		return found
	}
	return append(found, span{start: start, end: end})
}

// appendMembers adds the strings in the object or array at text[at:], except for its keys and
// for what describes a parameter in a schema.
func appendMembers(found []span, text string, at int, quote string) []span {
	key := ""
	for depth := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '{' || c == '[':
			if depth++; depth > deepestSecret {
				return found
			}
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return found
			}
		case strings.HasPrefix(text[at:], quote):
			start := at + len(quote)
			end := quotedEnd(text, start, quote)
			if !strings.HasPrefix(text[end:], quote) && end < len(text) {
				return appendSecret(found, text, start, end)
			}
			at = min(end+len(quote), len(text)) - 1
			if byteAt(text, skipSpace(text, at+1)) == ':' {
				key = text[start:end]
			} else if key != "type" && key != "description" && key != "title" && key != "format" {
				found = appendSecret(found, text, start, end)
			}
		case c == '"' && len(quote) > 1:
			return found
		}
	}
	return found
}

// deepestSecret bounds the work on deeply nested input.
const deepestSecret = 16
