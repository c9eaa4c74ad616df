package redact

import "strings"

const longestHeader = 512

// appendColumn masks the cells below a secret's name in the header of a table: CSV, Markdown, or a database's output.
func (a *assignment) appendColumn(found []span) []span {
	text := a.text
	before, after := len(strings.TrimRight(text[:a.name.start], " ")), skip(text, a.name.end, isBlank)
	separator := byteAt(text, before-1)
	switch {
	case separator == '|' && (byteAt(text, after) == '|' || lineBreak(text, after) > 0):
	case separator == ',' && before == a.name.start && (byteAt(text, a.name.end) == ',' || lineBreak(text, a.name.end) > 0):
	default:
		return found
	}
	inHeader := func(c byte) bool { return isNameByte(c) || c == ' ' || c == separator }
	start, end := before, skip(text[:min(len(text), after+longestHeader)], after, inHeader)
	for start > 0 && before-start < longestHeader && inHeader(text[start-1]) {
		start--
	}
	header, escapes := text[start:end], lineBreak(text, end)-1
	isList := separator == ',' && (strings.Contains(header, ", ") || strings.HasSuffix(header, ","))
	if escapes < 0 || isList || start > 0 && !oneOf(text[start-1], "\n\\\"") || !IsSecretName(text[a.name.start:a.name.end]) {
		return found
	}
	column, columns := strings.Count(text[start:before], string(separator)), strings.Count(header, string(separator))
	ruled := separator == ','
	for at := end; lineBreak(text, at) == escapes+1; {
		line := at + escapes + 1
		at = lineEnd(text, line, escapes)
		switch row := text[line:at]; {
		case row == "" && text[line-1] != '\n' && text[line-1] != 'n': // Between \r and \n.
		case !ruled && strings.Contains(row, "--") && strings.Trim(row, "-+|: ") == "":
			ruled = true
		case !ruled || strings.Count(row, string(separator)) != columns:
			return found
		default:
			cell := cellOf(text[:at], line, separator, column)
			// A table that repeats its header is read anew from there. Words are a remark.
			if value := text[cell.start:cell.end]; IsSecretName(value) {
				return found
			} else if !strings.Contains(value, " ") && !isFilePath(value) && strings.ContainsFunc(value, isWordRune) {
				found = appendFound(found, text, cell.start, cell.end)
			}
		}
	}
	return found
}

func isWordRune(r rune) bool { return r < 0x80 && isAlphanumeric(byte(r)) }

// cellOf returns a cell of the row text[at:], without its padding.
func cellOf(text string, at int, separator byte, column int) span {
	for range column {
		at += strings.IndexByte(text[at:], separator) + 1
	}
	at = skip(text, at, isBlank)
	cell, _, _ := strings.Cut(text[at:], string(separator))
	return span{start: at, end: at + len(strings.TrimRight(cell, " "))}
}
