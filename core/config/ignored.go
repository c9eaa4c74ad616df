package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/core/base/jsonc"
)

// sections are the top-level keys that are honoured beside the scalar settings.
var sections = []string{serversKey, "data_dir", "profiles", "environment", "docker_isolation"}

// Ignored lists the keys in the file that have no effect, such as the original's "registries" or a
// misspelled setting. A server's key is listed once, as "mcpServers.key".
func (c *Config) Ignored() (keys []string) {
	for _, child := range c.root.Children() {
		isSection := slices.ContainsFunc(sections, func(key string) bool { return fold(key) == fold(child.Key) })
		if !isSection && !isSetting(child.Key) && !IsRemark(child.Key) {
			keys = append(keys, child.Key)
		}
	}
	for _, s := range c.Servers {
		for _, child := range s.entry.Children() {
			if _, known := ServerKey(child.Key); !known && !IsRemark(child.Key) {
				keys = append(keys, serversKey+"."+child.Key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// isSetting reports whether a top-level key is a scalar setting or the block around one.
func isSetting(key string) bool {
	return slices.ContainsFunc(new(Settings).table(), func(s setting) bool {
		top, _, _ := strings.Cut(s.key, ".")
		return fold(top) == fold(key)
	})
}

// protections are the original's settings that restrict something, with a pattern for the values that do.
var protections = []struct{ key, pattern, consequence string }{
	{"tls.enabled", "true", "MCPProxy serves plain HTTP; keep it on loopback or put a TLS proxy in front"},
	{"enable_socket", "false", "the local socket, which only you can open, is always there"},
	{"output_validation.mode", "strict", "results are not checked against output schemas"},
	{"output_sanitisation.response_action", "redact|block", "results reach the client unchanged"},
	{"output_sanitisation.strip_control_chars", "true", "results reach the client unchanged"},
	{"max_concurrent_requests", "[1-9].*", "limit calls with a budget in the policy"},
	{"server_concurrency_defaults.max_concurrent_requests", "[1-9].*", "limit calls with a budget in the policy"},
}

func warnings(root *jsonc.Node) (list []string) {
	for _, p := range protections {
		value := member(root, strings.Split(p.key, ".")...).Text()
		if value != "" && regexp.MustCompile("^("+p.pattern+")$").MatchString(value) {
			list = append(list, fmt.Sprintf("%s has no effect: %s", p.key, p.consequence))
		}
	}
	for _, entry := range member(root, serversKey).Children() {
		if member(entry, "envFile") != nil {
			list = append(list, fmt.Sprintf(`envFile has no effect on %q: put its variables under "env"`, entryName(entry)))
		}
	}
	for _, key := range []string{"servers", "context_servers"} {
		if len(member(root, key).Children()) > 0 {
			list = append(list, fmt.Sprintf("the servers under %q are not used; rename that key to %q", key, serversKey))
		}
	}
	return list
}
