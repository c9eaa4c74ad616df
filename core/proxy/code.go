package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/textfile"
	"mcpproxy/core/builtin/script"
)

const maxScriptTimeoutMs = 600_000

type codeArguments struct {
	Code     string          `json:"code"`
	Script   string          `json:"script"`
	Language string          `json:"language"`
	Input    json.RawMessage `json:"input"`
	Options  struct {
		TimeoutMs      whole    `json:"timeout_ms"`
		MaxToolCalls   whole    `json:"max_tool_calls"`
		AllowedServers []string `json:"allowed_servers"`
	} `json:"options"`
}

func (p *Proxy) executeCode(ctx context.Context, c *builtInCall) answer {
	cfg := p.Catalog.Snapshot().Config
	if !cfg.EnableCodeExecution {
		return failure(activity.StatusBlocked, codeNotPermitted, `code_execution is turned off. The user can turn it on with "enable_code_execution": true in the config.`)
	}
	defer p.scriptsRunning.Add(-1)
	if running := p.scriptsRunning.Add(1); cfg.CodeExecutionPoolSize > 0 && running > int64(cfg.CodeExecutionPoolSize) {
		return failure(activity.StatusRejected, "too_many_scripts", "%d scripts are running, which is code_execution_pool_size. Try again when one has ended.", cfg.CodeExecutionPoolSize)
	}
	ctx, calls := p.Guard.BeginScript(ctx, c.Call)
	// A script's failure is a value for the model, without isError, and an error in the log.
	outcome := p.runScript(ctx, c)
	reply := success(outcome)
	if !outcome.OK {
		reply.status, reply.message = activity.StatusError, string(outcome.Error.Code)+": "+outcome.Error.Message
	}
	reply.result = p.shorten(c.caller, reply.result)
	return answerOf(calls.End(reply.outcome()))
}

func (p *Proxy) runScript(ctx context.Context, c *builtInCall) script.Outcome {
	given, err := decodeArguments[codeArguments](c.Arguments)
	options, cfg := given.Options, p.Catalog.Snapshot().Config
	switch {
	case err != nil:
		return script.Fail(script.InvalidArgs, "%v", err)
	case (given.Code == "") == (given.Script == ""):
		return script.Fail(script.InvalidArgs, "give exactly one of code and script")
	case given.Language != "" && given.Language != "javascript":
		return script.Fail(script.InvalidLanguage, "only javascript runs here; send the script without type annotations")
	case options.TimeoutMs < 0 || options.TimeoutMs > maxScriptTimeoutMs || options.MaxToolCalls < 0:
		return script.Fail(script.InvalidArgs, "timeout_ms must be from 1 to %d, and max_tool_calls 0 or more", maxScriptTimeoutMs)
	case given.Script != "":
		if given.Code, err = p.storedScript(given.Script); err != nil {
			return script.Fail(script.InvalidArgs, "%v", err)
		}
	}
	// An agent may lower the user's limit on calls, never raise it.
	maxCalls := cmp.Or(int(options.MaxToolCalls), cfg.CodeExecutionMaxToolCalls)
	if cfg.CodeExecutionMaxToolCalls > 0 {
		maxCalls = min(maxCalls, cfg.CodeExecutionMaxToolCalls)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.stopping, cancel)()
	var made atomic.Int64
	return script.Run(ctx, script.Job{
		Code: given.Code, Input: embeddedJSON(given.Input), Parallel: cfg.CodeExecutionMaxParallel,
		Timeout: time.Duration(cmp.Or(int(options.TimeoutMs), cfg.CodeExecutionTimeoutMs, maxScriptTimeoutMs)) * time.Millisecond,
		Call: func(ctx context.Context, wanted script.Call) script.Outcome {
			sub := toolCall{caller: c.caller, server: wanted.Server, tool: wanted.Tool, arguments: orNoArguments(wanted.Args), parentID: c.RequestID}
			switch {
			case len(options.AllowedServers) > 0 && !slices.Contains(options.AllowedServers, wanted.Server):
				return p.refuseSubCall(sub, script.Fail(script.ServerNotAllowed, "the server %q is not in allowed_servers", wanted.Server))
			case maxCalls > 0 && made.Add(1) > int64(maxCalls):
				return p.refuseSubCall(sub, script.Fail(script.TooManyCalls, "this script may make %d calls", maxCalls))
			}
			return subCallOutcome(p.call(ctx, sub))
		},
	})
}

func (p *Proxy) refuseSubCall(c toolCall, outcome script.Outcome) script.Outcome {
	record := newRecord(c.caller, c.server, c.tool, c.arguments)
	record.ParentID = c.parentID
	p.refuse(record, failure(activity.StatusBlocked, strings.ToLower(string(outcome.Error.Code)), "%s", outcome.Error.Message))
	return outcome
}

func subCallOutcome(reply answer) script.Outcome {
	switch {
	case reply.code == "":
		return script.Outcome{OK: true, Result: reply.result}
	case reply.code == codeInvalidArguments:
		return script.Fail(script.InvalidArgs, "%s", reply.message)
	case reply.status == activity.StatusBlocked || reply.status == activity.StatusHeld:
		return script.Fail(script.AccessDenied, "%s", reply.message)
	}
	return script.Fail(script.UpstreamError, "%s", reply.message)
}

func (p *Proxy) storedScript(name string) (string, error) {
	name = strings.TrimSuffix(name, ".js") + ".js"
	if !filepath.IsLocal(name) || strings.ContainsAny(name, `/\`) {
		return "", errors.New("script must be a bare name, without a folder")
	}
	code, err := textfile.Read(filepath.Join(filepath.Dir(p.Admin.ConfigPath), "scripts", name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no scripts/%s beside the config file", name)
	}
	return string(code), err
}
