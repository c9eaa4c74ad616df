package clients

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpproxy/core/api"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/jsonc"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
)

const ourEntry = "mcpproxy"

// The paths of the core's endpoints.
const (
	mainEndpoint  = "/mcp"
	profilePrefix = "/mcp/p/"
	serverPrefix  = "/mcp/s/"
)

type address struct {
	configPath string
	dir        datadir.Dir
	listen     string
	running    bool
}

func locate(ctx context.Context, core *api.Client) (address, error) {
	status, err := core.Status(ctx)
	if err != nil {
		return address{}, err
	}
	a := address{status.ConfigPath, datadir.Dir(status.DataDir), status.ListenAddress, status.Running}
	if !a.running {
		ours, err := config.LoadOrDefaults(a.configPath)
		if err != nil {
			return a, err
		}
		a.listen = ours.Listen
	}
	return a, nil
}

// A clientEntry has the keys of every client's format. TOML is Codex's.
type clientEntry struct {
	Type      string            `json:"type,omitempty" toml:"-"`
	Command   string            `json:"command,omitempty" toml:"command,omitempty"`
	Args      []string          `json:"args,omitempty" toml:"args,omitempty"`
	Env       map[string]string `json:"env,omitempty" toml:"env,inline,omitempty"`
	URL       string            `json:"url,omitempty" toml:"url,omitempty"`
	ServerURL string            `json:"serverUrl,omitempty" toml:"-"`
	Headers   map[string]string `json:"headers,omitempty" toml:"http_headers,inline,omitempty"`
}

// entry returns what a client needs in its file to reach an endpoint of the core.
func (a address) entry(id ID, token, endpoint string, stdio bool) (*clientEntry, error) {
	// Claude Desktop has no HTTP entries, and is reported to erase every server when it meets one.
	if stdio || id == ClaudeDesktop {
		return a.bridgeEntry(id, token, endpoint)
	}
	host, port, err := net.SplitHostPort(a.listen)
	if err != nil || port == "0" {
		return nil, errors.New(`"listen" has no fixed port to give to the client; set one, or connect with --stdio`)
	}
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	url, headers := "http://"+net.JoinHostPort(host, port)+endpoint, map[string]string{"Authorization": "Bearer " + token}
	switch id {
	case Cursor, Zed, Codex:
		return &clientEntry{URL: url, Headers: headers}, nil
	case Windsurf:
		return &clientEntry{ServerURL: url, Headers: headers}, nil
	}
	return &clientEntry{Type: "http", URL: url, Headers: headers}, nil
}

// bridgeEntry names everything in full, because a client starts it with another PATH, folder and environment.
func (a address) bridgeEntry(id ID, token, endpoint string) (*clientEntry, error) {
	program, err := Program()
	if err != nil {
		return nil, err
	}
	args := []string{"stdio", "--client", string(id)}
	if strings.HasPrefix(endpoint, profilePrefix) {
		return nil, fmt.Errorf("the entry %q is limited to %s, which `mcpproxy stdio` cannot keep; leave it as it is, or remove it and connect again", ourEntry, endpoint)
	}
	if server, limited := strings.CutPrefix(endpoint, serverPrefix); limited {
		server, _ = url.PathUnescape(server) // It comes from a parsed URL.
		args = append(args, "--server", server)
	}
	if standard, _ := datadir.Default(); a.dir != standard {
		args = append(args, "--data-dir", string(a.dir))
	}
	if a.configPath != a.dir.Config() {
		args = append(args, "--config", a.configPath)
	}
	entry := &clientEntry{Command: program, Args: args, Env: map[string]string{call.TokenVariable: token}}
	if id == VSCode || id == ClaudeCode {
		entry.Type = "stdio"
	}
	return entry, nil
}

// Program returns the path of the mcpproxy command: this program, or the one installed beside the tray.
func Program() (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	return filepath.Join(filepath.Dir(self), strings.Replace(filepath.Base(self), "-tray", "", 1)), err
}

func hasToken(ctx context.Context, core *api.Client, id ID) (bool, error) {
	tokens, err := core.Tokens(ctx)
	return isActive(tokens, string(id)), err
}

func isActive(tokens []api.Token, name string) bool {
	return slices.ContainsFunc(tokens, func(t api.Token) bool { return t.Name == name && t.State == api.TokenActive })
}

