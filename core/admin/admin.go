// Package admin changes the configuration. Whoever makes a change, and by whatever door,
// it is saved, recorded and put in force here, one change at a time.
package admin

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spf13/pflag"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/base/events"
	"mcpproxy/core/base/textfile"
	"mcpproxy/core/call"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/recorder"
	"mcpproxy/core/redact"
	"mcpproxy/core/upstream"
	"mcpproxy/storage/state"
)

// Options are what an Admin works on.
type Options struct {
	ConfigPath string
	LogDir     string
	Flags      *pflag.FlagSet
	State      *state.DB
	Recorder   *recorder.Recorder
	Redactor   *redact.Redactor
	Hub        *events.Hub
	Catalog    *catalog.Catalog
	Pool       *upstream.Pool
	// Running is false while a command works on the files of a stopped core.
	Running bool
	// Apply puts a config in force.
	Apply func(*config.Config)
}

// Admin owns the config in force.
type Admin struct {
	Options
	snapshots  state.Table[config.Snapshot]
	agentEdits state.Table[agentEdit]

	changing sync.Mutex
	// recorded is the text of the file as it was last recorded.
	recorded []byte
	broken   atomic.Pointer[error]
}

const snapshotKey = "config"

var fileEditor = call.Actor{Source: activity.SourceFile}

// New returns an Admin that has not read the file yet.
func New(options Options) *Admin {
	return &Admin{
		Options:    options,
		snapshots:  state.NewTable[config.Snapshot](options.State, "config_snapshot"),
		agentEdits: state.NewTable[agentEdit](options.State, "agent_edits"),
	}
}

// Config returns the config in force.
func (a *Admin) Config() *config.Config { return a.Catalog.Snapshot().Config }

// Broken says why the file on disk is not the config in force, or is nil.
func (a *Admin) Broken() error {
	if err := a.broken.Load(); err != nil {
		return *err
	}
	return nil
}

// Preview puts the file in force without recording anything, for a command that may only read.
func (a *Admin) Preview() {
	if cfg, _, err := config.Load(a.ConfigPath, a.Flags); err != nil {
		a.broken.Store(&err)
	} else {
		a.learnSecrets(cfg)
		a.Apply(cfg)
	}
}

// Reload records what a person has changed in the file, and puts it in force.
// A broken file leaves the last good config in force.
func (a *Admin) Reload() error {
	a.changing.Lock()
	defer a.changing.Unlock()
	return a.reload()
}

func (a *Admin) reload() error {
	cfg, text, err := config.Load(a.ConfigPath, a.Flags)
	if err != nil {
		a.reportBroken(err)
		return err
	}
	if a.broken.Swap(nil) != nil {
		a.Hub.Publish(events.StatusChanged, nil)
	}
	if a.recorded != nil && bytes.Equal(text, a.recorded) {
		return nil
	}
	defer a.Hub.Publish(events.ConfigReloaded, api.None{})
	return a.adopt(fileEditor, cfg, text)
}

func (a *Admin) reportBroken(err error) {
	if previous := a.broken.Swap(&err); !a.Running || previous != nil && (*previous).Error() == err.Error() {
		return
	}
	slog.Error("the config file is broken, so the last good one stays in force", "error", err)
	refused := activity.ConfigChange{Action: activity.SettingsChanged, AffectedEntity: activity.GlobalEntity}
	if err := a.Recorder.Event(fileEditor, activity.TypeConfigChange, "", refused, err); err != nil {
		slog.Error("cannot record the broken config", "error", err)
	}
	a.Hub.Publish(events.StatusChanged, nil)
}

