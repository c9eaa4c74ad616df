package redact

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var marked = regexp.MustCompile(`«(.*?)»`)

func TestSecretsOverSeveralLines(t *testing.T) {
	const end = "-----END RSA PRIVATE KEY-----\n"
	for _, example := range []string{
		"starting\n" + keyArmour + strings.Repeat("«"+keyLine+"»\n", 100) + "«aB»\n" + end + "ready\n" + keyLine,
		keyArmour + "«Proc-Type: 4,ENCRYPTED»\n«DEK-Info: AES-128-CBC,0F»\n\n«" + keyLine + "»\n" + end + "ready",
		"12:00:01 INFO " + keyArmour + strings.Repeat("12:00:01 INFO «"+keyLine+"»\n", 30) + "12:00:01 INFO «aB==»\n12:00:01 INFO " + end + "ready",
		"db:\n  password: |\n" + strings.Repeat("    «a line»\n", 20) + "  host: db",
		"- name: DB_PASSWORD\n  value: «hunter2»\n- name: PORT\n  value: 80",
		"{\n  \"password\":\n    \"«pw»\",\n  \"user\": \"me\"\n}",
		"machine h\nlogin me\npassword «pw»\nEnter the password:\nready",
		"found " + keyArmour + "the server is ready\nlistening",
	} {
		lines := New().Lines()
		for line := range strings.SplitSeq(example, "\n") {
			if got, want := lines.Redact(marked.ReplaceAllString(line, "$1")), marked.ReplaceAllLiteralString(line, Mask); got != want {
				t.Errorf("in %.40q: got %q, want %q", example, got, want)
				break
			}
		}
	}
}

func TestTerseAndUnnamedArguments(t *testing.T) {
	for _, example := range []string{
		"-p«hunter2» -k «k3y-value» -t «t0ken-value» -u me:«pw12» --oauth2Bearer «abcd» --dsn me:«p@ss»@tcp(h)/d",
		"pkg «Zq9xK2mP7vL4nR8tW3yB» me:«pw12»@host/db",
		"-u me -p «swordfish»", "exec db redis-cli -a «swordfish»",
		"run -i -t mcp/fetch -p 8080:80 -u 1000:1000 -w /srv -t stdio -p 3.12 -p @scope/pkg -p tool@1.2.3 -port 80 npm:a@1 i:1@sha256:0f",
		"--project-ref Zq9xK2mP7vL4nR8tW3yB -k ${keyring:k} ./a1/b2/c3/d4/e5/f6/g7.js",
	} {
		args := strings.Fields(marked.ReplaceAllString(example, "$1"))
		if got, want := strings.Join(Args(args), " "), marked.ReplaceAllLiteralString(example, Mask); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		var want []string
		for _, match := range marked.FindAllStringSubmatch(example, -1) {
			want = append(want, match[1])
		}
		if got := ArgSecrets(args); !slices.Equal(got, want) {
			t.Errorf("the secrets of %s are %q", example, got)
		}
	}
	// It may be a password, a profile or a package to run.
	doubtful := []string{"-p", "staging"}
	if Args(doubtful)[1] != Mask || ArgSecrets(doubtful) != nil || EvidentArgs(doubtful)[1] != "staging" {
		t.Errorf("got %q, %q and %q", Args(doubtful), ArgSecrets(doubtful), EvidentArgs(doubtful))
	}
}
