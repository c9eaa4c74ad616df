package clients

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpproxy/core/api"
	"mcpproxy/core/datadir"
)

// ourEntry is the name of MCPProxy's entry in a client's file.
const ourEntry = "mcpproxy"

// An address is all the ways to reach one core.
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
		ours, err := loadOurs(a.configPath)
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

// entry returns what a client needs in its file to reach the core.
func (a address) entry(id ID, token string, stdio bool) (*clientEntry, error) {
	// Claude Desktop has no HTTP entries, and is reported to erase every server when it meets one.
	if stdio || id == ClaudeDesktop {
		return a.bridgeEntry(id, token)
	}
	host, port, err := net.SplitHostPort(a.listen)
	if err != nil || port == "0" {
		return nil, errors.New(`"listen" has no fixed port to give to the client; set one, or connect with --stdio`)
	}
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	url, headers := "http://"+net.JoinHostPort(host, port)+"/mcp", map[string]string{"Authorization": "Bearer " + token}
	switch id {
	case Cursor, Zed, Codex:
		return &clientEntry{URL: url, Headers: headers}, nil
	case Windsurf:
		return &clientEntry{ServerURL: url, Headers: headers}, nil
	}
	return &clientEntry{Type: "http", URL: url, Headers: headers}, nil
}

// bridgeEntry names everything in full, because a client starts it with another PATH, folder and environment.
func (a address) bridgeEntry(id ID, token string) (*clientEntry, error) {
	program, err := Program()
	if err != nil {
		return nil, err
	}
	args := []string{"stdio", "--client", string(id)}
	if standard, _ := datadir.Default(); a.dir != standard {
		args = append(args, "--data-dir", string(a.dir))
	}
	if a.configPath != a.dir.Config() {
		args = append(args, "--config", a.configPath)
	}
	entry := &clientEntry{Command: program, Args: args, Env: map[string]string{api.TokenVariable: token}}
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

// activeToken returns the token that a client has now.
func activeToken(ctx context.Context, core *api.Client, id ID) (api.Token, bool, error) {
	tokens, err := core.Tokens(ctx)
	i := slices.IndexFunc(tokens, func(t api.Token) bool { return t.Name == string(id) && t.State == api.TokenActive })
	if i < 0 {
		return api.Token{}, false, err
	}
	return tokens[i], true, nil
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
	if _, err := a.entry(client.ID, "", stdio); err != nil {
		return "", err
	}
	tokens, err := core.Tokens(ctx)
	if err != nil {
		return "", err
	}
	name = freeName(name, func(name string) bool {
		return slices.ContainsFunc(tokens, func(t api.Token) bool { return t.Name == name && t.State == api.TokenActive })
	})
	token, err := core.CreateToken(ctx, api.TokenRequest{Grant: api.Grant{Name: name}})
	if err != nil {
		return "", err
	}
	doc, err := a.connect(client, nil, token.Secret, stdio)
	return string(doc), err
}

// connect returns doc with our entry in it.
func (a address) connect(client Client, doc []byte, token string, stdio bool) ([]byte, error) {
	settings, err := a.entry(client.ID, token, stdio)
	if err != nil {
		return nil, err
	}
	entry, err := client.syntax().encode(ourEntry, settings)
	if err != nil {
		return nil, err
	}
	return client.syntax().put(doc, ourEntry, entry)
}
