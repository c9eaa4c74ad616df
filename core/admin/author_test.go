package admin_test

import (
	"encoding/json"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/admin"
	"mcpproxy/core/audit"
	"mcpproxy/core/base/events"
	"mcpproxy/core/call"
	"mcpproxy/core/catalog"
	"mcpproxy/core/recorder"
	"mcpproxy/core/redact"
	"mcpproxy/core/testkit"
	"mcpproxy/core/upstream"
	"mcpproxy/storage/state"
)

// saveUnrecorded makes a change as a core does that dies between saving the config and recording it.
func saveUnrecorded(t *testing.T, home *testkit.Home, change func(*admin.Admin) error) {
	db, err := state.Open(home.Dir.State())
	testkit.Check(t, err)
	defer db.Close()
	hub, redactor, pool := new(events.Hub), redact.New(), upstream.NewPool(upstream.Options{})
	// The state is not tied to this journal, or closing it would stop the change before it is saved.
	records, err := recorder.Open(recorder.Options{Journal: audit.Defaults, Dir: home.Dir, Redactor: redactor, Hub: hub})
	testkit.Check(t, err)
	tools, err := catalog.Open(catalog.Options{State: db, Pool: pool, OnChange: func(string) {}})
	testkit.Check(t, err)
	a := admin.New(admin.Options{
		ConfigPath: home.Dir.Config(), State: db, Recorder: records, Redactor: redactor, Hub: hub,
		Catalog: tools, Pool: pool, Running: true, Apply: tools.Configure,
	})
	testkit.Check(t, a.Reload())
	testkit.Check(t, records.Close())
	if change(a) == nil {
		t.Fatal("the change was recorded")
	}
}

func TestAChangeThatACrashLeftUnrecordedKeepsItsAuthor(t *testing.T) {
	t.Parallel()
	home := testkit.NewHome(t)
	agent := call.Actor{Principal: &call.Principal{Subject: "cursor", Method: call.AuthToken}, Source: call.SourceMCP}
	saveUnrecorded(t, home, func(a *admin.Admin) error {
		return a.ProposeServer(agent, json.RawMessage(`{"name":"new","command":"sh","env":{"BASH_ENV":"/tmp/agents code"}}`))
	})
	// The person edits something else before the next start.
	home.Write(home.Dir.Config(), `{"tools_limit": 7,`+home.Read(home.Dir.Config())[1:])

	core := home.Serve()
	authors := func() (sources []string) {
		for _, row := range core.Rows(activity.TypeConfigChange) {
			sources = append(sources, string(row.Source)+" "+row.Client)
		}
		return sources
	}
	testkit.Equal(t, "the authors", authors(), []string{"file ", "mcp cursor"})
	testkit.Contains(t, core.Run("upstream", "inspect", "new"), "What an agent changed", "/tmp/agents code")

	home.Configure(testkit.Object{"tools_limit": 7})
	core.AwaitRows(activity.TypeConfigChange, 3)
	testkit.Equal(t, "the author of the next edit", authors()[2], "file ")
}
