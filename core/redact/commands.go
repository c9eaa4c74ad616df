package redact

import "strings"

// tool says where a command line holds a password, when no name gives it away.
type tool struct {
	// names are the programs, or a word among the arguments of many. One that ends in * starts a family.
	names string
	// flags take the password, as the next word or joined to them.
	flags string
	// joined is for programs that ask for the password when the flag stands alone.
	joined bool
	// after is what parts a user's name from the password. With no flags, any operand may be such a pair.
	after string
	// operand is the place of a password among the words that are no flags, from 1. It is -1 for the last.
	operand int
	// verb, if set, must be the first word after the name.
	verb string
	// wraps is for a program whose first operand is another command.
	wraps bool
}

var tools = []tool{
	{names: "mysql* mariadb* 7z 7za 7zz rar unrar", flags: "-p", joined: true},
	{names: "sshpass", flags: "-p", wraps: true},
	{names: "login", flags: "-p"}, // docker, podman, helm, oc, az, cf and more
	{names: "mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat mongotop mongofiles", flags: "-p"},
	{names: "cqlsh cypher-shell beeline rabbitmqadmin twine hdbsql unlock-keychain create-keychain", flags: "-p"},
	{names: "add-generic-password add-internet-password", flags: "-w"},
	{names: "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldapcompare ldapmodrdn", flags: "-w"},
	{names: "ldappasswd", flags: "-w -s -a"},
	{names: "redis-cli redis-benchmark valkey-cli keydb-cli", flags: "-a --pass"},
	{names: "sqlcmd osql isql tsql bcp ipmitool mosquitto_pub mosquitto_sub zip unzip", flags: "-P"}, //nolint:misspell // The program is spelled so.
	{names: "secret", flags: "--body -b", verb: "set"},                                               // gh
	{names: "useradd usermod", flags: "-p"},
	{names: "ssh-keygen", flags: "-N -P"},
	{names: "plink pscp psftp putty", flags: "-pw"},
	{names: "snmpwalk snmpget snmpset snmpbulkwalk", flags: "-c -A -X"},
	{names: "keytool jarsigner", flags: "-storepass -keypass -srcstorepass -deststorepass -srckeypass -destkeypass"},
	{names: "openssl", flags: "-k -K"},
	{names: "openssl", flags: "-pass -passin -passout -password", after: "pass:"},
	{names: "xfreerdp wfreerdp", flags: "/p:", joined: true},
	{names: "curl", flags: "-u -U --user --proxy-user", after: ":"},
	{names: "http https", flags: "-a", after: ":"}, // HTTPie
	{names: "smbclient rpcclient smbget", flags: "-U --user", after: "%"},
	{names: "lftp", flags: "-u", after: ","},
	{names: "sqlplus sqlldr expdp impdp rman", after: "/"},
	{names: "add_user change_password", operand: 2}, // rabbitmqctl
	{names: "htpasswd", operand: -1},
	{names: "ConvertTo-SecureString", operand: 1},
}

// longestCommand bounds the work on text that names programs again and again.
const (
	longestCommand = 2048
	mostWords      = 48
)

func (s *scanner) onTools() {
	for _, t := range tools {
		for name := range strings.FieldsSeq(t.names) {
			stem, family := strings.CutSuffix(name, "*")
			again := " " + stem + " "
			// These are too short, or too common, to stop the scan by themselves.
			if len(stem) < 3 || strings.HasPrefix(stem, "http") {
				stem += " "
			}
			s.onWord(stem, func(found []span, text string, at int) []span {
				end := at + len(strings.TrimSuffix(stem, " "))
				if family {
					end = skip(text[:min(len(text), end+len("-binlog"))], end, func(c byte) bool { return isLetter(c) || c == '-' })
				}
				if hasPrefixFold(text[end:], ".exe") {
					end += len(".exe")
				}
				if !startsCommand(text, at) || !oneOf(byteAt(text, end), " \t\"'\\") {
					return found
				}
				// Where the name comes again, the rest is read from there.
				if next := strings.Index(text[end:min(len(text), end+longestCommand)], again); next >= 0 && t.flags != "" && !strings.ContainsAny(text[end:end+next], `"'`) {
					text = text[:end+next+len(again)]
				}
				var room [mostWords]span
				return t.appendPasswords(found, text, appendWords(room[:0], text, end))
			})
		}
	}
}

