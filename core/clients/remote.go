package clients

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/core/base/jsonc"
	"mcpproxy/core/base/socket"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/config"
	"mcpproxy/core/redact"
)

// remote holds the flags with which `mcpproxy wrap` reaches a remote server.
type remote struct {
	url, urlVariable, bearerVariable string
	sse                              bool
	// headers are HEADER=VARIABLE.
	headers []string
}

func urlOf(entry *jsonc.Node) *jsonc.Node {
	return cmp.Or(entry.Get("httpUrl"), entry.Get("serverUrl"), entry.Get("url"))
}

func (src *source) headersKey() string {
	if src.Format == Codex {
		return "http_headers"
	}
	return "headers"
}

func (src *source) envKey() string {
	if src.Format == OpenCode {
		return "environment"
	}
	return "env"
}

func tableOf(object *jsonc.Node) map[string]string {
	table := map[string]string{}
	for _, member := range object.Children() {
		table[member.Key] = member.Text()
	}
	return table
}

var (
	errSignIn      = errors.New("it uses the client's own sign-in")
	errMaySignIn   = errors.New("it has no credential in its entry, so it may need the client's own sign-in")
	signInKey      = texts.Regexp(`(?i)^(o?auth.*|scopes|targetAudience|targetServiceAccount)$`)
	credentialName = texts.Regexp(`(?i)auth|key|token|cookie`)
	// plainURL has no part that could be a secret or a variable.
	plainURL = texts.Regexp(`^https?://[\w.:\[\]-]+(/([a-z._-]{0,15}|v\d+))*$`)
)

// checkRemote says why wrapping a remote server might lose something.
func (src *source) checkRemote(entry *jsonc.Node) error {
	address, kind := urlOf(entry).Text(), entry.Get("type").Text()
	if src.Format == ClaudeDesktop || src.Format == ClaudeCode && kind == "" {
		return errNoServer // The client does not read such an entry.
	}
	transport := config.Server{Protocol: kind, Launch: config.Launch{URL: address}}.Transport()
	if scheme, _, found := strings.Cut(address, "://"); found && !strings.HasPrefix(scheme, "http") && !strings.Contains(scheme, "{") ||
		transport != config.HTTP && transport != config.SSE {
		return obstacle{"MCPProxy does not speak its transport", "give it an HTTP address, and connect again"}
	}
	for _, member := range entry.Children() {
		if strings.HasSuffix(strings.ToLower(member.Key), "helper") {
			return obstacle{"the client runs a program for its headers", fmt.Sprintf("put the headers in its entry in place of %q, and connect again", member.Key)}
		}
		isOff := member.Text() == "false" || member.Get("enabled").Text() == "false" || member.Kind() == jsonc.Null
		if signInKey().MatchString(member.Key) && !isOff {
			return errSignIn
		}
	}
	if !isLoopback(address) && !src.hasCredential(entry) {
		return errMaySignIn
	}
	return nil
}

func isLoopback(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && socket.IsLoopback(parsed)
}

// hasCredential reports whether an entry leaves its client no reason to sign in.
func (src *source) hasCredential(entry *jsonc.Node) bool {
	return entry.Get("bearer_token_env_var").Text() != "" || entry.Get("oauth").Text() == "false" ||
		slices.ContainsFunc(slices.Concat(entry.Get(src.headersKey()).Children(), entry.Get("env_http_headers").Children()), func(header *jsonc.Node) bool {
			return header.Text() != "" && (redact.IsSecretName(header.Key) || credentialName().MatchString(header.Key))
		})
}

