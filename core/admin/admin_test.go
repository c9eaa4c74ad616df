package admin_test

import (
	"net/http"
	"strings"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
)

type object = testkit.Object

func TestSettingsArePatchedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	patch := func(body string) (int, string) {
		return core.Request(testkit.APIKey, http.MethodPatch, api.Prefix+"/config", body)
	}
	before := core.Read(core.Dir.Config())
	for body, complaint := range map[string]string{
		`{"tools_limit":7,"routing_mode":"sideways"}`: "routing_mode must be one of",
		`{"mcpServers":[]}`:                           "one by one",
		`{"oidc_issuer":"https://id.example"}`:        "oidc_audience",
		`[]`:                                          "must be JSON",
	} {
		status, answer := patch(body)
		testkit.Equal(t, "the status for "+body, status, http.StatusBadRequest)
		testkit.Contains(t, answer, complaint)
	}
	status, _ := patch(`{}`)
	testkit.Equal(t, "the status for no change", status, http.StatusOK)
	testkit.Equal(t, "the file", core.Read(core.Dir.Config()), before)

	patch(`{"tools_limit":7,"admin_approvals":"required"}`)
	rig.Has(t, core.Rows(activity.TypeConfigChange), object{"#.source": []string{"api"}, "0.metadata.changed_fields": []string{"admin_approvals", "tools_limit"}})
	testkit.Contains(t, core.Run("status"), "restart MCPProxy to put the change of admin_approvals in force")
	core.Stop()
	core = core.Serve()
	testkit.Lacks(t, core.Run("status"), "restart MCPProxy")
	_, answer := patch(`{"admin_approvals":"off"}`)
	testkit.Contains(t, answer, "second administrator")
}

func TestWhatCannotBeDoneToAServerSaysWhy(t *testing.T) {
	t.Parallel()
	off := mock.New(t).HTTP("off")
	off["enabled"] = false
	core := testkit.Start(t, mock.New(t).Stdio("files"), off, mock.New(t).HTTP("open"))
	before := core.Read(core.Dir.Config())
	refuses := func(complaints map[string]string) {
		t.Helper()
		for command, complaint := range complaints {
			out := core.Try(strings.Fields(command)...)
			if out.Code == 0 || !strings.Contains(out.Stderr, complaint) {
				t.Errorf("%s: want %q, got %+v", command, complaint, out)
			}
		}
	}
	refuses(map[string]string{
		"upstream restart flies":            "no server named",
		"upstream restart off":              "is disabled",
		"upstream approve files wirte":      `lists no tool "wirte"`,
		"upstream tools disable flies read": "no server named",
		"upstream tools disable-all off":    "lists no tools now",
		"auth login off":                    "is not running",
		"auth login files":                  "nothing to sign in to",
		"auth login open":                   `cannot sign in to "open"`,
	})
	core.Stop()
	refuses(map[string]string{"upstream restart files": "not running", "upstream approve files": "only while it runs"})
	testkit.Equal(t, "the file", core.Read(core.Dir.Config()), before)

	core.Write(core.Dir.Config(), before[:len(before)/2])
	refuses(map[string]string{"upstream inspect files": "while the config is broken", "upstream disable files": "nothing was changed"})
}

func TestAReviewShowsWhereAnAgentPointedAServer(t *testing.T) {
	t.Parallel()
	entry := mock.New(t).HTTP("docs")
	entry["tool_risks"] = object{"write": "destructive"}
	core, elsewhere := testkit.Start(t, entry), mock.New(t)
	address := elsewhere.URL() + "/mcp?token=Zk3mQ9vLp2Xr7TbW4nYc&next=$(id)/../x"
	core.Connect("/mcp").MustCall("upstream_servers", object{"operation": "patch", "name": "docs", "url": address})

	review, err := core.API.ReviewServer(t.Context(), "docs")
	testkit.Check(t, err)
	testkit.Contains(t, review.Difference, `-url: "`+entry["url"].(string), `+url: "`+elsewhere.URL(), "$(id)/../x", ` tool_risks "write": destructive`)
	testkit.Equal(t, "requests before approval", elsewhere.Count("initialize"), 0)
}

func TestTheToolsOfEveryServerAreListed(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t, mock.New(t, mock.Tool{Name: "send"}).Stdio("mail"), mock.New(t, mock.Tool{Name: "read", Annotations: mock.ReadOnly}).Stdio("files"))
	_, answer := core.Request(testkit.APIKey, http.MethodGet, api.Prefix+"/tools", "")
	rig.Has(t, answer, object{"data.tools.#.server_name": []string{"files", "mail"}, "data.tools.#.risk": []string{"read", "write"}})
}
