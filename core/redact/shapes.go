package redact

import "strings"

// tokenShape is a credential that its issuer marks with a prefix.
type tokenShape struct {
	prefix string
	// least is the shortest length after the prefix.
	least int
	// extra is what the token may hold besides letters and digits.
	extra string
}

const bearerPrefix = "Bearer "

var tokenShapes = []tokenShape{
	{"mcpp_", 32, ""}, {"mcp_agt_", 32, ""}, // ours, and the original MCPProxy's
	{"ghp_", 20, ""}, {"gho_", 20, ""}, {"ghu_", 20, ""}, {"ghs_", 20, ""}, {"ghr_", 20, ""}, {"github_pat_", 20, "_"},
	{"glpat-", 20, "_-"}, {"glrt-", 20, "_-"}, {"dckr_pat_", 20, "_-"},
	{"sk-", 20, "_-"}, // OpenAI, Anthropic and others
	{"sk_live_", 16, ""}, {"sk_test_", 16, ""}, {"rk_live_", 16, ""}, {"whsec_", 24, "+/="},
	{"xoxb-", 10, "-"}, {"xoxp-", 10, "-"}, {"xoxa-", 10, "-"}, {"xoxr-", 10, "-"}, {"xoxs-", 10, "-"},
	{"xoxc-", 10, "-"}, {"xapp-", 10, "-"}, {"hooks.slack.com/services/", 20, "/"},
	{"AKIA", 16, ""}, {"ASIA", 16, ""},
	{"AIza", 35, "_-"}, {"ya29.", 20, "_-."}, {"GOCSPX-", 20, "_-"},
	{"npm_", 36, ""}, {"pypi-", 50, "_-"}, {"hf_", 30, ""}, {"gsk_", 40, ""}, {"xai-", 40, ""}, {"pplx-", 40, ""},
	{"ntn_", 40, ""}, {"lin_api_", 30, ""}, {"sbp_", 40, ""}, {"dop_v1_", 60, ""}, {"shpat_", 32, ""},
	{"glsa_", 32, "_"}, {"sntrys_", 40, "_+/="}, {"ATATT3", 40, "_-="}, {"hvs.", 24, "_-"}, {"SG.", 60, "_-."},
	{"figd_", 30, "_-"}, {"tvly-", 30, "-"}, {"r8_", 36, ""}, {"sb_secret_", 20, "_-"}, {"PMAK-", 50, "-"}, {"1//0", 40, "_-"},
	{"discord.com/api/webhooks/", 60, "/_-"}, {"api.telegram.org/bot", 40, ":_-"}, {"AGE-SECRET-KEY-", 50, ""},
	{"dapi", 32, "-"}, {"dp.pt.", 40, ""}, {"dp.st.", 40, "._-"}, {"pul-", 40, ""}, {"nfp_", 36, ""}, {"sq0atp-", 22, "_-"}, {"sq0csp-", 40, "_-"},
	// Hashes of passwords, which can be guessed at leisure.
	{"$5$", 44, "./$="}, {"$6$", 44, "./$="}, {"$y$", 44, "./$"}, {"$2a$", 56, "./$"}, {"$2b$", 56, "./$"}, {"$2y$", 56, "./$"},
	{"$apr1$", 24, "./$"}, {"$argon2", 44, "+/$=,"},
	{"eyJ", 30, "_-."}, // JSON Web Tokens
	{bearerPrefix, 16, "_-.~+/="},
}

func (s tokenShape) match(found []span, text string, at int) []span {
	if !s.startsAt(text, at) {
		return found
	}
	// An earlier start in the same run of characters has covered this one. Reading on again would take quadratic time.
	for back := at - 1; back >= 0 && s.holds(text[back]); back-- {
		if s.startsAt(text, back) {
			return found
		}
	}
	start := at + len(s.prefix)
	end := skip(text, start, s.holds)
	body := strings.TrimRight(text[start:end], ".")
	cut := end == len(text) && len(body) >= shortestCut
	if len(body) < s.least && !cut || !s.plausible(body, cut, byteAt(text, at-1)) {
		return found
	}
	if s.prefix == bearerPrefix {
		at = start
	}
	if s.prefix == "AKIA" || s.prefix == "ASIA" {
		found = appendPairedKey(found, text, end)
	}
	return append(found, span{start: at, end: start + len(body)})
}

