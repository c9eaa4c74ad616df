package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/core/activity"
	"mcpproxy/core/admin"
	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/guard"
	"mcpproxy/core/redact"
)

const (
	defaultLogLines = 50
	maxLogLines     = 500
)

var serverOperations = []string{"list", "add", "remove", "update", "patch", "enable", "disable", "restart", "refresh", "tail_log"}

// serverArguments has no way to say quarantined, trust_mode or tool_risks: those are for a person.
type serverArguments struct {
	Operation   string          `json:"operation"`
	Name        string          `json:"name"`
	Lines       whole           `json:"lines"`
	Command     json.RawMessage `json:"command"`
	URL         json.RawMessage `json:"url"`
	Protocol    json.RawMessage `json:"protocol"`
	InitTimeout json.RawMessage `json:"init_timeout"`
	Enabled     json.RawMessage `json:"enabled"`
	Args        json.RawMessage `json:"args_json"`
	Env         json.RawMessage `json:"env_json"`
	Headers     json.RawMessage `json:"headers_json"`
	OAuth       json.RawMessage `json:"oauth_json"`
	Isolation   json.RawMessage `json:"isolation_json"`
}

// entry returns the arguments as a config entry, or as a merge patch for one.
func (a serverArguments) entry() (json.RawMessage, error) {
	if embeddedJSON(a.Isolation) != nil {
		return nil, errors.New("MCPProxy cannot isolate a server, so isolation_json is refused")
	}
	var members []rawjson.Member
	if a.Operation == "add" {
		members = append(members, rawjson.Member{Name: "name", Value: rawjson.Marshal(a.Name)})
	}
	for _, m := range []rawjson.Member{{Name: "protocol", Value: a.Protocol}, {Name: "command", Value: a.Command}, {Name: "url", Value: a.URL},
		{Name: "init_timeout", Value: a.InitTimeout}, {Name: "enabled", Value: a.Enabled}} {
		if string(m.Value) != `""` {
			members = append(members, m)
		}
	}
	for _, m := range []rawjson.Member{{Name: "args", Value: a.Args}, {Name: "env", Value: a.Env}, {Name: "headers", Value: a.Headers}, {Name: "oauth", Value: a.OAuth}} {
		if m.Value = embeddedJSON(m.Value); m.Value != nil && !json.Valid(m.Value) {
			return nil, fmt.Errorf("%s_json is not valid JSON", m.Name)
		}
		members = append(members, m)
	}
	return rawjson.Edit(nil, members...), nil
}

// maskServerArguments masks the secrets of a proposed server, which the redactor may never be told of.
func maskServerArguments(arguments json.RawMessage) (json.RawMessage, bool) {
	// Arguments that were refused count too, as far as they can be read.
	var server config.Server
	for name, target := range map[string]any{"args_json": &server.Args, "env_json": &server.Env, "headers_json": &server.Headers, "oauth_json": &server.OAuth} {
		_ = json.Unmarshal(embeddedJSON(rawjson.Get(arguments, name)), target)
	}
	server.URL = rawjson.GetString(arguments, "url")
	redactor := redact.New()
	redactor.Add(server.Secrets()...)
	return redactor.JSON(arguments)
}

func (p *Proxy) manageServers(_ context.Context, c *builtInCall) answer {
	given, err := decodeArguments[serverArguments](c.Arguments)
	cfg := p.Catalog.Snapshot().Config
	switch {
	case err != nil:
		return invalid("upstream_servers: %v.", err)
	case !slices.Contains(serverOperations, given.Operation):
		return invalid("upstream_servers has no operation %q. It has %s.", given.Operation, strings.Join(serverOperations, ", "))
	case given.Operation == "list":
		return p.listServers(c.caller, func(*catalog.Server) bool { return true })
	case given.Operation == "add" && !cfg.AllowServerAdd, given.Operation == "remove" && !cfg.AllowServerRemove:
		return failure(activity.StatusBlocked, codeNotPermitted, "allow_server_%s is off, so only a person can do that.", given.Operation)
	case given.Operation == "add":
		given.Name = strings.TrimSpace(given.Name)
		c.Server = given.Name
		return p.changeServer(c, given)
	}
	server, refusal := p.managedServer(c, given.Name)
	switch {
	case server == nil:
		return refusal
	case given.Operation == "tail_log":
		return p.tailLog(server, int(given.Lines))
	}
	return p.changeServer(c, given)
}

