package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/wait"
	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
)

// maxTasksEach is how many of a principal's latest tasks stay within its reach.
const maxTasksEach = 10_000

// taskTable says whose each task is. A server cannot, because it has one client: MCPProxy.
type taskTable struct {
	mu sync.Mutex
	// byID has the key of the principal by task id and server, since two servers may pick one id.
	byID        map[string]map[string]string
	byPrincipal map[string][]task
}

type task struct{ server, id string }

func (t *taskTable) add(principal string, created task) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID == nil {
		t.byID, t.byPrincipal = map[string]map[string]string{}, map[string][]task{}
	}
	owned := t.byPrincipal[principal]
	if len(owned) == maxTasksEach {
		oldest := owned[0]
		owned = owned[1:]
		if servers := t.byID[oldest.id]; servers[oldest.server] == principal {
			if delete(servers, oldest.server); len(servers) == 0 {
				delete(t.byID, oldest.id)
			}
		}
	}
	if t.byID[created.id] == nil {
		t.byID[created.id] = map[string]string{}
	}
	t.byID[created.id][created.server], t.byPrincipal[principal] = principal, append(owned, created)
}

// principals returns, by server, the key of the principal whose task has this id.
func (t *taskTable) principals(id string) map[string]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.byID[id])
}

// relatedTask returns the id of the task that a notification is about, or "".
func relatedTask(method string, params json.RawMessage) string {
	if strings.HasPrefix(method, "notifications/tasks") {
		return rawjson.GetString(params, "taskId")
	}
	return rawjson.GetString(params, "_meta", mcp.MetaRelatedTask, "taskId")
}

// note looks at a server's result for the handle of a new task.
func (t *taskTable) note(r *call.Request, body json.RawMessage) {
	const largestHandle = 64 << 10
	if len(body) > largestHandle {
		return
	}
	id := rawjson.GetString(body, "task", "taskId")
	if rawjson.GetString(body, "resultType") == "task" {
		id = cmp.Or(rawjson.GetString(body, "taskId"), id)
	}
	if id != "" {
		t.add(r.Principal.Key(), task{r.Server, id})
	}
}

// keepOwn leaves other principals' tasks out of a server's list.
func (t *taskTable) keepOwn(r *call.Request, body json.RawMessage) json.RawMessage {
	own := slices.DeleteFunc(rawjson.Elements(rawjson.Get(body, "tasks")), func(listed json.RawMessage) bool {
		return t.principals(rawjson.GetString(listed, "taskId"))[r.Server] != r.Principal.Key()
	})
	return rawjson.Set(body, "tasks", rawjson.Marshal(own))
}

// TaskServers returns the servers at which the caller has a task with this id.
func (v View) TaskServers(id string) (servers []string) {
	for server, principal := range v.pipeline.tasks.principals(id) {
		if principal == v.Caller.Principal.Key() && v.Server(server) != nil {
			servers = append(servers, server)
		}
	}
	return servers
}

// sender is the means, which send lends, to make a request of the server that has the call.
type sender func(ctx context.Context, method string, params json.RawMessage, peer mcp.Peer) (json.RawMessage, error)

// callToEnd makes the request. If the tool runs only as a task and the caller has not asked for one,
// it starts the task and waits for the result, so that the policy and the records see one call.
func (c *run) callToEnd(ctx context.Context, send sender, params json.RawMessage, peer mcp.Peer) (json.RawMessage, error) {
	if c.tool != nil && c.tool.NeedsTask && rawjson.Get(params, "task") == nil && !mcp.Stateless(c.server.Hello.Version) {
		return awaitTask(ctx, send, params, peer)
	}
	result, err := send(ctx, c.request.Method, params, peer)
	// A stateless server says so only when it is called, by turning the call away unrun.
	if refusal, refused := errors.AsType[*mcp.Error](err); refused && c.tool != nil && refusal.Code == mcp.CodeMissingCapability &&
		rawjson.Get(refusal.Data, "requiredCapabilities", "extensions", mcp.ExtensionTasks) != nil {
		return pollTask(ctx, send, params, taskPeer{peer})
	}
	return result, err
}

