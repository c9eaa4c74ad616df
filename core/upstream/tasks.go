package upstream

import (
	"encoding/json"
	"slices"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
)

// runningTask keeps the progress token of a request that was answered with a task, which reports under it until it ends.
type runningTask struct {
	id            string
	request       int64
	call          *relayed
	progressToken json.RawMessage
}

// followTask sees a response before the server's next message is read, which may be the task's first progress.
func (c *conn) followTask(x *exchange, response mcp.Message) {
	switch {
	case x.method == mcp.MethodTaskResult:
		c.forgetTask(rawjson.GetString(x.params, "taskId"))
	case x.method == mcp.MethodGetTask || x.method == mcp.MethodCancelTask:
		c.noteTaskStatus(response.Result)
	case x.progressToken != nil && rawjson.Get(x.params, "task") != nil:
		if id := rawjson.GetString(response.Result, "task", "taskId"); id != "" {
			c.mu.Lock()
			defer c.mu.Unlock()
			// Nobody need ask how a task ended, so entries can pile up.
			c.tasks = append(c.tasks[max(0, len(c.tasks)-MaxInFlight+1):], runningTask{id, x.id, x.call, x.progressToken})
		}
	}
}

func (c *conn) noteTaskStatus(task json.RawMessage) {
	if slices.Contains([]string{"completed", "failed", "cancelled"}, rawjson.GetString(task, "status")) {
		c.forgetTask(rawjson.GetString(task, "taskId"))
	}
}

func (c *conn) forgetTask(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tasks = slices.DeleteFunc(c.tasks, func(task runningTask) bool { return task.id == id })
}

func (c *conn) taskOf(request int64) (runningTask, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.tasks, func(task runningTask) bool { return task.request == request }); i >= 0 {
		return c.tasks[i], true
	}
	return runningTask{}, false
}
