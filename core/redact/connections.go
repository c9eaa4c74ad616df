package redact

import "strings"

// matchDriverAddress masks the password before the @tcp( or @unix( of a Go driver's address.
func matchDriverAddress(found []span, text string, at int) []span {
	start := at
	for start > 0 && at-start < longestUserInfo && text[start-1] > ' ' && !oneOf(text[start-1], "\"'`") {
		start--
	}
	return appendLogin(found, text, start, at+1)
}

// matchNamedAddress masks the password in what is called a DSN, whatever follows its @.
func matchNamedAddress(found []span, text string, at int) []span {
	start := skip(text[:min(len(text), at+16)], at+len("dsn"), func(c byte) bool { return oneOf(c, "\"'\\:= ") })
	if start == at+len("dsn") {
		return found
	}
	return appendLogin(found, text, start, runEnd(text[:min(len(text), start+longestUserInfo)], start, " '`"))
}

// appendLogin adds the password of name:password@host. With a scheme before it, that is matchUserInfo's work.
func appendLogin(found []span, text string, start, end int) []span {
	login := text[start : start+max(0, strings.LastIndexByte(text[start:end], '@'))]
	if _, rest, ok := strings.Cut(login, "://"); ok {
		start, login = start+len(login)-len(rest), rest
	}
	user, password, ok := strings.Cut(login, ":")
	if !ok || strings.HasPrefix(password, `\`) || len(password) == 2 && password[0] == '%' {
		return found
	}
	return appendFound(found, text, start+len(user)+1, start+len(login))
}

func matchOracleAddress(found []span, text string, at int) []span {
	start := skip(text, at+len("jdbc:oracle:"), isAlphanumeric) + 1
	if start > len(text) {
		return found
	}
	return tool{after: "/"}.appendPassword(found, text, start, runEnd(text[:min(len(text), start+longestUserInfo)], start, " '`"))
}

// matchConnectCall masks the third argument of a function that takes an address, a user and a password.
func matchConnectCall(found []span, text string, at int) []span {
	call, _, _ := strings.Cut(text[at:min(len(text), at+2*longestUserInfo)], ")")
	_, rest, _ := strings.Cut(call, ",")
	if _, rest, ok := strings.Cut(rest, ","); ok {
		return appendLiteral(found, text, skipSpace(text, at+len(call)-len(rest)))
	}
	return found
}

// matchPgpass masks the last field of host:port:database:user:password. The colon before the port is at text[at].
func matchPgpass(found []span, text string, at int) []span {
	host := at
	for host > 0 && at-host < longestUserInfo && (isNameByte(text[host-1]) || oneOf(text[host-1], ".*")) {
		host--
	}
	if host == at || byteAt(text, host-1) == ':' && !isDigit(byteAt(text, host-2)) && !endsWithAny(text[:host-1], "pgpass") {
		return found
	}
	for field := range 3 {
		end := skip(text, at+1, func(c byte) bool { return isNameByte(c) || oneOf(c, ".*@") })
		// Addresses and times have numbers where the user's name would be.
		if end == at+1 || byteAt(text, end) != ':' || field == 2 && isDigit(text[at+1]) {
			return found
		}
		at = end
	}
	if end := runEnd(text[:min(len(text), at+longestUserInfo)], at+1, " '"); strings.Trim(text[at+1:end], "*:") != "" {
		return appendFound(found, text, at+1, end)
	}
	return found
}

// matchIdentifiedBy masks the password in SQL's CREATE USER and its like.
func matchIdentifiedBy(found []span, text string, at int) []span {
	statement := text[max(0, at-100):at]
	statement = statement[strings.LastIndexByte(statement, ';')+1:]
	if !containsFold(statement, "user ") && !containsFold(statement, "grant ") && !containsFold(statement, "role ") {
		return found
	}
	start := skipSpace(text, at+len("identified"))
	if hasPrefixFold(text[start:], "with ") {
		start = skipSpace(text, runEnd(text, start+len("with "), " "))
	}
	if !hasPrefixFold(text[start:], "by ") {
		return found
	}
	start = skipSpace(text, start+len("by "))
	if quote := quoteAt(text, start); quote != "" {
		return appendFound(found, text, start+len(quote), quotedEnd(text, start+len(quote), quote))
	}
	if !containsFold(statement, "create ") && !containsFold(statement, "alter ") && !containsFold(statement, "grant ") {
		return found
	}
	return appendFound(found, text, start, runEnd(text, start, " ;'"))
}

// matchGrantCode masks the code of an OAuth sign-in in a query or a form, and leaves a coupon's or a country's.
func matchGrantCode(found []span, text string, at int) []span {
	a := assignment{text: text, name: span{start: nameStart(text, at), end: at + len("code")}}
	name := text[a.name.start:a.name.end]
	if name != "code" && name != "device_code" && name != "auth_code" {
		return found
	}
	start := a.name.end + 1
	near := text[:min(len(text), start+longestCommand)]
	end := runEnd(near, start, " '&#<>`),")
	_, from := wordBefore(text, start)
	around := text[from:runEnd(near, end, " ")]
	isSignIn := (a.inQuery() || oneOf(byteAt(text, end), `&\`)) && (strings.Contains(around, "state=") || strings.Contains(around, "grant_type="))
	if isSignIn && end-start >= shortestInWord || end-start >= 20 && (a.inQuery() || looksRandom(text[start:end])) {
		return appendFound(found, text, start, end)
	}
	return found
}
