package redact

import "strings"

// matchPasswordField masks what is typed into a page's password field, or read from it.
func matchPasswordField(found []span, text string, at int) []span {
	const longestField = 512
	end := at + len("password")
	for _, word := range []string{" input", " text", " field", " box", "box", "-input", "-field", "_field", "field", "input"} {
		if hasPrefixFold(text[end:], word) {
			end += len(word)
		}
	}
	closed := skip(text[:min(len(text), end+24)], end, func(c byte) bool { return oneOf(c, "\"'\\]:* ") })
	if !strings.ContainsAny(text[end:closed], `"'`) {
		return found
	}
	from, near := max(0, at-longestField), text[:min(len(text), end+longestField)]
	before := strings.TrimRight(text[from:at], `"'\`)
	switch rest := near[closed:]; {
	case endsWithAny(before, " type="):
		return appendValueAttribute(found, near, from+max(0, strings.LastIndex(before, "input ")))
	case strings.Contains(before[max(0, len(before)-32):], "textbox ") && strings.HasPrefix(rest, "["): // Playwright's snapshot
		if state, _, ok := strings.Cut(near[closed:runEnd(near, closed, "")], "]: "); ok {
			start := closed + len(state) + len("]: ")
			return appendFound(found, text, start, runEnd(text, start, ""))
		}
	case strings.HasPrefix(rest, ").fill("), strings.HasPrefix(rest, ").type("), strings.HasPrefix(rest, ").send_keys("), strings.HasPrefix(rest, ").sendKeys("):
		return appendLiteral(found, text, closed+strings.IndexByte(rest, '(')+1)
	case strings.HasPrefix(rest, ",") && strings.Contains(before[max(0, len(before)-40):], "fill("):
		return appendLiteral(found, text, skipSpace(text, closed+1))
	}
	var typed, value span
	describedBy := ""
	for name, member := range membersAround(near, from, at) {
		switch {
		case member.start <= at && at < member.end:
			describedBy = name
		case name == "text":
			typed = member
		case name == "value":
			value = member
		}
	}
	switch describedBy {
	case "element", "selector", "locator", "target", "field":
		return appendFound(appendFound(found, text, typed.start, typed.end), text, value.start, value.end)
	case "name", "label", "type", "id", "placeholder":
		return appendFound(found, text, value.start, value.end)
	}
	return found
}

// appendValueAttribute adds the value of the HTML tag that goes on at text[at:].
func appendValueAttribute(found []span, text string, at int) []span {
	for ; at < len(text) && angleAt(text, at, '>') == 0; at++ {
		if hasPrefixFold(text[at:], " value=") {
			return appendLiteral(found, text, at+len(" value="))
		}
	}
	return found
}

// appendLiteral adds the quoted string at text[at:], if there is one.
func appendLiteral(found []span, text string, at int) []span {
	quote := quoteAt(text, at)
	if quote == "" || (&assignment{text: text, value: at}).closesString() {
		return found
	}
	return appendFound(found, text, at+len(quote), quotedEnd(text, at+len(quote), quote))
}