// awaitTask runs a call as a task of version 2025-11-25.
func awaitTask(ctx context.Context, send sender, params json.RawMessage, peer mcp.Peer) (json.RawMessage, error) {
	handle, err := send(ctx, mcp.MethodCallTool, rawjson.Set(params, "task", json.RawMessage("{}")), peer)
	id := rawjson.Get(handle, "task", "taskId")
	if err != nil || id == nil {
		return handle, err
	}
	about := rawjson.Set(nil, "taskId", id)
	result, err := send(ctx, mcp.MethodTaskResult, about, peer)
	if err != nil {
		return nil, abandonTask(ctx, send, about, peer, err)
	}
	// The caller knows of no task.
	var meta json.RawMessage
	if others := rawjson.Others(rawjson.Get(result, "_meta"), mcp.MetaRelatedTask); others != nil {
		meta = rawjson.Edit(nil, others...)
	}
	return rawjson.Set(result, "_meta", meta), nil
}

// pollTask runs a call as a task of the stateless version's extension.
func pollTask(ctx context.Context, send sender, params json.RawMessage, peer mcp.Peer) (json.RawMessage, error) {
	const shortestPause, usualPause = 50 * time.Millisecond, time.Second
	stateless := rawjson.Member{Name: mcp.MetaProtocolVersion, Value: rawjson.Marshal(mcp.StatelessVersion)}
	state, err := send(ctx, mcp.MethodCallTool, mcp.EditMeta(params, stateless), peer)
	if err != nil || rawjson.GetString(state, "resultType") != "task" {
		return state, err
	}
	about, answered := mcp.EditMeta(rawjson.Set(nil, "taskId", rawjson.Get(state, "taskId")), stateless), map[string]bool{}
	for {
		if state, err = send(ctx, mcp.MethodGetTask, about, peer); err != nil {
			return nil, abandonTask(ctx, send, about, peer, err)
		}
		switch status := rawjson.GetString(state, "status"); {
		case status == "completed" && rawjson.Get(state, "result") != nil:
			return rawjson.Get(state, "result"), nil
		case status != "working" && status != "input_required":
			failure := mcp.Errorf(mcp.CodeInternalError, "%s", call.Sentence(fmt.Sprintf("The server's task ended as %.50q, with no result", status), rawjson.GetString(state, "statusMessage")))
			_ = json.Unmarshal(rawjson.Get(state, "error"), failure)
			return nil, failure
		}
		for _, question := range rawjson.Others(rawjson.Get(state, "inputRequests")) {
			// A poll may still show a question that has been answered.
			if answered[question.Name] {
				continue
			}
			answered[question.Name] = true
			answer, err := peer.Request(ctx, rawjson.GetString(question.Value, "method"), rawjson.Get(question.Value, "params"))
			if err == nil {
				_, err = send(ctx, mcp.MethodUpdateTask, rawjson.Set(about, "inputResponses", rawjson.Set(nil, question.Name, answer)), peer)
			}
			if err != nil {
				return nil, abandonTask(ctx, send, about, peer, err)
			}
		}
		pause := usualPause
		if wanted, err := strconv.ParseInt(string(rawjson.Get(state, "pollIntervalMs")), 10, 32); err == nil {
			pause = max(time.Duration(wanted)*time.Millisecond, shortestPause)
		}
		if !wait.For(ctx, pause) {
			return nil, abandonTask(ctx, send, about, peer, context.Cause(ctx))
		}
	}
}

// abandonTask cancels a task that nobody will ask about again, and returns the call's error.
func abandonTask(ctx context.Context, send sender, about json.RawMessage, peer mcp.Peer, cause error) error {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	_, _ = send(ctx, mcp.MethodCancelTask, about, peer)
	if _, isOwn := errors.AsType[*mcp.Error](cause); isOwn {
		return cause
	}
	// The cause is not wrapped: even if it says that a request was not sent, the call was.
	return errors.New("the server began a task, which may have acted, and its result did not come: " + cause.Error())
}

// taskPeer is a caller, or nobody, with the tasks extension among its capabilities.
type taskPeer struct{ caller mcp.Peer }

func (p taskPeer) Capabilities() json.RawMessage {
	var declared json.RawMessage
	if p.caller != nil {
		declared = p.caller.Capabilities()
	}
	return rawjson.Set(declared, "extensions", rawjson.Set(rawjson.Get(declared, "extensions"), mcp.ExtensionTasks, json.RawMessage("{}")))
}

func (p taskPeer) Request(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if p.caller == nil {
		return nil, mcp.MissingCapability(method, params)
	}
	return p.caller.Request(ctx, method, params)
}

func (p taskPeer) Notify(method string, params json.RawMessage) {
	if p.caller != nil {
		p.caller.Notify(method, params)
	}
}

func (p taskPeer) LogLevel() string {
	if p.caller == nil {
		return ""
	}
	return p.caller.LogLevel()
}

func (p taskPeer) Session() string {
	if p.caller == nil {
		return ""
	}
	return p.caller.Session()
}
