package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"mcpproxy/core/activity"
	"mcpproxy/core/jsonc"
)

// Transport is the way to reach a server.
type Transport string

// The transports.
const (
	Stdio Transport = "stdio"
	HTTP  Transport = "http"
	SSE   Transport = "sse"
)

// Server is one entry of mcpServers. Its values may hold references until Expand has resolved them.
// Its maps and slices are shared and never changed.
type Server struct {
	Name string
	// Protocol is as written, in lower case, and may be empty. Transport says what it comes to.
	Protocol   string
	Command    string
	Args       []string
	Env        map[string]string
	WorkingDir string
	URL        string
	Headers    map[string]string
	OAuth      *OAuth

	Enabled, Quarantined        bool
	EnabledTools, DisabledTools []string
	// ToolRisks overrules the annotations of the tools that it names.
	ToolRisks map[string]activity.Operation
	// Environment is a label, such as "production", for policy and the journal.
	Environment string
	// The timeouts are the server's own, or else the settings'.
	InitTimeout, CallTimeout time.Duration

	// Problem says why the server must stay stopped although it is enabled. It is usually empty.
	Problem string

	// sharedEnv is what the top-level environment block gives to every command.
	sharedEnv map[string]string
	// resolved holds the secrets that Expand put in place of references.
	resolved []string
	entry    *jsonc.Node
}

// OAuth is what a person knows in advance about signing in to a server.
type OAuth struct {
	ClientID, ClientSecret, RedirectURI string
	Scopes                              []string
	ExtraParams                         map[string]string
}

// Transport returns the way to reach the server. Without a protocol, a command comes before a URL.
func (s Server) Transport() Transport {
	switch fold(s.Protocol) {
	case "stdio", "local":
		return Stdio
	case "http", "streamablehttp", "streamable":
		return HTTP
	case "sse":
		return SSE
	case "", "auto", "remote":
		address, _, _ := strings.Cut(s.URL, "?")
		switch {
		case s.Command != "" || s.URL == "":
			return Stdio
		case strings.HasSuffix(strings.TrimRight(address, "/"), "/sse"):
			return SSE
		}
		return HTTP
	}
	return Transport(s.Protocol)
}

// AllowsTool reports whether enabled_tools and disabled_tools let a tool be used.
func (s Server) AllowsTool(name string) bool {
	return (len(s.EnabledTools) == 0 || slices.Contains(s.EnabledTools, name)) && !slices.Contains(s.DisabledTools, name)
}

// SameConnection reports whether a connection made for s also serves other.
// Timeouts, tool lists, risks and labels can change while it stays up.
func (s Server) SameConnection(other Server) bool {
	return s.Transport() == other.Transport() && s.Problem == other.Problem &&
		s.Command == other.Command && slices.Equal(s.Args, other.Args) && s.WorkingDir == other.WorkingDir &&
		maps.Equal(s.Env, other.Env) && maps.Equal(s.sharedEnv, other.sharedEnv) &&
		s.URL == other.URL && maps.Equal(s.Headers, other.Headers) && reflect.DeepEqual(s.OAuth, other.OAuth)
}

// maxNameLength leaves room for a suffix in the name of a log file.
const maxNameLength = 128

// CheckName says what is wrong with a name for a server.
func CheckName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("a server needs a name")
	case strings.Contains(name, ":"):
		return fmt.Errorf("the server name %q has a colon, which separates a server from its tool; use a hyphen", name)
	case name == "." || name == ".." || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return fmt.Errorf("%q cannot be a server's name; use letters, digits and hyphens", name)
	case len(name) > maxNameLength:
		return fmt.Errorf("a server's name can be at most %d bytes long", maxNameLength)
	}
	return nil
}

// checkAddress says why a server cannot be reached. It never quotes a URL, which may hold a secret.
func (s Server) checkAddress() error {
	switch s.Transport() {
	case Stdio:
		if s.Command == "" && s.URL != "" {
			return errors.New(`the protocol is stdio but there is no "command"; to use the URL, set "protocol" to "http"`)
		} else if s.Command == "" {
			return errors.New(`a server needs a "command" or a "url"`)
		}
	case HTTP, SSE:
		address, err := url.Parse(s.URL)
		if !strings.Contains(s.URL, "${") && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https") {
			return errors.New(`"url" must be an address that starts with http:// or https://`)
		}
	default:
		return fmt.Errorf("the protocol %q is not supported; use stdio, http or sse", s.Protocol)
	}
	return nil
}

