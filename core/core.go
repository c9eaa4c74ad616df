// Package core joins the parts of MCPProxy: Serve runs them, and OpenStopped lends
// the files of a core that is not running to a command.
package core

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"mcpproxy/core/activity"
	"mcpproxy/core/admin"
	"mcpproxy/core/api"
	apiserver "mcpproxy/core/api/server"
	"mcpproxy/core/audit/otlp"
	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/events"
	"mcpproxy/core/call"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/guard"
	"mcpproxy/core/proxy"
	"mcpproxy/core/recorder"
	"mcpproxy/core/redact"
	"mcpproxy/core/secrets"
	"mcpproxy/core/upstream"
	"mcpproxy/storage/activitylog"
	"mcpproxy/storage/state"
)

// parts is a core with its files open.
type parts struct {
	apiserver.Core
	catalog *catalog.Catalog
	fleet   *otlp.Exporter
	// serving is nil while a command has the files.
	serving *serving
}

// serving is what only a running core has.
type serving struct {
	started time.Time
	// listen is the setting that the core started with, and address what it came to.
	listen, address string
	logLevel        *slog.LevelVar
}

// open opens the files in dir, whose lock the caller holds. No config is in force yet.
func open(dir datadir.Dir, configPath string, flags *pflag.FlagSet, redactor *redact.Redactor, running *serving) (p *parts, err error) {
	p = &parts{Core: apiserver.Core{Dir: dir, Hub: new(events.Hub), Secrets: secrets.Open(dir)}, serving: running}
	p.Status = p.status
	if p.State, err = state.Open(dir.State()); err != nil {
		return nil, err
	}
	if p.Recorder, err = recorder.Open(recorder.Options{Dir: dir, State: p.State, Redactor: redactor, Hub: p.Hub}); err != nil {
		return nil, errors.Join(err, p.State.Close())
	}
	if p.Guard, err = guard.Open(guard.Options{Dir: dir, State: p.State, Recorder: p.Recorder, Redactor: redactor, Hub: p.Hub}); err != nil {
		return nil, errors.Join(err, p.Recorder.Close(), p.State.Close())
	}
	p.fleet = otlp.New(otlp.Options{
		Journal: p.Recorder.Journal(), State: p.State, Transport: p.Guard.Transport("", http.DefaultTransport),
		OnProblem: func() { p.Hub.Publish(events.StatusChanged, nil) },
	})
	p.Pool = upstream.NewPool(upstream.Options{
		LogDir: dir.Logs(), Redactor: redactor, Secrets: p.Secrets, WrapTransport: p.Guard.Transport,
		OnChange: p.serverChanged, OnCrash: p.serverCrashed, OnNotification: p.serverNotified,
	})
	p.catalog = catalog.New(catalog.Options{State: p.State, Definitions: p.definitions, OnChange: p.toolsChanged, OnBlocked: p.toolsBlocked})
	p.Admin = admin.New(admin.Options{
		ConfigPath: configPath, LogDir: dir.Logs(), Flags: flags, State: p.State, Recorder: p.Recorder, Redactor: redactor,
		Hub: p.Hub, Catalog: p.catalog, Pool: p.Pool, Running: running != nil, Apply: p.apply,
	})
	p.Proxy = proxy.New(proxy.Options{Catalog: p.catalog, Pool: p.Pool, Recorder: p.Recorder, Admin: p.Admin, Guard: p.Guard})
	return p, nil
}

func (p *parts) close() error {
	p.Pool.Close()
	err := errors.Join(p.Guard.Close(), p.Recorder.Close())
	p.fleet.Close()
	return errors.Join(err, p.State.Close())
}

// apply puts a config in force.
func (p *parts) apply(cfg *config.Config) {
	const day = 24 * time.Hour
	p.Guard.Configure(cfg.APIKey, cfg.RequireMCPAuth)
	p.Recorder.SetPayloadLimit(cfg.ActivityMaxResponseSize)
	if p.serving != nil {
		_ = p.serving.logLevel.UnmarshalText([]byte(strings.Replace(cfg.LogLevel, "trace", "debug", 1)))
		p.Pool.Apply(slices.DeleteFunc(slices.Clone(cfg.Servers), func(s config.Server) bool { return !s.Enabled || s.Quarantined }))
		p.fleet.Configure(cfg.AuditOTLPEndpoint, cfg.AuditOTLPHeaders)
		p.Recorder.Store().SetRetention(activitylog.Retention{
			MaxAge: time.Duration(cfg.ActivityRetentionDays) * day, MaxRows: cfg.ActivityMaxRecords,
			MaxBytes: int64(cfg.ActivityMaxSizeMB) << 20, RollupAge: time.Duration(cfg.RollupRetentionDays) * day,
		})
	}
	p.catalog.Configure(cfg)
}

func (p *parts) definitions(server string) []json.RawMessage {
	if running := p.Pool.Get(server); running != nil {
		return running.Tools()
	}
	return nil
}

func (p *parts) serverChanged(server string) {
	p.catalog.Refresh(server)
	p.announceServers()
}

func (p *parts) serverNotified(server, method string, params json.RawMessage) {
	p.Proxy.OnServerNotification(server, method, params)
}

func (p *parts) toolsChanged(server string) {
	p.Proxy.ToolsChanged(server)
	p.announceServers()
}

// policyChanged tells the clients, and retries the servers that the old policy may have kept us from.
func (p *parts) policyChanged() {
	p.Proxy.ToolsChanged("")
	for _, server := range p.catalog.Snapshot().Servers {
		if running := p.Pool.Get(server.Config.Name); running != nil && server.Config.Transport() != config.Stdio && running.Status().State == upstream.Failed {
			p.Pool.Restart(server.Config.Name)
		}
	}
}

func (p *parts) announceServers() {
	p.Hub.Publish(events.ServersChanged, api.None{})
	p.Hub.Publish(events.StatusChanged, nil)
}

func (p *parts) serverCrashed(server, reason string) {
	slog.Warn("a server ended by itself", "server", server, "reason", reason)
	p.record(activity.TypeServerChange, server, activity.ServerChange{Action: "crashed"}, errors.New(reason))
}

func (p *parts) toolsBlocked(server string, tools []string) {
	p.record(activity.TypeQuarantineChange, server, activity.QuarantineChange{Quarantined: true, Reason: "new or changed tools wait for review", Tools: tools}, nil)
}

func (p *parts) record(eventType activity.Type, server string, metadata any, failure error) {
	if err := p.Recorder.Event(call.Core, eventType, server, metadata, failure); err != nil {
		slog.Error("cannot record an event", "type", eventType, "error", err)
	}
}
