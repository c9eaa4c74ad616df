package clients

import (
	"fmt"
	"testing"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"mcpproxy/core/base/jsonc"
)

// tomlMeaning is all that the TOML library reads in a file, with its servers apart.
func tomlMeaning(doc []byte) (rest, servers map[string]any, err error) {
	err = toml.Unmarshal(doc, &rest)
	if servers, _ = rest[tomlServersKey].(map[string]any); servers == nil {
		servers = map[string]any{}
	}
	delete(rest, tomlServersKey)
	return rest, servers, err
}

// An edit of the server "a" is refused, or else does what was asked and changes nothing else in the file.
func FuzzTOMLEdits(f *testing.F) {
	for _, doc := range []string{
		"model = 'x' # m\n\n[mcp_servers.a]\ncommand = \"npx\" # c\nargs = [\n  \"-y\", # y\n  'pkg',\n]\n\n[mcp_servers.a.env]\nK = \"v\"\n\n[mcp_servers.b]\nurl = \"\"\"\n[mcp_servers.a]\"\"\"\n",
		"[mcp_servers]\r\na = { command = \"x\", args = [\"1\"], env = { K = \"v\" } }\r\nb.command = \"y\"",
		"mcp_servers.\"a\".command = 'x'\nmcp_servers.a.args = []\n[[other]]\nk = 1\n",
	} {
		for operation := range byte(5) {
			f.Add([]byte(doc), "new \"word\"\n", operation)
		}
	}
	f.Fuzz(func(t *testing.T, doc []byte, word string, operation byte) {
		rest, servers, err := tomlMeaning(doc)
		entry, _ := servers["a"].(map[string]any)
		if _, fault := tomlToJSON(doc); err != nil || fault != nil || !utf8.ValidString(word) {
			return
		}
		if _, runs := entry["command"].(string); !runs {
			return
		}
		edit := func(c change) ([]byte, error) {
			return tomlSyntax{}.edit(doc, nil, map[*jsonc.Node][]change{{Key: "a"}: {c}})
		}
		var edited []byte
		switch args, _ := entry["args"].([]any); operation % 5 {
		case 0:
			delete(servers, "a")
			edited, _, err = tomlSyntax{}.cut(doc, "a")
		case 1:
			servers["a"] = map[string]any{"url": word}
			text, _ := tomlSyntax{}.encode("a", servers["a"])
			edited, err = tomlSyntax{}.put(doc, "a", text)
		case 2:
			entry["cwd"] = word
			edited, err = edit(set("cwd", word))
		case 3:
			delete(entry, "env")
			edited, err = edit(set("env", nil))
		default:
			for _, arg := range args {
				if _, isText := arg.(string); !isText {
					return
				}
			}
			if len(args) == 0 {
				return
			}
			args[0] = word
			edited, err = edit(set("args", newHead{1, []string{word}}))
		}
		if err != nil {
			return
		}
		// Printed values compare equal even where they are not numbers.
		gotRest, gotServers, err := tomlMeaning(edited)
		if got, want := fmt.Sprintf("%q", []any{gotRest, gotServers}), fmt.Sprintf("%q", []any{rest, servers}); err != nil || got != want {
			t.Errorf("%q became %q: %v\ngot  %s\nwant %s", doc, edited, err, got, want)
		}
	})
}
