package main

import (
	"context"
	"os"
	"strings"

	"mcpproxy/core/api"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
	"mcpproxy/tray/supervisor"
)

// sessionVariable matches, in capitals, what describes the user, the desktop and the way to the network.
var sessionVariable = texts.Regexp(`^(PATH|HOME|USER|LOGNAME|SHELL|TERM|TMPDIR|TZ|LANG|LANGUAGE|LC_.*|XDG_.*|` +
	`(WAYLAND_)?DISPLAY|XAUTHORITY|DBUS_SESSION_BUS_ADDRESS|SSH_AUTH_SOCK|GOCOVERDIR|MCPPROXY_KEYRING|` +
	`(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(REQUESTS|CURL)_CA_BUNDLE|` +
	`(LOCAL)?APPDATA|PROGRAM(DATA|FILES.*)|USER(NAME|PROFILE)|HOME(DRIVE|PATH)|SYSTEM(DRIVE|ROOT)|WINDIR|COMSPEC|PATHEXT|TE?MP|PROCESSOR_ARCHITECTURE)$`)

// launchCore starts a core for a command whose variables are a server's. Nothing tells the entry's variables from the
// client's, and the core would hand even harmless ones to other servers, so it gets only those that it is known to need.
func (c *cli) launchCore(ctx context.Context) error {
	isRead := config.ReadsVariable(c.configPath)
	return c.launch(ctx, supervisor.Options{Keep: func(name string) bool {
		return sessionVariable().MatchString(strings.ToUpper(name)) || isRead(name)
	}})
}

// launchCoreWithAllVariables starts a core for the bridge, whose entry is where people put variables for the core.
func (c *cli) launchCoreWithAllVariables(ctx context.Context) error {
	return c.launch(ctx, supervisor.Options{})
}

// launch starts a core that outlives this command.
func (c *cli) launch(ctx context.Context, options supervisor.Options) (err error) {
	if options.Program, err = os.Executable(); err != nil {
		return err
	}
	options.ConfigPath, options.Dir, options.Client = c.configPath, c.dir, api.NewClient(c.dir, call.SourceCLI)
	return supervisor.Launch(ctx, options)
}