// startsCommand tells a program's name from a host or a folder that is called the same.
func startsCommand(text string, at int) bool {
	if before := byteAt(text, at-1); before == '/' {
		return endsWithAny(text[:at-1], "bin", ".") || strings.Contains(text[max(0, at-24):at], "client")
	} else if oneOf(before, "._-") {
		return false
	}
	return startsWord(text, at)
}

// appendWords splits the rest of a command, which is a shell's line or a list of strings, until words is full.
func appendWords(words []span, text string, at int) []span {
	text = text[:min(len(text), at+longestCommand)]
	if quote := quoteAt(text, at); quote != "" {
		return appendListed(words, text, at+len(quote), quote)
	}
	for len(words) < cap(words) {
		at = skip(text, at, isBlank)
		if length := continuation(text, at); length > 0 {
			at += length
			continue
		}
		word := span{start: at, end: runEnd(text, at, " '`|;&")}
		at = word.end
		if quote := quoteAt(text, strings.LastIndexFunc(text[:at], func(r rune) bool { return r != '\\' })+1); quote != "" {
			if (&assignment{text: text, value: at}).closesString() {
				return append(words, word)
			}
			// What is joined to an opening quote, as in -p'a b', counts as part of the word.
			start := at + len(quoteAt(text, at))
			if word.start == at {
				word.start = start
			}
			word.end = quotedEnd(text, start, quote)
			if at = word.end + len(quote); !strings.HasPrefix(text[word.end:], quote) {
				return append(words, word)
			}
		} else if word.start == at {
			break
		}
		words = append(words, word)
	}
	return words
}

// continuation returns the length of a backslash and the line break that it hides, at any depth in JSON strings.
func continuation(text string, at int) int {
	end := skip(text, at, isBackslash)
	if c := byteAt(text, end); end-at == 1 && c == '\n' || end-at >= 3 && (end-at)%3 == 0 && c == 'n' {
		return end + 1 - at
	}
	return 0
}

func appendListed(words []span, text string, at int, quote string) []span {
	for len(words) < cap(words) {
		at = skipSpace(text, at)
		if !oneOf(byteAt(text, at), ",:") {
			break
		}
		if at = skipSpace(text, at+1); byteAt(text, at) == '[' {
			at = skipSpace(text, at+1)
		}
		if quoteAt(text, at) != quote {
			break
		}
		word := span{start: at + len(quote)}
		word.end = quotedEnd(text, word.start, quote)
		if at = min(len(text), word.end+len(quote)); byteAt(text, skipSpace(text, at)) != ':' {
			words = append(words, word)
		} else if text[word.start:word.end] != "args" {
			break
		}
	}
	return words
}

func (t tool) appendPasswords(found []span, text string, words []span) []span {
	if t.verb != "" && (len(words) == 0 || text[words[0].start:words[0].end] != t.verb) {
		return found
	}
	operands := 0
	for i := 0; i < len(words); i++ {
		word := text[words[i].start:words[i].end]
		switch flag := t.flagOf(word); {
		case flag != "" && flag != word:
			start := words[i].start + len(flag)
			if len(flag) > 2 && text[start] == '=' {
				start++
			}
			found = t.appendPassword(found, text, min(start+len(quoteAt(text, start)), words[i].end), words[i].end)
		case flag != "" && !t.joined && i+1 < len(words) && byteAt(text, words[i+1].start) != '-':
			i++
			found = t.appendPassword(found, text, words[i].start, words[i].end)
		case strings.HasPrefix(word, "-"):
		case t.wraps:
			return found
		case t.flags == "":
			if operands++; t.after != "" || t.isPasswordOperand(text, words, i, operands) {
				found = t.appendPassword(found, text, words[i].start, words[i].end)
			}
			// A later operand with a slash is a file.
			if t.after != "" && word != "target" {
				return found
			}
		}
	}
	return found
}

