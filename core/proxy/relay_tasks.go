package proxy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/policy"
)

const (
	methodListTasks = "tasks/list"
	// maxTasksEach is how many of a principal's latest tasks stay within its reach.
	maxTasksEach = 10_000
	// largestHandle spares large results the search for a task's handle.
	largestHandle = 64 << 10
)

// taskTable says whose each task is. A server cannot, because it has one client: MCPProxy.
type taskTable struct {
	mu sync.Mutex
	// byID has the key of the owner by task id and server, since two servers may pick one id.
	byID    map[string]map[string]string
	byOwner map[string][]task
}

type task struct{ server, id string }

func (t *taskTable) add(owner string, created task) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID == nil {
		t.byID, t.byOwner = map[string]map[string]string{}, map[string][]task{}
	}
	owned := t.byOwner[owner]
	if len(owned) == maxTasksEach {
		oldest := owned[0]
		owned = owned[1:]
		if servers := t.byID[oldest.id]; servers[oldest.server] == owner {
			if delete(servers, oldest.server); len(servers) == 0 {
				delete(t.byID, oldest.id)
			}
		}
	}
	if t.byID[created.id] == nil {
		t.byID[created.id] = map[string]string{}
	}
	t.byID[created.id][created.server], t.byOwner[owner] = owner, append(owned, created)
}

// owners returns, by server, the key of the principal whose task has this id.
func (t *taskTable) owners(id string) map[string]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.byID[id])
}

// noteTask looks at each result of a server for the handle of a new task.
func (r *relay) noteTask(caller *Caller, server string, result json.RawMessage) {
	if len(result) > largestHandle || !bytes.Contains(result, []byte(`"taskId"`)) {
		return
	}
	id := rawjson.GetString(result, "task", "taskId")
	if rawjson.GetString(result, "resultType") == "task" {
		id = cmp.Or(rawjson.GetString(result, "taskId"), id)
	}
	if id != "" {
		r.tasks.add(caller.Principal.Key(), task{server, id})
	}
}

// relatedTask returns the id of the task that a notification is about, or "".
func relatedTask(method string, params json.RawMessage) string {
	if strings.HasPrefix(method, "notifications/tasks") {
		return rawjson.GetString(params, "taskId")
	}
	return rawjson.GetString(params, "_meta", mcp.MetaRelatedTask, "taskId")
}

// followTask passes a request about one of the caller's tasks to the server that has it.
func (p *Proxy) followTask(ctx context.Context, caller *Caller, method string, params json.RawMessage) (json.RawMessage, error) {
	var ids []string
	_ = rawjson.EachMember(params, func(name string, value json.RawMessage) error {
		// A server that ignores the case of keys could act on a second id.
		if strings.EqualFold(name, "taskId") {
			ids = append(ids, rawjson.GetString(value))
		}
		return nil
	})
	if len(ids) != 1 {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "%.100s needs one taskId", method)
	}
	var servers []string
	for server, owner := range p.relay.tasks.owners(ids[0]) {
		if owner == caller.Principal.Key() && p.visibleServer(caller, server) != nil {
			servers = append(servers, server)
		}
	}
	switch {
	case len(servers) == 0:
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "this client has no task %.100q; tasks do not outlast a restart of MCPProxy", ids[0])
	case len(servers) > 1:
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "several servers have a task %.100q; ask for it at /mcp/s/NAME", ids[0])
	case method == "tasks/get":
		return p.pollTask(ctx, caller, servers[0], method, params)
	case method == "tasks/result":
		return p.forward(ctx, caller, servers[0], method, params, activity.OperationRead)
	}
	return p.forward(ctx, caller, servers[0], method, params, activity.OperationWrite)
}

// pollTask is not recorded as a call, but its answer may hold the task's result, which flow rules must see.
func (p *Proxy) pollTask(ctx context.Context, caller *Caller, server, method string, params json.RawMessage) (json.RawMessage, error) {
	result, err := p.browse(ctx, caller, server, method, params)
	if err != nil || rawjson.Get(result, "result") == nil {
		return result, err
	}
	call := policy.Call{Principal: caller.Principal, Server: server, Tool: method, Risk: activity.OperationRead}
	if entry := p.Catalog.Snapshot().Server(server); entry != nil {
		call.Environment = entry.Config.Environment
	}
	if err := p.Guard.Label(call, result); err != nil {
		return nil, mcp.Errorf(mcp.CodeInternalError, "the task's result is withheld, because its data class cannot be recorded: %v", err)
	}
	return result, nil
}

// listTasks leaves other principals' tasks out of the server's list.
func (p *Proxy) listTasks(ctx context.Context, caller *Caller, params json.RawMessage) (json.RawMessage, error) {
	result, err := p.browse(ctx, caller, caller.Scope.Server, methodListTasks, params)
	if err != nil {
		return nil, err
	}
	var tasks []json.RawMessage
	_ = json.Unmarshal(rawjson.Get(result, "tasks"), &tasks)
	tasks = slices.DeleteFunc(tasks, func(listed json.RawMessage) bool {
		return p.relay.tasks.owners(rawjson.GetString(listed, "taskId"))[caller.Scope.Server] != caller.Principal.Key()
	})
	return rawjson.Edit(result, rawjson.Member{Name: "tasks", Value: rawjson.Marshal(tasks)}), nil
}
