// Package clients reads and edits the config files of AI clients: it imports their servers,
// connects them to MCPProxy, and undoes that.
package clients

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// ID names a client and the format of its file. It is also the name of the client's token.
type ID string

const (
	ClaudeDesktop ID = "claude-desktop"
	ClaudeCode    ID = "claude-code"
	Cursor        ID = "cursor"
	VSCode        ID = "vscode"
	Windsurf      ID = "windsurf"
	Codex         ID = "codex"
	Gemini        ID = "gemini"
	Zed           ID = "zed"
)

// The formats that are no client's.
const (
	// MCPProxy is our own format, and the original's.
	MCPProxy ID = "mcpproxy"
	// Generic is a map of servers with no sign of who wrote it.
	Generic ID = "generic"
)

// Client is an application that uses MCP servers.
type Client struct {
	ID   ID     `json:"id"`
	Name string `json:"name"`

	// serversKey holds the servers in its file.
	serversKey string
	// projectFile is the file that it reads in a project's folder, if any.
	projectFile string
}

// All lists the clients that MCPProxy can connect.
var All = []Client{
	{ClaudeDesktop, "Claude Desktop", "mcpServers", ""},
	{ClaudeCode, "Claude Code", "mcpServers", ".mcp.json"},
	{Cursor, "Cursor", "mcpServers", ".cursor/mcp.json"},
	{VSCode, "VS Code", "servers", ".vscode/mcp.json"},
	{Windsurf, "Windsurf", "mcpServers", ""},
	{Codex, "Codex", tomlServersKey, ".codex/config.toml"},
	{Gemini, "Gemini CLI", "mcpServers", ".gemini/settings.json"},
	{Zed, "Zed", "context_servers", ".zed/settings.json"},
}

func IDs() (ids []ID) {
	for _, c := range All {
		ids = append(ids, c.ID)
	}
	return ids
}

func find(id ID) (Client, error) {
	for _, c := range All {
		if strings.EqualFold(string(c.ID), string(id)) {
			return c, nil
		}
	}
	return Client{}, fmt.Errorf("%q is not one of the clients %v; `mcpproxy connect --print` serves any other", id, IDs())
}

// userFile returns the path of the file that the client reads in every project.
func (c Client) userFile() (string, error) {
	home, homeErr := os.UserHomeDir()
	settings, settingsErr := os.UserConfigDir()
	if err := cmp.Or(homeErr, settingsErr); err != nil {
		return "", err
	}
	switch c.ID {
	case ClaudeDesktop:
		return filepath.Join(cmp.Or(packagedClaude(), filepath.Join(settings, "Claude")), "claude_desktop_config.json"), nil
	case ClaudeCode:
		return filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json"), nil
	case VSCode:
		return filepath.Join(settings, "Code", "User", "mcp.json"), nil
	case Windsurf:
		return filepath.Join(home, ".codeium", "windsurf", "mcp_config.json"), nil
	case Codex:
		return filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml"), nil
	case Zed:
		switch runtime.GOOS {
		case "windows":
			return filepath.Join(settings, "Zed", "settings.json"), nil
		case "darwin":
			return filepath.Join(home, ".config", "zed", "settings.json"), nil
		}
		return filepath.Join(settings, "zed", "settings.json"), nil
	}
	return filepath.Join(home, filepath.FromSlash(c.projectFile)), nil
}

// packagedClaude returns the folder of Claude Desktop's MSIX build, if its file is there.
// Windows shows that build this file in place of the one under %APPDATA%.
func packagedClaude() string {
	local := os.Getenv("LOCALAPPDATA")
	if local == "" {
		return ""
	}
	found, _ := fs.Glob(os.DirFS(local), "Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json") // The pattern is valid.
	if len(found) == 0 {
		return ""
	}
	return filepath.Dir(filepath.Join(local, filepath.FromSlash(found[0])))
}

type State struct {
	Client
	Path string `json:"path"`
	// Installed says that the client's file or folder is there.
	Installed bool `json:"installed"`
	Connected bool `json:"connected"`
	// Servers are the ones that the client still reaches directly.
	Servers []string `json:"servers"`
	// Problem says why the file cannot be read.
	Problem string `json:"problem,omitempty"`
}

func Detect() (states []State) {
	for _, c := range All {
		state := State{Client: c, Servers: []string{}}
		if err := state.read(); err != nil {
			state.Problem = err.Error()
		}
		states = append(states, state)
	}
	return states
}

func (s *State) read() (err error) {
	if s.Path, err = s.userFile(); err != nil {
		return err
	}
	folder := filepath.Dir(s.Path)
	if s.ID == ClaudeCode {
		folder = filepath.Join(folder, ".claude")
	}
	s.Installed = exists(s.Path) || exists(folder)
	src, err := readSource(s.Path, s.ID)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range src.root.Get(s.serversKey).Children() {
		if entry.Key == ourEntry {
			s.Connected = true
		} else if len(entry.Children()) > 0 {
			s.Servers = append(s.Servers, entry.Key)
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
