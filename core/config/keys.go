package config

import (
	"strings"
	"unicode"

	"mcpproxy/core/base/jsonc"
)

// fold makes the spellings of a key equal: working_dir, workingDir, Working-Dir.
// It is for our own keys only, never for the names of servers, variables or headers.
func fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

// member follows a path of our own keys, however they are spelled.
func member(node *jsonc.Node, path ...string) *jsonc.Node {
	for _, key := range path {
		parent, wanted := node, fold(key)
		node = nil
		for _, child := range parent.Children() {
			if fold(child.Key) == wanted {
				node = child
			}
		}
	}
	return node
}

// serverKeys maps the folded keys of a server's entry, and the clients' words for them, to our own.
var serverKeys = map[string]string{
	"name": "name", "protocol": "protocol", "type": "protocol", "transport": "protocol", "transporttype": "protocol",
	"command": "command", "args": "args", "env": "env", "workingdir": "working_dir", "cwd": "working_dir",
	"url": "url", "serverurl": "url", "httpurl": "url", "headers": "headers", "httpheaders": "headers", "oauth": "oauth",
	"enabled": "enabled", "disabled": "disabled", "quarantined": "quarantined",
	"enabledtools": "enabled_tools", "includetools": "enabled_tools",
	"disabledtools": "disabled_tools", "excludetools": "disabled_tools",
	"toolrisks": "tool_risks", "environment": "environment",
	"inittimeout": "init_timeout", "calltooltimeout": "call_tool_timeout",
	"isolation": "isolation", "sandboxenabled": "sandboxEnabled",
}

// ServerKey returns our spelling of a key of a server's entry, and whether we honour the key.
func ServerKey(key string) (string, bool) {
	if ours, known := serverKeys[fold(key)]; known {
		return ours, true
	}
	return key, false
}

// checkRepeats refuses an object that says one thing twice, since either may be meant.
func checkRepeats(object *jsonc.Node, identity func(key string) string) error {
	seen := make(map[string]*jsonc.Node, len(object.Children()))
	for _, child := range object.Children() {
		id := identity(child.Key)
		if first := seen[id]; first != nil && string(first.JSON()) != string(child.JSON()) && !IsRemark(child.Key) {
			return child.Errorf("%q repeats %q with another value; remove one of them", child.Key, first.Key)
		}
		seen[id] = child
	}
	return nil
}

// IsRemark recognises the keys that people use for comments where JSON has none.
func IsRemark(key string) bool {
	return strings.HasPrefix(key, "//") || strings.HasPrefix(key, "#") || strings.HasPrefix(key, "$") ||
		strings.HasPrefix(fold(key), "comment")
}

func ourKey(key string) string {
	key, _ = ServerKey(key)
	return key
}
