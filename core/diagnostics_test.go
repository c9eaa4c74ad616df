package core_test

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"testing"

	"github.com/tidwall/gjson"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
)

func TestOnlyAnAbsentCoreIsCalledNotRunning(t *testing.T) {
	t.Parallel()
	forbidden := api.NewClientWith(func(context.Context) (net.Conn, error) { return nil, fs.ErrPermission }, call.SourceCLI)
	if _, err := forbidden.Status(t.Context()); errors.Is(err, api.ErrNotRunning) || !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a socket that may not be opened gave %v", err)
	}
	home := testkit.NewHome(t)
	_, neverRan := home.API.Status(t.Context())
	home.Serve().Kill()
	_, killed := home.API.Status(t.Context())
	if !errors.Is(neverRan, api.ErrNotRunning) || !errors.Is(killed, api.ErrNotRunning) {
		t.Errorf("no socket gave %v, and a dead one %v", neverRan, killed)
	}
}

func TestAnErrorsRequestIDIsInTheLog(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	testkit.Check(t, os.Mkdir(core.Dir.Join("revocations.yaml"), 0o700))
	for want, request := range map[int][3]string{
		http.StatusNotFound:            {http.MethodGet, "/api/v1/servers/nothing/tools?apikey=canary"},
		http.StatusInternalServerError: {http.MethodPut, "/api/v1/policy", `{"policy":"default: allow","revocations":"subjects: [a]"}`},
	} {
		status, answer := core.Request(testkit.APIKey, request[0], request[1], request[2])
		testkit.Equal(t, "the status", status, want)
		log := core.Read(core.Dir.Join("logs", "core.log"))
		testkit.Contains(t, log, "request_id="+gjson.Get(answer, "request_id").Str)
		testkit.Lacks(t, log, "canary")
	}
}
