package redact

import (
	"slices"
	"strings"
)

// keywords are the settings of fetch and of CI files, and the words that follow a flag's name in a manual.
var keywords = []string{"same-origin", "omit", "use-credentials", "inherit", "read", "write", "ok", "latest", "*", "flag", "option", "argument", "parameter"}

// isHarmless reports whether text[start:end] is plainly no secret, although its name is a secret's.
// A person may choose anything for a password, so less passes under such a name.
func (a *assignment) isHarmless(start, end int) bool {
	name, value := strings.TrimLeft(a.text[a.name.start:a.name.end], "-"), a.text[start:end]
	switch {
	case value == "" || len(value) > longestUserInfo:
		return false
	case slices.Contains(keywords, value), repeatsName(name, strings.TrimRight(value, "],;")), a.isVariable(start, end):
		return true
	case endsWithAny(name, "mnemonic") && len(value) < 16 && !strings.Contains(value, " "): // An instruction, or a menu's key.
		return true
	case isVersion(value):
		return !a.isPassword() || !isDigit(value[0])
	case name == "pwd" && value[0] == '/' && value == strings.ToLower(value) && all(value[1:], isLetter):
		return true
	case isFilePath(value):
		return !a.isPassword() || strings.EqualFold(name, "pwd") || strings.HasPrefix(value, "/run/secrets/")
	case a.spaced && strings.HasPrefix(value, "0x") && isConstant(value):
		return true
	case a.isPassword():
		// The text of a form: "Forgot your password?"
		return isUpper(value[0]) && strings.Contains(value, " ") && containsFold(value, "password") && !looksLikePassword(value)
	case isConstant(value):
		return len(value) < shortestSecret || a.spaced
	}
	isCoin := len(value) >= 2 && len(value) <= 6 && all(value, isUpper) || len(value) == 42 && strings.HasPrefix(value, "0x")
	before, isToken := cutWord(name, "token")
	return isCoin && isToken && name != strings.ToUpper(name) && !a.isFlag() &&
		(before == "" || endsWithWord(before, []string{"from", "to", "base", "quote", "buy", "sell", "input", "output", "src", "dst", "native"}))
}

// repeatsName is for jwt: "JWT", and for a manual's --api-key KEY.
func repeatsName(name, value string) bool {
	if all(value, isUpper) && slices.ContainsFunc(secretWords, func(word string) bool { return strings.EqualFold(word, value) }) {
		return true
	}
	isSeparator := func(c byte) bool { return c == '-' || c == '_' }
	i, j := 0, 0
	for ; i < len(name) && j < len(value) && name[i]|0x20 == value[j]|0x20; j = skip(value, j+1, isSeparator) {
		i = skip(name, i+1, isSeparator)
	}
	return i == len(name) && j == len(value)
}

// isVariable reports whether an unquoted value is a program's variable, as in f(password=passwd) or token = next_token.
func (a *assignment) isVariable(start, end int) bool {
	written := a.text[start:end]
	value := strings.TrimRight(written, ",;)")
	if start != a.value || a.inQuery() || !all(value, func(c byte) bool { return isLetter(c) || oneOf(c, "_.?") }) {
		return false
	}
	next, name := byteAt(a.text, start+len(value)), a.text[a.name.start:a.name.end]
	isArgument := (next == ')' || next == ',' && byteAt(a.text, start+len(value)+1) == ' ') && !isUpper(name[0])
	isStatement := a.spaced && (next == ';' || endsWithAny(name, "token") && strings.Contains(a.text[a.name.end:start], "="))
	return strings.Contains(value, "?.") || a.spaced && next == ';' && strings.Contains(value, ".") ||
		(isArgument || isStatement) && (IsSecretName(value) || endsWithAny(value, "token"))
}

// isVersion is for the dependencies of a package, such as "jsonwebtoken": "^9.0.2".
func isVersion(value string) bool {
	if strings.HasPrefix(value, "workspace:") || strings.HasPrefix(value, "catalog:") {
		return true
	}
	number := strings.TrimLeft(value, "^~<>=v ")
	for _, escaped := range []string{"u003e", "u003c"} {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(number, `\`), escaped); ok {
			number = strings.TrimLeft(rest, "= ")
		}
	}
	at, parts := 0, 0
	for ; ; at++ {
		end := skip(number, at, func(c byte) bool { return isDigit(c) || c == 'x' && parts > 0 })
		if end == at || end-at > 4 {
			return false
		}
		if at, parts = end, parts+1; byteAt(number, at) != '.' {
			break
		}
	}
	return (parts >= 3 || oneOf(value[0], "^~")) && oneOf(byteAt(number, at), "\x00- ") && !looksRandom(number)
}

// isFilePath must not take a key in Base64 that starts with a slash, so it wants few capitals inside the names.
func isFilePath(value string) bool {
	rest := strings.TrimLeft(value, "~.")
	isDrive := len(value) > 3 && isLetter(value[0]) && value[1] == ':' && oneOf(value[2], `\/`)
	if !isDrive && (!strings.HasPrefix(rest, "/") || rest == value && strings.Count(value, "/") < 2) || strings.ContainsAny(value, "+=") {
		return false
	}
	capitals := 0
	for i := 1; i < len(value); i++ {
		if isUpper(value[i]) && isAlphanumeric(value[i-1]) {
			capitals++
		}
	}
	return capitals <= 2 && !looksRandom(value)
}

// isConstant is for an HTTP status, a count, or a number in a header file.
func isConstant(value string) bool {
	value = strings.TrimRight(value, ",;:.")
	if digits, ok := strings.CutPrefix(value, "0x"); ok {
		return len(digits) <= 8 && all(digits, isHex)
	}
	return len(value) <= 4 && all(value, isDigit)
}

// isBlankToFill reports whether value stands in for a secret: a variable, a template's field, a manual's <your-key>, or stars.
func isBlankToFill(value string) bool {
	isName := func(name string) bool {
		return name != "" && all(name, func(c byte) bool { return isLetter(c) || oneOf(c, "_- ") })
	}
	switch {
	case value == "${{", value == "{{", len(value) == 2 && value[0] == '%' && oneOf(value[1], "sqrv"), strings.HasPrefix(value, "$(") && isLetter(byteAt(value, 2)),
		strings.HasPrefix(strings.TrimPrefix(value, "$"), "{{") && strings.HasSuffix(value, "}}"),
		len(value) >= 3 && (strings.Trim(value, "*.•…") == "" || strings.Trim(value, "xX") == ""):
		return true
	case strings.HasPrefix(value, "$"):
		name := strings.TrimPrefix(value[1:], "env:")
		return isName(name) && (name == strings.ToUpper(name) || IsSecretName(name))
	case len(value) > 2 && value[0] == '%' && value[len(value)-1] == '%':
		return isName(value[1 : len(value)-1])
	case hasPrefixFold(value, "your") && oneOf(byteAt(value, len("your")), "_- "):
		return isName(value)
	}
	open := angleAt(value, 0, '<')
	end := skip(value, open, func(c byte) bool { return c != '>' && c != '\\' })
	return open > 0 && isName(value[open:end]) && end < len(value) && end+angleAt(value, end, '>') == len(value)
}
