package core

import (
	"fmt"
	"os"

	"mcpproxy/core/api"
	"mcpproxy/core/base/version"
)

func (p *parts) status() api.Status {
	status := api.Status{
		Version: version.Number, ConfigPath: p.Admin.ConfigPath, DataDir: string(p.Dir), Servers: p.Admin.Stats(),
	}
	report := func(area, message string) {
		if message != "" {
			status.Problems = append(status.Problems, api.Problem{Area: area, Message: message})
		}
	}
	if err := p.Admin.Broken(); err != nil {
		report("config", err.Error())
	}
	cfg := p.Admin.Config()
	if s := p.serving; s != nil {
		status.Running, status.PID, status.StartedAt, status.ListenAddress = true, os.Getpid(), s.started, s.address
		if cfg.Listen != s.listen {
			report("config", fmt.Sprintf("listen is now %s; restart MCPProxy to move there from %s", cfg.Listen, s.address))
		}
	}
	for _, warning := range cfg.Warnings {
		report("config", warning)
	}
	report("journal", p.fleet.Problem())
	status.PendingApprovals = len(p.Guard.Pending())
	status.Problems = append(status.Problems, p.Guard.Problems()...)
	status.Problems = append(status.Problems, p.Recorder.Problems()...)
	return status
}