// entryValues returns the members of a server's entry by our spelling of their keys.
func entryValues(entry *jsonc.Node) map[string]*jsonc.Node {
	values := make(map[string]*jsonc.Node, len(entry.Children()))
	for _, child := range entry.Children() {
		values[ourKey(child.Key)] = child
	}
	return values
}

// entryName is the key of an entry in the map form, and its "name" in the array form.
func entryName(entry *jsonc.Node) string {
	if entry.Key != "" {
		return strings.TrimSpace(entry.Key)
	}
	return strings.TrimSpace(member(entry, "name").Text())
}

// server reads an entry. The timeouts of base apply where it has none.
func (r *reader) server(entry *jsonc.Node, base Server) Server {
	if entry.Kind() != jsonc.Object {
		r.check(entry.Errorf("a server must be %s, not %s", jsonc.Object, entry.Kind()))
		return Server{}
	}
	r.check(checkRepeats(entry, ourKey))
	v := entryValues(entry)
	s := Server{
		Name: entryName(entry), Protocol: strings.ToLower(r.word(v["protocol"])),
		Command: r.word(v["command"]), Args: r.list(v["args"], r.text), Env: r.table(v["env"]), WorkingDir: r.word(v["working_dir"]),
		URL: r.word(v["url"]), Headers: r.table(v["headers"]), OAuth: r.oauth(v["oauth"]),
		Enabled: r.truth(v["enabled"], true) && !r.truth(v["disabled"], false), Quarantined: r.truth(v["quarantined"], false),
		EnabledTools: r.list(v["enabled_tools"], r.word), DisabledTools: r.list(v["disabled_tools"], r.word),
		ToolRisks: r.risks(v["tool_risks"]), Environment: r.word(v["environment"]),
		InitTimeout: r.duration(v["init_timeout"], base.InitTimeout), CallTimeout: r.duration(v["call_tool_timeout"], base.CallTimeout),
		entry: entry,
	}
	if err := CheckName(s.Name); err != nil {
		r.check(entry.Errorf("%v", err))
	}
	if s.Transport() == Stdio {
		s.sharedEnv = base.sharedEnv
	}
	if err := s.checkAddress(); err != nil {
		s.Problem = err.Error()
	}
	return s
}

func (r *reader) oauth(node *jsonc.Node) *OAuth {
	if r.children(node, jsonc.Object) == nil {
		return nil
	}
	return &OAuth{
		ClientID: r.word(member(node, "client_id")), ClientSecret: r.word(member(node, "client_secret")),
		RedirectURI: r.word(member(node, "redirect_uri")), Scopes: r.list(member(node, "scopes"), r.word),
		ExtraParams: r.table(member(node, "extra_params")),
	}
}

func (r *reader) risks(node *jsonc.Node) map[string]activity.Operation {
	risks := map[string]activity.Operation{}
	r.check(checkRepeats(node, strings.TrimSpace))
	for _, tool := range r.children(node, jsonc.Object) {
		var risk activity.Operation
		if err := choice(&risk, activity.Operations...).set(tool.Text()); err != nil {
			r.check(tool.Errorf("the risk of %q %v", tool.Key, err))
		}
		risks[strings.TrimSpace(tool.Key)] = risk
	}
	return risks
}

// isolationProblem keeps a server stopped that its owner believes to be confined.
func (r *reader) isolationProblem(s Server, everyCommand bool) string {
	const advice = ", and MCPProxy cannot isolate servers; run the command in a container yourself, or "
	switch {
	case r.isolates(member(s.entry, "isolation"), false):
		return `"isolation" is enabled` + advice + `set "isolation": {"enabled": false} to run it unconfined`
	case r.truth(member(s.entry, "sandboxEnabled"), false):
		return `"sandboxEnabled" is set` + advice + `remove that key to run it unconfined`
	case s.Transport() == Stdio && r.isolates(member(s.entry, "isolation"), everyCommand):
		return `"docker_isolation" is enabled` + advice + `give this server "isolation": {"enabled": false} to run it unconfined`
	}
	return ""
}

func (r *reader) isolates(block *jsonc.Node, absent bool) bool {
	if block.Kind() != jsonc.Object {
		return r.truth(block, absent)
	}
	if mode := fold(r.word(member(block, "mode"))); mode != "" {
		return mode != "none"
	}
	return r.truth(member(block, "enabled"), absent)
}