func (s tokenShape) startsAt(text string, at int) bool {
	return strings.HasPrefix(text[at:], s.prefix) && startsWord(text, at)
}

func (s tokenShape) holds(c byte) bool { return isAlphanumeric(c) || oneOf(c, s.extra) }

// plausible tells a token from words, or from Base64 data, that happen to start like one.
func (s tokenShape) plausible(body string, cut bool, before byte) bool {
	switch s.prefix {
	case "eyJ":
		return strings.Count(body, ".") >= 2 || cut && strings.Contains(body, ".")
	case "AKIA", "ASIA":
		return len(body) <= s.least && all(body, func(c byte) bool { return isUpper(c) || isDigit(c) })
	case "dapi":
		return all(body, func(c byte) bool { return isHex(c) || c == '-' })
	case "AIza":
		return len(body) <= s.least+4 || !oneOf(before, "+/")
	case "sk-", bearerPrefix:
		isWords := all(body, func(c byte) bool { return !isDigit(c) && !isUpper(c) }) && strings.ContainsAny(body, "-_")
		return !isWords && (len(body) >= s.least || !all(body, isLetter))
	}
	return true
}

// matchUserInfo masks the password of a URL, or a user name long enough to be a token.
func matchUserInfo(found []span, text string, at int) []span {
	start := skip(text, at+1, func(c byte) bool { return c == '/' || c == '\\' })
	if text[at] != ':' || strings.Count(text[at:start], "/") != 2 {
		return found
	}
	authority := text[start:runEnd(text, start, " /?#<>")]
	end := strings.LastIndexByte(authority, '@')
	if end < 0 && goesOnAsPassword(authority) {
		// People do not escape the / ? or # in a password.
		longer := text[start:runEnd(text[:min(len(text), start+longestUserInfo)], start, " <>")]
		if end = strings.IndexByte(longer, '@'); end >= 0 {
			authority = longer
		}
	}
	user, password, hasPassword := strings.Cut(authority[:max(end, 0)], ":")
	if end < 0 && start+len(authority) == len(text) {
		// The input may have been cut before the @. What is not a port is then a password.
		user, password, _ = strings.Cut(authority, ":")
		if len(password) < shortestSecret || isDigit(password[0]) && skip(password, 0, isDigit) >= 2 || strings.HasPrefix(user, "[") {
			return found
		}
		end, hasPassword = len(authority), true
	}
	if looksRandom(user) {
		found = append(found, span{start: start, end: start + len(user)})
	}
	if hasPassword && password != "" && !isReference(password) {
		found = append(found, span{start: start + len(user) + 1, end: start + end})
	}
	return found
}

const longestUserInfo = 256

// goesOnAsPassword reports whether what looks like a host has a colon with no port after it.
func goesOnAsPassword(authority string) bool {
	user, port, ok := strings.Cut(strings.TrimRight(authority, `\`), ":")
	digits := skip(port, 0, isDigit)
	isPort := digits > 0 && digits <= len("65535") && !isAlphanumeric(byteAt(port, digits))
	isTemplate := strings.Contains(port, "{") || isBlankToFill(port) || endsWithAny(port, "port", "%d", "%s", "%v", "*")
	isDrive := len(user) == 1 && port == ""
	return ok && !isPort && !isTemplate && !isDrive && !strings.HasPrefix(user, "[")
}

// looksRandom reports whether a word is long and mixes letters with digits, as generated keys do.
func looksRandom(word string) bool {
	changes := 0
	for i := 1; i < len(word); i++ {
		if isDigit(word[i]) && isLetter(word[i-1]) || isLetter(word[i]) && isDigit(word[i-1]) {
			changes++
		}
	}
	return len(word) >= 20 && changes >= 3 && !isReference(word)
}
