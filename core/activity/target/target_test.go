package target_test

import (
	"encoding/json"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"mcpproxy/core/activity/target"
	"mcpproxy/core/testkit"
)

func TestACallIsNamedByWhatItTouches(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the paths are those of Unix")
	}
	locate := func(path string) string { return filepath.Join("/server", path) }
	for arguments, want := range map[string]string{
		`{"content":"/etc/hosts","path":"/a//b/../c.txt"}`:                 "path /a/c.txt",
		`{"path":"config/database.yml"}`:                                   "path /server/config/database.yml",
		`{"destination":"/b","source":"/a"}`:                               "path /a",
		`{"paths":["/a","/b"]}`:                                            "path /a",
		`{"repo_path":"/repo","files":["src/a.go"]}`:                       "path /repo/src/a.go",
		`{"repo_path":"/repo","message":"Fix it"}`:                         "path /repo",
		`{"outputPath":"/out.pdf","fileAbsolutePath":"/My Files/in.xlsx"}`: "path /My Files/in.xlsx",
		`{"command":"view","path":"/a"}`:                                   "path /a",
		`{"path":"C:\\Users\\me\\a.txt"}`:                                  `path C:\Users\me\a.txt`,
		`{"uri":"file:///a/b%20c.txt"}`:                                    "path /a/b c.txt",
		`{"uri":"demo://resource/1"}`:                                      "url demo://resource/1",
		`{"format":"html","site":"https://example.com/a"}`:                 "url https://example.com/a",
		`{"cwd":"/repo","command":"go test ./..."}`:                        "command go test ./...",
		`{"cmd":"ls"}`: "command ls",
		`{"path":"/repo","filePattern":"*.go","pattern":"TODO"}`:           "query TODO",
		`{"searchType":"news","searchText":"zürich"}`:                      "query zürich",
		`{"sql":"select 1\nfrom t"}`:                                       "query select 1\nfrom t",
		`{"owner":"acme","repo":"site","path":"README.md"}`:                "name acme/site/README.md",
		`{"owner":"acme","repo":"site","issue_number":7,"body":"Thanks!"}`: "name acme/site#7",
		`{"name":"review","arguments":{"language":"go"}}`:                  "name review",
		`{"entities":[{"entityType":"person","name":"Pat"}]}`:              "name Pat",
		`{"ref":"e7","element":"Sign in button"}`:                          "name Sign in button",
		`{"folder":"Recipes","title":"Soup"}`:                              "name Soup",
		`{"destination_path":"b","slide":"intro"}`:                         "name intro",
		`{"file1Path":"/a","outputDir":"/b"}`:                              "path /a",
		`{"path":"/repo","paths":["a.go"]}`:                                "path /repo/a.go",
		`{"pageId":2,"uid":"1_5"}`:                                         "name 1_5",
		`{"files":["a.go"],"path":"/repo"}`:                                "path /repo/a.go",
		`{"cwd":"/repo","command":"make"}`:                                 "command make",
		`{"command":["bash","-lc","rm -rf x"]}`:                            `command bash -lc "rm -rf x"`,
		`{"args":["-l","/etc"],"command":"ls"}`:                            "command ls -l /etc",
		`{"destination":"old.yml","source":"config/database.yml"}`:         "path /server/config/database.yml",
		`{"source":"Oslo","destination":"Bergen"}`:                         "name Oslo",
		`{"uri":"file://host/share/a.txt"}`:                                "url file://host/share/a.txt",
		`{"owner":"acme","repo":"site","milestone_number":12}`:             "name acme/site",
		`{"lang":"en","champion":"Ahri"}`:                                  "name Ahri",
		`{"text":"what was typed","password":"x","limit":5}`:               " ",
		`{"api_key":"k","apiToken":"t"}`:                                   " ",
		`{"path":""}`:                                                      " ",
		`[1]`:                                                              " ",
	} {
		got := target.Of(json.RawMessage(arguments), locate)
		testkit.Equal(t, arguments, string(got.Kind)+" "+got.Text, want)
	}
}

func FuzzOf(f *testing.F) {
	f.Add(`{"query":"` + strings.Repeat("é", target.MaxLength) + `"}`)
	f.Add(`{"path":" ","a":[[[{"url":"file://"}]]],"owner":"o","repo":"r","id":1`)
	f.Add(`{"dir":"/","file":"~"}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		got := target.Of(json.RawMessage(arguments), nil)
		if len(got.Text) > 3*target.MaxLength+3 || !utf8.ValidString(got.Text) || (got.Text == "") != (got.Kind == "") {
			t.Errorf("%+v", got)
		}
	})
}