// edit saves a change to the file. The caller holds a.changing.
func (a *Admin) edit(actor call.Actor, change func(text []byte) ([]byte, error)) error {
	if !a.Running {
		if err := config.Create(a.ConfigPath); err != nil {
			return err
		}
	}
	// An edit by hand that the watcher has not seen yet is neither lost nor put down to this actor.
	if err := a.reload(); err != nil {
		return api.Errorf(http.StatusConflict, "nothing was changed: %v", err)
	}
	text, err := change(a.recorded)
	if err != nil {
		return editError(err)
	}
	if bytes.Equal(text, a.recorded) {
		return nil
	}
	cfg, err := config.Parse(text, a.Flags)
	if err != nil {
		return editError(err)
	}
	if err := textfile.Replace(a.ConfigPath, text); err != nil {
		return fmt.Errorf("save the config: %w", err)
	}
	defer a.Hub.Publish(events.ConfigSaved, api.None{})
	return a.adopt(actor, cfg, text)
}

func editError(err error) error {
	if _, known := errors.AsType[*api.Error](err); known {
		return err
	}
	status := http.StatusBadRequest
	switch {
	case errors.Is(err, config.ErrNoServer):
		status = http.StatusNotFound
	case errors.Is(err, config.ErrServerExists):
		status = http.StatusConflict
	}
	return api.Errorf(status, "%v", err)
}

// adopt records how cfg differs from the last recorded config, and puts it in force.
// The snapshot moves on only after the records, so a change that could not be recorded is found again.
func (a *Admin) adopt(actor call.Actor, cfg *config.Config, text []byte) error {
	a.learnSecrets(cfg)
	defer a.Apply(cfg)
	previous, _, err := a.snapshots.Get(snapshotKey)
	if err != nil {
		return err
	}
	changes, next := config.Diff(previous, cfg)
	for _, change := range changes {
		if err := a.record(actor, change, cfg); err != nil {
			return fmt.Errorf("the change is saved but could not be recorded: %w", err)
		}
	}
	if len(changes) > 0 || previous.Version == 0 {
		if err := a.snapshots.Put(snapshotKey, next); err != nil {
			return err
		}
	}
	a.recorded = text
	return nil
}

// record writes a change's config_change row, and the rows for what it means to a server.
func (a *Admin) record(actor call.Actor, change activity.ConfigChange, cfg *config.Config) error {
	name := change.AffectedEntity
	if change.Action == activity.SettingsChanged {
		name = ""
	}
	if err := a.Recorder.Event(actor, activity.TypeConfigChange, name, change, nil); err != nil || name == "" {
		return err
	}
	var err error
	// Only a person can give a name a fresh start. An agent could otherwise have changed tools accepted by adding their server again.
	if change.Action != activity.ServerUpdated && !actor.IsAgent() {
		err = errors.Join(a.Catalog.Forget(name), a.forgetAgentEdit(name))
	}
	now, exists := cfg.Server(name)
	if !exists {
		return err
	}
	if before := change.PreviousValues["enabled"]; change.Action == activity.ServerUpdated && flipped(change, "enabled", string(before) != "false", now.Enabled) {
		action := map[bool]string{true: "enabled", false: "disabled"}[now.Enabled]
		err = a.Recorder.Event(actor, activity.TypeServerChange, name, activity.ServerChange{Action: action}, nil)
	}
	if flipped(change, "quarantined", string(change.PreviousValues["quarantined"]) == "true", now.Quarantined) {
		err = errors.Join(err, a.recordQuarantine(actor, name, now.Quarantined))
	}
	if !actor.IsAgent() && !now.Quarantined {
		err = errors.Join(err, a.forgetAgentEdit(name))
	}
	return err
}

func flipped(change activity.ConfigChange, field string, before, now bool) bool {
	return before != now && slices.Contains(change.ChangedFields, field)
}

func (a *Admin) recordQuarantine(actor call.Actor, server string, quarantined bool) error {
	reason := "approved by a person"
	switch {
	case quarantined && actor.IsAgent():
		reason = "an agent's change waits for review"
	case quarantined:
		reason = "quarantined by a person"
	}
	return a.Recorder.Event(actor, activity.TypeQuarantineChange, server, activity.QuarantineChange{Quarantined: quarantined, Reason: reason}, nil)
}
