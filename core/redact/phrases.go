package redact

import (
	"slices"
	"strings"
)

// The places where a secret follows its name with no = or : between them.

func (a *assignment) isPassword() bool {
	return endsWithAny(a.text[a.name.start:a.name.end], "password", "passwd", "passphrase", "passcode", "pass", "pwd", "psk", "pw")
}

// wordBefore returns the word that ends, but for blanks and line breaks, at text[:at], and where it starts.
func wordBefore(text string, at int) (string, int) {
	text = text[:at]
	from := max(0, at-2*longestName)
	end := at
	for end > from && (text[end-1] <= ' ' || oneOf(text[end-1], "nrt") && byteAt(text, end-2) == '\\') {
		end = len(strings.TrimRight(text[:end-1], `\`))
	}
	start := end
	for start > from && text[start-1] > ' ' && text[start-1] != '"' && (byteAt(text, start-2) != '\\' || !oneOf(text[start-1], "nrt")) {
		start--
	}
	return text[start:end], start
}

// followsSetter reports whether a command or a file's format gives the next word to the name.
func (a *assignment) followsSetter() bool {
	name := a.text[a.name.start:a.name.end]
	if slices.Contains([]string{"requirepass", "masterauth", "bindpw", "rootpw"}, name) {
		return a.startsLine() || endsWithAny(a.text[:a.name.start], "set ")
	}
	previous, at := wordBefore(a.text, a.name.start)
	if slices.Contains([]string{"ENV", "setx", "setenv", "-x", "-gx", "-Ux"}, previous) {
		return name == strings.ToUpper(name)
	}
	if previous == "proxy_set_header" { // nginx
		return byteAt(a.text, a.value+len(quoteAt(a.text, a.value))) != '$'
	}
	second, at := wordBefore(a.text, at)
	if previous == "set" || second == "set" && strings.HasSuffix(previous, ":") {
		third, _ := wordBefore(a.text, at)
		return strings.HasPrefix(second, "config") || strings.HasPrefix(third, "config")
	}
	if name != "password" || second != "login" && second != "machine" { // .netrc
		return false
	}
	host, at := wordBefore(a.text, at)
	kind, _ := wordBefore(a.text, at)
	return second == "machine" && strings.Contains(previous, ".") || host == "default" || kind == "machine"
}

// findInSentence reads "the password is x", where only x itself can show that it is one.
func (a *assignment) findInSentence() bool {
	text, at := a.text, a.value
	if strings.HasPrefix(text[at:], "for ") {
		if subject, _, ok := strings.Cut(text[at:runEnd(text[:min(len(text), at+longestName)], at, ",;")], " is "); ok {
			at += len(subject) + 1
		}
	}
	for _, link := range []string{"is: ", "is now ", "is ", "was ", "to "} {
		if strings.HasPrefix(text[at:], link) {
			at += len(link)
			break
		}
	}
	isPassword := endsWithAny(text[a.name.start:a.name.end], "password", "passphrase", "passcode")
	quote := quoteAt(text, at)
	if byteAt(text, at) == '`' {
		quote = "`"
	}
	start := at + len(quote)
	end := runEnd(text[:min(len(text), start+2*longestName)], start, " '`")
	word := text[start:end]
	if quote == "" {
		word = strings.TrimRight(word, ".,;:)")
	} else if !strings.HasPrefix(text[end:], quote) {
		return false
	}
	isStated := quote != "" && quote != "`" && len(word) >= shortestSecret && isAlphanumeric(word[0])
	if isPassword && (isStated || looksLikePassword(word)) || at > a.value && looksRandom(word) && all(word, isNameByte) {
		a.value, a.end = start, start+len(word)
	}
	return a.end > 0
}

// looksLikePassword reports whether a word mixes letters and digits as no term, date or file name does.
func looksLikePassword(word string) bool {
	isTerm := slices.ContainsFunc([]string{"sha", "md5", "base", "utf", "argon", "pbkdf", "aes", "rfc", "pkcs", "oauth", "scram", "http"},
		func(term string) bool {
			return hasPrefixFold(word, term) && len(word) <= len(term)+10 && !isLetter(byteAt(word, len(term)))
		})
	letters := 0
	for i := range len(word) {
		if isLetter(word[i]) {
			letters++
		}
	}
	return len(word) >= 6 && letters >= 3 && strings.ContainsAny(word, "0123456789") && !strings.ContainsAny(word, `/\([{<=`) && !isTerm
}

// setters end the names of functions that take a name and then its value.
var setters = []string{"define", "set", "put", "add", "append", "setdefault", "setenv", "putenv", "property", "header", "variable", "setitem"}

// findArgument reads define('PASSWORD', 'x'), whose comma is at text[at].
func (a *assignment) findArgument(at int, quote string) bool {
	before := a.text[:max(0, a.name.start-len(quote))]
	function, ok := strings.CutSuffix(strings.TrimRight(before, " "), "(")
	a.value = skipSpace(a.text, at+1)
	isGetter := containsFold(function[max(0, len(function)-len("getEnvironmentVariable")):], "get")
	return ok && endsWithAny(function, setters...) && !isGetter && quoteAt(a.text, a.value) != ""
}

// findDefault reads Terraform's variable "password" { default = "x" }, whose brace is at text[at].
func (a *assignment) findDefault(at int, quote string) bool {
	if !strings.HasSuffix(a.text[:a.name.start], "variable "+quote) {
		return false
	}
	block, _, _ := strings.Cut(a.text[at:min(len(a.text), at+longestElement)], "}")
	for name := range places(block, 0, "default") {
		if equals := skip(block, name+len("default"), isBlank); byteAt(block, equals) == '=' {
			a.value = skip(a.text, at+equals+1, isBlank)
			return quoteAt(a.text, a.value) != ""
		}
	}
	return false
}

// matchLoginCall masks the second string of login("me", "x").
func matchLoginCall(found []span, text string, at int) []span {
	a := assignment{text: text, name: span{start: at, end: at + len("login")}}
	if !a.findInCall(a.name.end) {
		return found
	}
	return appendLiteral(found, text, a.value)
}

// findInCall reads setPassword("x"), and the second string of auth=("me", "x"). The bracket is at text[at].
func (a *assignment) findInCall(at int) bool {
	text, name := a.text, a.text[a.name.start:a.name.end]
	a.value = at + 1
	quote := quoteAt(text, a.value)
	if quote == "" || a.closesString() {
		return false
	}
	if !endsWithAny(name, "auth", "credential", "credentials", "login") {
		return hasPrefixFold(name, "set") || hasPrefixFold(name, "with") || byteAt(text, a.name.start-1) == '.' && (name == "password" || name == "apiKey")
	}
	near := text[:min(len(text), a.value+2*longestName)]
	comma := quotedEnd(near, min(len(near), a.value+len(quote)), quote) + len(quote)
	if byteAt(text, comma) != ',' {
		return false
	}
	a.value = skipSpace(text, comma+1)
	return quoteAt(text, a.value) != ""
}