// managedServer finds the server that a management tool is about. Without one, the answer says why.
func (p *Proxy) managedServer(c *builtInCall, name string) (*catalog.Server, answer) {
	snapshot := p.Catalog.Snapshot()
	server := snapshot.Server(name)
	if server == nil || !p.seesServer(c.caller, snapshot, server) {
		return nil, invalid("%s needs an operation from its schema, and the name of a server; there is none named %q.", c.Tool, name)
	}
	c.Server = name
	return server, answer{}
}

func (p *Proxy) listServers(caller *Caller, wanted func(*catalog.Server) bool) answer {
	var list struct {
		Servers []api.Server `json:"servers"`
		Total   int          `json:"total"`
	}
	for _, s := range p.servers(caller, p.Catalog.Snapshot()) {
		if server, err := p.Admin.Server(s.Config.Name); err == nil && wanted(s) {
			list.Servers = append(list.Servers, server)
		}
	}
	list.Total = len(list.Servers)
	return success(list)
}

func (p *Proxy) tailLog(server *catalog.Server, lines int) answer {
	if server.Config.Quarantined {
		return failure(activity.StatusBlocked, codeServerQuarantined, "%q is quarantined, so only a person can read what it wrote, with `mcpproxy upstream logs`.", server.Config.Name)
	}
	if lines < 1 {
		lines = defaultLogLines
	}
	log, err := p.Admin.Log(server.Config.Name, min(lines, maxLogLines))
	if err != nil {
		return managementFailure(err)
	}
	return success(struct {
		Server string   `json:"server_name"`
		Lines  []string `json:"log_lines"`
	}{server.Config.Name, log})
}

func managementFailure(err error) answer {
	return failure(activity.StatusError, "management_failed", "%v", err)
}

func (p *Proxy) changeServer(c *builtInCall, given serverArguments) answer {
	entry, err := given.entry()
	if err != nil {
		return invalid("upstream_servers: %v.", err)
	}
	var change func() error
	switch given.Operation {
	case "add":
		change = func() error { return p.Admin.ProposeServer(c.Actor, entry) }
	case "enable", "disable":
		entry = rawjson.Marshal(map[string]bool{"enabled": given.Operation == "enable"})
		fallthrough
	case "update", "patch":
		change = func() error { return p.Admin.ProposePatch(c.Actor, given.Name, entry) }
	case "remove":
		change = func() error { return p.Admin.RemoveForAgent(c.Actor, given.Name) }
	case "restart", "refresh":
		change = func() error { return p.Admin.Act(c.Actor, given.Name, api.RestartServer) }
	}
	return p.administer(c, given.Operation, change)
}

// administer makes an agent's change to c.Server, and tells it how the server stands afterwards.
func (p *Proxy) administer(c *builtInCall, operation string, change func() error) answer {
	// An agent's request can be repeated only by the agent.
	if err := p.Guard.Authorize(c.Actor, guard.Change{Operation: c.Tool + " " + operation, Target: c.Server, Body: c.Arguments}); err != nil {
		return failure(activity.StatusBlocked, codeNotPermitted, "%v", err)
	}
	if err := change(); err != nil {
		return managementFailure(err)
	}
	server, err := p.Admin.Server(c.Server)
	if err != nil {
		return success(struct {
			Name    string `json:"name"`
			Removed bool   `json:"removed"`
		}{c.Server, true})
	}
	standing := serverStanding{
		Name: server.Name, Protocol: server.Protocol, Enabled: server.Enabled, Added: operation == "add", Status: "configured",
		ConnectionStatus: server.Connection.State, ConnectionMessage: server.Connection.LastError,
		Quarantined: server.Quarantined, SecurityStatus: "ACTIVE", Message: "Done.",
	}
	if server.Quarantined {
		standing.SecurityStatus, standing.Message = "QUARANTINED_FOR_REVIEW", admin.WhyNotReady(server.Name, server.Connection)
	}
	return success(standing)
}

type serverStanding struct {
	Name              string          `json:"name"`
	Protocol          string          `json:"protocol"`
	Enabled           bool            `json:"enabled"`
	Added             bool            `json:"added,omitzero"`
	Status            string          `json:"status"`
	ConnectionStatus  api.ServerState `json:"connection_status"`
	ConnectionMessage string          `json:"connection_message"`
	Quarantined       bool            `json:"quarantined"`
	SecurityStatus    string          `json:"security_status"`
	Message           string          `json:"message"`
}
