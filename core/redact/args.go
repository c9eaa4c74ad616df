package redact

import (
	"slices"
	"strings"
)

// certainty is how sure it is that an argument is a secret.
type certainty int

const (
	// possible is a plain word after a flag such as -p. It is hidden where it stands, but not looked for in other text.
	possible certainty = iota
	// likely is by its looks alone.
	likely
	// evident is by its flag's name or its issuer's prefix.
	evident
)

// Args masks what may be a secret in a command's arguments.
func Args(args []string) []string { return maskArgs(args, possible) }

// EvidentArgs masks only what is plainly a secret, for one who must judge what a command runs.
func EvidentArgs(args []string) []string { return maskArgs(args, evident) }

func maskArgs(args []string, least certainty) []string {
	var masked []string
	for i, spans := range argSpans(args, least) {
		masked = append(masked, maskText(args[i], spans))
	}
	return masked
}

// ArgSecrets returns the values in a command and its arguments that must be masked wherever they turn up.
func ArgSecrets(command []string) []string {
	var secrets []string
	for i, spans := range argSpans(command, likely) {
		for _, secret := range cutOut(command[i], spans) {
			secrets = append(secrets, Secrets("secret", secret)...)
		}
	}
	return secrets
}

func argSpans(args []string, least certainty) [][]span {
	found := make([][]span, len(args))
	for i, arg := range args {
		flag, value := "", arg
		if strings.HasPrefix(arg, "-") {
			flag, value, _ = strings.Cut(arg, "=")
		} else if i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") {
			flag = args[i-1]
		}
		flag = strings.TrimLeft(flag, "-")
		found[i] = evidentSpans(arg, flag, value)
		if least < evident && len(found[i]) == 0 {
			if guess, sure := guessSpans(args, arg, flag, value); sure >= least {
				found[i] = guess
			}
		}
	}
	if least < evident {
		addToolPasswords(found, args)
	}
	for i := range found {
		found[i] = merge(found[i])
	}
	return found
}

func evidentSpans(arg, flag, value string) []span {
	found, offset := builtIn().scan(arg), len(arg)-len(value)
	switch {
	case isSecretParameter(flag) || endsWithAny(flag, "bearer") || flag == "pw":
		return appendSecret(found, arg, offset, len(arg))
	case flag == "H" || flag == "header":
		return append(found, pairSpans(value, ":", offset)...)
	case flag == "e" || flag == "env":
		return append(found, pairSpans(value, "=", offset)...)
	case strings.Contains(value, "://"):
		return append(found, urlSpans(arg)...)
	}
	return found
}

// terseFlags stand for a password, a key or a token in some programs, and for a port or a transport in others.
var terseFlags = []string{"p", "P", "k", "K", "t", "a", "s", "w"}

func guessSpans(args []string, arg, flag, value string) ([]span, certainty) {
	if len(arg) > 2 && arg[0] == '-' && oneOf(arg[1], "pP") && !strings.Contains(arg, "=") && !slices.Contains([]string{"-port", "-path", "-profile", "-project"}, arg) {
		flag, value = "p", arg[2:]
	}
	start := len(arg) - len(value)
	user, _, isPair := strings.Cut(value, ":")
	whole := appendFound(nil, arg, start, len(arg))
	hasUser := slices.ContainsFunc(args, func(arg string) bool { return arg == "-u" || arg == "-U" || strings.HasPrefix(arg, "--user") })
	switch {
	case isPair && (flag == "u" || flag == "user") && !all(user, isDigit) && !strings.HasPrefix(value, "$"):
		return appendFound(nil, arg, start+len(user)+1, len(arg)), likely
	case isPair && strings.LastIndexByte(value, '@') > len(user) && !strings.Contains(value, "@sha256:") && !slices.Contains([]string{"npm", "jsr", "github"}, user):
		return appendLogin(nil, arg, start, len(arg)), likely
	case isSetting(value) || endsWithWord(flag, plainSettings) || endsWithWord(flag, []string{"id", "ref", "rev", "commit", "tenant"}):
		return nil, possible
	case looksRandom(value) && all(value, func(c byte) bool { return isNameByte(c) || isBase64(c) || c == '.' }):
		return whole, likely
	case !slices.Contains(terseFlags, flag):
		if flag == "" && looksLikePassword(value) && value != strings.ToLower(value) && !strings.Contains(value, ".") {
			return whole, possible
		}
	case looksLikePassword(value) || hasUser && strings.EqualFold(flag, "p"):
		return whole, likely
	case oneOf(flag[0], "pPkKt") && len(value) >= shortestSecret:
		return whole, possible
	}
	return nil, possible
}

// isSetting reports whether an argument is a number, a path, a transport, or the name of a package or an image.
func isSetting(value string) bool {
	isPackage := value == strings.ToLower(value) && (strings.ContainsAny(value, "/:") || strings.Contains(value, "mcp") ||
		strings.HasPrefix(value, "python") || isVersion(value[strings.LastIndexByte(value, '@')+1:]) || strings.HasSuffix(value, "@latest"))
	return isPackage || isFilePath(value) || strings.Trim(value, "0123456789.:") == "" && (len(value) <= len("65535") || !all(value, isDigit)) ||
		slices.Contains([]string{"stdio", "sse", "http", "streamable", "streamable-http", "streamablehttp"}, strings.ToLower(value))
}

// addToolPasswords reads the arguments as a command of the programs that we know.
func addToolPasswords(found [][]span, args []string) {
	var list strings.Builder
	starts := make([]int, len(args))
	for i, arg := range args {
		list.WriteString(`,"`)
		starts[i] = list.Len()
		// Each byte keeps its place.
		list.WriteString(strings.NewReplacer(`"`, "_", `\`, "/").Replace(arg) + `"`)
	}
	for _, s := range toolsOnly().scan(list.String()) {
		i, exact := slices.BinarySearch(starts, s.start)
		if !exact {
			i--
		}
		// A whole command inside one argument has been read already, with its quotes.
		if i >= 0 && len(found[i]) == 0 && s.end <= starts[i]+len(args[i]) {
			found[i] = append(found[i], span{start: s.start - starts[i], end: s.end - starts[i]})
		}
	}
}
