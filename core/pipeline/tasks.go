package pipeline

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"mcpproxy/core/base/rawjson"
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