// wrapRemote turns a remote entry into a command. Its headers go to its variables, where the client expands
// them as it did before, and where other users cannot see them.
func (src *source) wrapRemote(entry *jsonc.Node, w wrapping) []change {
	env, passed := tableOf(entry.Get(src.envKey())), []string{}
	hold := func(name, value string) string {
		name = "MCPPROXY_" + strings.ToUpper(notInVariable().ReplaceAllString(name, "_"))
		for _, taken := env[name]; taken; _, taken = env[name] {
			name += "_"
		}
		env[name] = value
		return name
	}
	address := urlOf(entry)
	if w.url = address.Text(); !plainURL().MatchString(w.url) {
		w.url, w.urlVariable = "", hold("url", w.url)
	}
	// Without the flag both transports are tried, as the clients do.
	w.sse = address.Key != "httpUrl" && cmp.Or(entry.Get("type").Text(), entry.Get("transport").Text()) == string(config.SSE)
	for _, header := range entry.Get(src.headersKey()).Children() {
		w.headers = append(w.headers, header.Key+"="+hold("header_"+header.Key, header.Text()))
	}
	for _, header := range entry.Get("env_http_headers").Children() {
		w.headers, passed = append(w.headers, header.Key+"="+header.Text()), append(passed, header.Text())
	}
	if w.bearerVariable = entry.Get("bearer_token_env_var").Text(); w.bearerVariable != "" {
		passed = append(passed, w.bearerVariable)
	}
	if src.Format == Codex && !isLoopback(address.Text()) {
		passed = append(passed, networkVariables...)
	}
	words := w.head()
	changes := []change{set("command", words[0]), set("args", words[1:])}
	if src.Format == OpenCode {
		changes = []change{set("type", "local"), set("command", words), set("oauth", nil)}
	} else if entry.Get("type") != nil {
		changes = append(changes, set("type", "stdio"))
	}
	if len(env) > 0 {
		changes = append(changes, set(src.envKey(), env))
	}
	if len(passed) > 0 {
		changes = append(changes, set("env_vars", passed))
	}
	for _, key := range []string{"url", "httpUrl", "serverUrl", "transport", src.headersKey(), "env_http_headers", "bearer_token_env_var"} {
		if entry.Get(key) != nil {
			changes = append(changes, set(key, nil))
		}
	}
	return changes
}

// networkVariables say how to reach other machines. Codex follows them itself, but keeps them from a command.
var networkVariables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE"}

var notInVariable = texts.Regexp(`\W`)

// unwrapRemote is the reverse of wrapRemote.
func (src *source) unwrapRemote(entry *jsonc.Node, r remote) []change {
	if src.Format == ClaudeDesktop {
		return nil // It has no remote entries.
	}
	env := tableOf(entry.Get(src.envKey()))
	rest, headers, fromVariables := maps.Clone(env), map[string]string{}, map[string]string{}
	take := func(name string) string {
		delete(rest, name)
		if value, held := env[name]; held {
			return value
		}
		return referenceTo(src.Format, name)
	}
	if r.url == "" {
		r.url = take(r.urlVariable)
	}
	changes := src.remoteAddress(entry, r)
	for _, header := range r.headers {
		name, variable, _ := strings.Cut(header, "=")
		if _, held := env[variable]; !held && src.Format == Codex {
			fromVariables[name] = variable
		} else {
			headers[name] = take(variable)
		}
	}
	if _, held := env[r.bearerVariable]; r.bearerVariable != "" && !held && src.Format == Codex {
		changes = append(changes, set("bearer_token_env_var", r.bearerVariable))
	} else if r.bearerVariable != "" {
		headers["Authorization"] = "Bearer " + take(r.bearerVariable)
	}
	if src.Format == Codex { // It refuses these beside a URL.
		rest, changes = nil, append(changes, set("env_vars", nil), set("cwd", nil))
	}
	table := func(key string, members map[string]string) change {
		if len(members) == 0 {
			return set(key, nil)
		}
		return set(key, members)
	}
	return append(changes, table(src.headersKey(), headers), table("env_http_headers", fromVariables), table(src.envKey(), rest), set("args", nil), set("command", nil))
}

// remoteAddress sets a URL and its transport in the client's words.
func (src *source) remoteAddress(entry *jsonc.Node, r remote) []change {
	kind := string(config.HTTP)
	if r.sse {
		kind = string(config.SSE)
	}
	switch {
	case src.Format == OpenCode:
		return []change{set("type", "remote"), set("url", r.url)}
	case src.Format == Windsurf && entry.Get("type") == nil:
		return []change{set("serverUrl", r.url)}
	case entry.Get("type") != nil || src.Format == ClaudeCode:
		return []change{set("type", kind), set("url", r.url)}
	}
	return []change{set("url", r.url)}
}
