package main_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpproxy/core/api"
	"mcpproxy/core/call"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func TestTheDataMapAndUsageAreBoundToATenantAndOutliveTheRows(t *testing.T) {
	t.Parallel()
	home := testkit.EmptyHome(t)
	home.Configure(testkit.Object{"activity_max_records": 1}, mock.New(t).Stdio("notes"))
	home.Write(home.Dir.Policy(), `
rules: [{id: ask-first, effect: require_approval, tools: [write]}]
classes: [{id: private, servers: [notes], tools: [read]}]`)
	core := home.Serve()
	core.AwaitServers()
	token := func(grant api.Grant) string {
		created, err := core.API.CreateToken(t.Context(), api.TokenRequest{Grant: grant})
		if err != nil {
			t.Fatal(err)
		}
		return created.Secret
	}
	cursor := token(api.Grant{Name: "cursor", Tenant: "acme", Model: "model-1"})
	agent := core.ConnectAs(cursor, "/mcp")
	agent.MustCall("call_tool_read", notesCall("read", "", nil))
	agent.Call("call_tool_write", notesCall("write", "", nil))
	core.ConnectAs(token(api.Grant{Name: "ci-bot", Tenant: "other"}), "/mcp").MustCall("call_tool_read", notesCall("read", "", nil))

	reviewer := token(api.Grant{Name: "reviewer", Tenant: "acme", Scopes: []string{call.AdminScope}})
	for _, c := range []struct {
		token, body string
		status      int
		rows        string
	}{
		{reviewer, "", 200, `[["cursor","notes","read","model-1","private",1]]`},
		{reviewer, `{"since":"2999-01-01T00:00:00Z"}`, 200, `[]`},
		{reviewer, `{"tenant":"other"}`, 403, ""},
		{cursor, "", 403, ""},
		{testkit.APIKey, `{"tenant":"other"}`, 200, `[["ci-bot","notes","read","","private",1]]`},
	} {
		status, body := core.Request(c.token, http.MethodPost, "/admin/reports/data-map", c.body)
		if rows := gjson.Get(body, "data.rows.#.[subject,vendor,tool,model,class,count]").Raw; status != c.status || rows != c.rows {
			t.Errorf("%s: %d %s", c.body, status, body)
		}
	}

	running := core.Run("audit", "report", "--data-map", "--tenant", "acme")
	testkit.Contains(t, running, "subject,vendor,tool,model,class,count,first,last\ncursor,notes,read,model-1,private,1,")
	testkit.Lacks(t, running, "ci-bot")
	core.Stop()
	copied := filepath.Join(home.Path, "copy.db")
	home.Write(copied, home.Read(home.Dir.Activity()))
	testkit.Equal(t, "the report from a copy", home.Run("audit", "report", "--data-map", "--tenant", "acme", "--store", copied), running)

	total, _, _ := strings.Cut(home.Run("audit", "report", "--usage", "--tenant", "acme", "--format", "jsonl"), "\n")
	testkit.Equal(t, "one allow and one hold", gjson.Get(total, "[calls,allowed,held,denied,allow_share]").Raw, "[2,1,1,0,0.5]")
	if out := home.Try("audit", "report", "--data-map", "--store", "absent.db"); out.Code == 0 || !strings.Contains(out.Stderr, "absent.db") {
		t.Errorf("with no store: %+v", out)
	}
}