func (t tool) isPasswordOperand(text string, words []span, i, place int) bool {
	flags := text[words[0].start:words[0].end]
	switch {
	case t.operand < 0: // Only in batch mode.
		return i == len(words)-1 && strings.HasPrefix(flags, "-") && strings.Contains(flags, "b")
	case t.operand == 1:
		return place == 1 && oneOf(byteAt(text, words[i].start-1), `"'`)
	}
	return place == t.operand && i == len(words)-1 && strings.Contains(text[max(0, words[0].start-longestName):words[0].start], "rabbitmq")
}

// flagOf returns the flag that word is, or starts with.
func (t tool) flagOf(word string) string {
	if len(word) < 2 || !oneOf(word[0], "-/") || !strings.Contains(t.flags, word[:2]) {
		return ""
	}
	for flag := range strings.FieldsSeq(t.flags) {
		if rest, ok := strings.CutPrefix(word, flag); ok && (rest == "" || len(flag) == 2 || t.joined || rest[0] == '=') {
			return flag
		}
	}
	return ""
}

func (t tool) appendPassword(found []span, text string, start, end int) []span {
	user, password, ok := strings.Cut(text[start:end], t.after)
	if t.after == "/" { // name/password@database
		password, _, _ = strings.Cut(password, "@")
		ok = ok && user != "" && all(user, func(c byte) bool { return isNameByte(c) || oneOf(c, "=#$") })
	}
	// Docker publishes a port with -p, also for a container that is named after a database.
	isPort := strings.Contains(password, ":") && strings.Trim(password, "0123456789.:") == ""
	// The flag -password is not -p with a value.
	if !ok || isPort || password == "assword" {
		return found
	}
	start += len(user) + len(t.after)
	return appendFound(found, text, start, start+len(password))
}

// matchNetCommand masks the password in Windows' "net user NAME X /add" and "net use DRIVE SHARE X /user:NAME".
func matchNetCommand(found []span, text string, at int) []span {
	if !startsWord(text, at) {
		return found
	}
	var room [8]span
	words := appendWords(room[:0], text, at+len("net"))
	var password span
	isUser, named, hasSwitch := hasPrefixFold(text[at:], "net user "), false, false
	for _, word := range words[min(1, len(words)):] {
		switch {
		case byteAt(text, word.start) == '/':
			hasSwitch = true
		case !named:
			named = isUser || byteAt(text, word.start) == '\\'
		case password.end == 0:
			password = word
		}
	}
	if !hasSwitch || text[password.start:password.end] == "*" {
		return found
	}
	return appendFound(found, text, password.start, password.end)
}

// matchSecretLiteral masks the value in kubectl's "create secret generic NAME --from-literal=KEY=X".
func matchSecretLiteral(found []span, text string, at int) []span {
	command := text[max(0, at-longestCommand):at]
	if !strings.HasPrefix(command[max(0, strings.LastIndex(command, "create ")):], "create secret ") {
		return found
	}
	var room [1]span
	for _, word := range appendWords(room[:0], text, min(len(text), at+len("--from-literal="))) {
		if name, _, ok := strings.Cut(text[word.start:word.end], "="); ok {
			start := word.start + len(name) + 1
			found = appendFound(found, text, min(start+len(quoteAt(text, start)), word.end), word.end)
		}
	}
	return found
}

// matchPiped masks what echo hands to a program that reads a password from its input.
func matchPiped(found []span, text string, at int) []span {
	if !startsWord(text, at) {
		return found
	}
	var room [3]span
	words := appendWords(room[:0], text, at+len("echo"))
	if len(words) == 0 {
		return found
	}
	last := words[len(words)-1]
	pipe := skip(text, last.end+len(quoteAt(text, last.end)), isBlank)
	if byteAt(text, pipe) != '|' {
		return found
	}
	switch reader := text[pipe:runEnd(text[:min(len(text), pipe+256)], pipe+1, "|;&")]; {
	case strings.Contains(reader, "chpasswd"):
		return tool{after: ":"}.appendPassword(found, text, last.start, last.end)
	case strings.Contains(reader, "sudo -S"), strings.Contains(reader, "--password-stdin"), strings.Contains(reader, "passwd --stdin"),
		strings.Contains(reader, "--with-token"), strings.Contains(reader, "--passphrase-fd 0"):
		return appendFound(found, text, last.start, last.end)
	}
	return found
}