// renewToken gives a client a new token with the limits and the lifetime of its last one, unless that was revoked.
func renewToken(ctx context.Context, core *api.Client, id ID) (api.Token, error) {
	tokens, err := core.Tokens(ctx)
	if err != nil {
		return api.Token{}, err
	}
	var last api.Token
	for _, token := range tokens {
		if token.Name == string(id) {
			last = token
		}
	}
	request := api.TokenRequest{Grant: api.Grant{Name: string(id)}, Replace: true}
	if last.State == api.TokenActive || last.State == api.TokenExpired {
		if request.Grant = last.Grant; !last.ExpiresAt.IsZero() {
			request.ExpiresIn = last.ExpiresAt.Sub(last.CreatedAt).String()
		}
	}
	return core.CreateToken(ctx, request)
}

// Snippet makes a token with the given name, and returns the JSON that connects any client with it.
// A name that is taken gets a number, so that no client loses its token.
func Snippet(ctx context.Context, core *api.Client, name string, stdio bool) (string, error) {
	a, err := locate(ctx, core)
	if err != nil {
		return "", err
	}
	client, unknown := find(ID(name))
	if unknown != nil {
		client = Client{ID: ID(name), serversKey: "mcpServers"}
	}
	if _, err := a.entry(client.ID, "", mainEndpoint, stdio); err != nil {
		return "", err
	}
	tokens, err := core.Tokens(ctx)
	if err != nil {
		return "", err
	}
	name = freeName(name, func(name string) bool { return isActive(tokens, name) })
	token, err := core.CreateToken(ctx, api.TokenRequest{Grant: api.Grant{Name: name}})
	if err != nil {
		return "", err
	}
	doc, err := a.connect(client, nil, token.Secret, stdio)
	return string(doc), err
}

// connect returns doc with our entry in it. Of an earlier entry only the way to the core is replaced:
// its endpoint and its other keys, such as tool lists, may be there to limit the client.
func (a address) connect(client Client, doc []byte, token string, stdio bool) ([]byte, error) {
	src, err := parseSource("", doc, client.ID)
	if err != nil {
		return nil, err
	}
	old := src.root.Get(client.serversKey, ourEntry)
	settings, err := a.entry(client.ID, token, endpointOf(old), stdio)
	if err != nil {
		return nil, err
	}
	parts, kept := []any{settings}, membersOf(old.JSON())
	maps.DeleteFunc(kept, func(key string, _ any) bool {
		key, _ = config.ServerKey(key)
		return slices.Contains(connectionKeys, key)
	})
	if len(kept) > 0 {
		parts = append(parts, kept)
	}
	entry, err := client.syntax().encode(ourEntry, parts...)
	if err != nil {
		return nil, err
	}
	return client.syntax().put(doc, ourEntry, entry)
}

// connectionKeys say whether and how a client reaches a server.
var connectionKeys = []string{
	"enabled", "disabled", "protocol", "command", "args", "env", "env_vars", "envFile", "working_dir",
	"url", "headers", "env_http_headers", "bearer_token", "bearer_token_env_var", "oauth",
}

// endpointOf returns the path that an entry for MCPProxy uses, directly or through a bridge.
func endpointOf(entry *jsonc.Node) string {
	if entry == nil {
		return mainEndpoint
	}
	s, _ := config.ReadServer(nil, entry) // What cannot be read sets no limit.
	if i := slices.Index(s.Args, "--server"); i >= 0 && i+1 < len(s.Args) {
		return serverPrefix + url.PathEscape(s.Args[i+1])
	}
	for _, word := range append([]string{s.URL}, s.Args...) {
		if address, err := url.Parse(word); err == nil && address.Host != "" && ourPaths().MatchString(address.Path) {
			return strings.TrimSuffix(address.EscapedPath(), "/")
		}
	}
	return mainEndpoint
}

// CheckConnection says why the entry of a connected client would not reach the core.
func CheckConnection(ctx context.Context, core *api.Client, state State) error {
	a, err := locate(ctx, core)
	if err != nil {
		return err
	}
	src, err := readSource(state.Path, state.ID)
	if err != nil {
		return err
	}
	if src.turnsOff(ourEntry, nil) {
		return errTurnedOff
	}
	entry, err := src.translate(sourceEntry{node: src.root.Get(state.serversKey, ourEntry)})
	if err != nil {
		return fmt.Errorf("its entry is faulty: %w", err)
	}
	if entry.Transport() == config.Stdio && isAnchored(entry.Command) && !exists(entry.Command) {
		return fmt.Errorf("it starts %s, which is no longer there", entry.Command)
	}
	if entry.Transport() != config.Stdio && !isProxyURL(entry.URL, a.listen) {
		return fmt.Errorf("it uses %s, but MCPProxy listens on %s", entry.Masked().URL, a.listen)
	}
	active, err := hasToken(ctx, core, state.ID)
	if err == nil && !active {
		err = errors.New("it has no active token of its own")
	}
	return err
}
