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

// entry returns what a client needs in its file to reach the core.
func (a address) entry(id ID, token string, stdio bool) (map[string]any, error) {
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
	case Cursor, Zed:
		return map[string]any{"url": url, "headers": headers}, nil
	case Windsurf:
		return map[string]any{"serverUrl": url, "headers": headers}, nil
	case Codex:
		return map[string]any{"url": url, "http_headers": headers}, nil
	}
	return map[string]any{"type": "http", "url": url, "headers": headers}, nil
}

// bridgeEntry names everything in full, because a client starts it with another PATH, folder and environment.
func (a address) bridgeEntry(id ID, token string) (map[string]any, error) {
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
	entry := map[string]any{"command": program, "args": args, "env": map[string]string{api.TokenVariable: token}}
	if id == VSCode || id == ClaudeCode {
		entry["type"] = "stdio"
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
