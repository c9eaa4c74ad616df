package redact

import (
	"slices"
	"strings"
)

const longestName = 64

// secretWords are the words that a secret's name ends with.
var secretWords = []string{
	"token", "secret", "password", "passwd", "passphrase", "passcode", "pass", "pwd", "key",
	"credential", "authorization", "auth", "cookie", "jwt", "pat", "sig", "signature",
	"psk", "bindpw", "rootpw", "salt", "code_verifier", "dockerconfigjson", "mnemonic", "phrase",
}

// fillers may follow the word that makes a name secret.
var fillers = []string{"prod", "production", "staging", "value", "base", "string", "data", "hash", "confirmation"}

var (
	// publicTokens come before "token" in the names of cursors and of words of a language model.
	publicTokens = []string{
		"page", "paging", "pagination", "next", "prev", "previous", "continuation", "continue", "cursor", "progress",
		"sync", "resume", "delta", "start", "starting", "end", "stop", "max", "per", "first", "last", "eos", "bos",
		"pad", "unk", "cancellation", "idempotency", "unexpected", "design",
	}
	// secretKeys come before "key" in the names of keys that open something.
	secretKeys = []string{
		"api", "secret", "private", "access", "signing", "encryption", "master", "license", "licence", "client", "auth",
		"session", "subscription", "account", "app", "application", "service", "admin", "role", "ssh", "shared", "deploy",
		"tls", "ssl",
	}
	// publicPasses come before "pass" in the results of tests and the stages of programs.
	publicPasses = []string{"test", "tests", "all", "first", "second", "last", "single", "multi", "render", "to", "must", "should", "boarding"}
	// publicKeys come before "KEY" in environment variables that hold no secret.
	publicKeys = []string{"public", "primary", "foreign", "sort", "partition", "project", "issue", "space", "cache", "meta", "header"}
)

// IsSecretName reports whether a key, variable, header or flag of this name holds a secret.
// The last word decides: access_token does; max_tokens, token_file and next_page_token do not.
func IsSecretName(name string) bool {
	name = strings.TrimRight(name, "0123456789_-")
	for _, filler := range fillers {
		name, _ = cutWord(name, filler)
	}
	plural := false
	if !endsWithAny(name, "ss") {
		name, plural = cutWord(name, "s")
	}
	for _, word := range secretWords {
		before, ok := cutWord(name, word)
		if !ok {
			continue
		}
		switch word {
		case "token":
			return (!plural || endsWithAny(before, "access", "api", "auth", "refresh")) && !endsWithWord(before, publicTokens)
		case "key":
			isVariable := before != "" && !plural && strings.HasSuffix(name, "_KEY")
			return endsWithAny(before, secretKeys...) || isVariable && !endsWithAny(before, publicKeys...)
		case "pwd":
			return name != "PWD" && name != "OLDPWD"
		case "phrase":
			return endsWithAny(before, "seed", "recovery", "secret", "mnemonic", "pass")
		case "pass", "pat":
			if word == "pass" && !plural && endsWithAny(before, "db", "root", "admin", "user", "smtp", "ftp", "sql", "mail") {
				return true
			}
			return name == "requirepass" || !plural && before != "" && endsWithWord(name, []string{word}) && !endsWithWord(before, publicPasses)
		case "auth":
			return (endsWithWord(name, []string{word}) || name == "masterauth") && !endsWithWord(before, []string{"no", "require", "mcp"})
		case "salt":
			return strings.HasSuffix(name, "_SALT")
		case "sig", "signature":
			return endsWithAny(before, "amz", "goog")
		}
		return true
	}
	return false
}

// isSecretParameter is IsSecretName for a URL's query and for flags, where names are terser.
func isSecretParameter(name string) bool {
	return IsSecretName(name) || slices.ContainsFunc([]string{"key", "sig", "signature", "pass", "pat"},
		func(terse string) bool { return strings.EqualFold(name, terse) })
}

// cutWord removes a lower-case word from the end of a name of any case, and the separators before it.
func cutWord(name, word string) (string, bool) {
	at := len(name) - len(word)
	if at < 0 || name[at]|0x20 != word[0] || !strings.EqualFold(name[at:], word) {
		return name, false
	}
	return strings.TrimRight(name[:at], "_-. "), true
}

func endsWithAny(name string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { _, ok := cutWord(name, suffix); return ok })
}

// endsWithWord is endsWithAny for whole words of snake_case, kebab-case and camelCase.
func endsWithWord(name string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		at := len(name) - len(word)
		return endsWithAny(name, word) && (!isLetter(byteAt(name, at-1)) || isUpper(name[at]) && !isUpper(name[at-1]))
	})
}

// isReference reports whether value only points to a secret, or is a mask already.
func isReference(value string) bool {
	return strings.HasPrefix(value, "${") && strings.IndexByte(value, '}') == len(value)-1 || value == Mask
}

var placeholders = []string{
	"", "true", "false", "null", "none", "nil", "undefined", "yes", "no", "on", "off", "auto", "default", "enabled", "disabled",
	"required", "optional", "string", "str", "include", "oauth", "oauth2", "basic", "bearer", "token", "secret", "password",
}

// isPlaceholder reports whether value says nothing secret, even under a secret's name.
func isPlaceholder(value string) bool {
	return isReference(value) || slices.ContainsFunc(placeholders, func(word string) bool { return strings.EqualFold(value, word) })
}
