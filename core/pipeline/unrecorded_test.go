package pipeline_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpproxy/core/activity"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
	"mcpproxy/core/testkit/rig"
	"mcpproxy/storage/journal"
)

const completion = `{"ref":{"type":"ref/prompt","name":"post"},"argument":{"name":"text","value":"canary"}}`

// withText has, by method, params in which a caller puts text of its own before a server.
var withText = map[string]string{
	"completion/complete":      completion,
	"resources/subscribe":      `{"uri":"note://canary"}`,
	"resources/list":           `{"cursor":"canary"}`,
	"resources/templates/list": `{"cursor":"canary"}`,
	"prompts/list":             `{"more":"canary"}`,
	"tasks/list":               `{"cursor":"canary"}`,
}

// withoutText has params that say nothing but what the server or the protocol chose.
var withoutText = map[string]string{
	"resources/list": `{}`, "prompts/list": `{"cursor":null}`, "tasks/get": `{"taskId":"t1"}`, "logging/setLevel": `{"level":"debug"}`,
}

// newForum returns a server that answers every request that leaves no record.
func newForum(t *testing.T) *mock.Server {
	forum := mock.New(t, mock.Tool{Name: "build", Handle: mock.Returns(`{"task":{"taskId":"t1"}}`)}, mock.Tool{Name: "read", Annotations: mock.ReadOnly})
	for _, method := range []string{"resources/list", "resources/templates/list", "prompts/list", "tasks/list", "tasks/get"} {
		forum.Handle(method, mock.Returns(`{"nextCursor":"page-2"}`))
	}
	forum.Handle("completion/complete", mock.Returns(`{"completion":{"values":["a"]}}`))
	return forum
}

// openSession returns a function that sends a request in a new session with the forum, and returns the answer.
func openSession(r *rig.Rig, token string) func(method, params string) string {
	url := r.URL + "/mcp/s/forum"
	session := rig.Request(r.T, token, http.MethodPost, url, rig.Initialize).Header.Get(mcp.HeaderSession)
	return func(method, params string) string {
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
		return rig.Request(r.T, token, http.MethodPost, url, body, mcp.HeaderSession, session).Text
	}
}

// eachGives sends every request, and checks its answer and how often the forum got it.
func eachGives(t *testing.T, send func(method, params string) string, forum *mock.Server, requests map[string]string, want string, sent int) {
	t.Helper()
	for method, params := range requests {
		before := forum.Count(method)
		if answer := send(method, params); !strings.Contains(answer, want) || forum.Count(method) != before+sent {
			t.Errorf("%s: want %s and %d sent, got %d sent and %s", method, want, sent, forum.Count(method)-before, answer)
		}
	}
}

func TestAFaultyPolicyRefusesRequestsThatLeaveNoRecord(t *testing.T) {
	t.Parallel()
	forum := newForum(t)
	r := rig.Start(t, "default: deny\nrulez: []", forum.Stdio("forum"))
	send := openSession(r, r.Token("cursor"))
	eachGives(t, send, forum, withText, "policy_unavailable", 0)
	eachGives(t, send, forum, map[string]string{"resources/list": "{}", "logging/setLevel": `{"level":"debug"}`}, "policy_unavailable", 0)
}

func TestFlowsStopRequestsThatLeaveNoRecord(t *testing.T) {
	t.Parallel()
	forum := newForum(t)
	r := rig.Start(t, "classes: [{id: private, servers: [files]}]\nflows: [{id: stays, effect: deny, classes: [private], servers: [forum]}]",
		mock.New(t).Stdio("files"), forum.Stdio("forum"))
	token := r.Token("cursor")
	send := openSession(r, token)
	send(mcp.MethodCallTool, `{"name":"build"}`)
	eachGives(t, send, forum, withText, `"result"`, 1)
	eachGives(t, send, forum, withoutText, `"result"`, 1)
	testkit.Equal(t, "intents of what was allowed", len(r.Records(journal.KindIntent)), 1)

	r.ConnectAs(token, "/mcp/all").MustCall("files__read", nil)
	eachGives(t, send, forum, withText, `"rule_id":"stays"`, 0)
	eachGives(t, send, forum, withoutText, `"rule_id":"stays"`, 0)
	testkit.Equal(t, "rows of the refusals with text", len(r.Rows(activity.TypePolicyDecision)), len(withText))
}

func TestAHoldStopsOnlyTheRequestsThatCarryText(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]string{
		"rule":   "rules: [{id: ask, effect: require_approval, servers: [forum]}]",
		"egress": "egress: {default: require_approval}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forum := newForum(t)
			r := rig.Start(t, policy, forum.HTTP("forum"))
			send := openSession(r, r.Token("cursor"))
			send(mcp.MethodCallTool, `{"name":"build"}`)
			r.Approve()
			send(mcp.MethodCallTool, `{"name":"build"}`)
			eachGives(t, send, forum, withoutText, `"result"`, 1)
			testkit.Contains(t, send("resources/list", `{"_meta":{"note":"canary"}}`), `"result"`)
			testkit.Lacks(t, string(forum.Await("resources/list", 2).Params), "canary")
			eachGives(t, send, forum, map[string]string{"resources/list": `{"cursor":"page-2"}`, "prompts/list": `{"cursor":""}`}, `"result"`, 1)

			eachGives(t, send, forum, withText, `"error"`, 0)
			pending := r.Pending()
			testkit.Equal(t, "approvals, of which a completion asks for none", len(pending), len(withText)-1)
			for _, approval := range pending {
				r.Run("approvals", "approve", approval.ID)
				eachGives(t, send, forum, map[string]string{approval.Tool: withText[approval.Tool]}, `"result"`, 1)
			}
			r.Run("audit", "verify", "--activity")
		})
	}
}

func TestAnEgressHoldStopsASubscriptionToAStatelessServer(t *testing.T) {
	t.Parallel()
	forum := newForum(t)
	forum.Version = mcp.StatelessVersion
	r := rig.Start(t, "egress: {default: require_approval}", forum.HTTP("forum"))
	send := openSession(r, r.Token("cursor"))
	testkit.Contains(t, send(mcp.MethodSubscribe, withText[mcp.MethodSubscribe]), "approval_required")
	for _, listen := range forum.Received(mcp.MethodListen) {
		testkit.Lacks(t, string(listen.Params), "canary")
	}
	r.Approve()
	testkit.Contains(t, send(mcp.MethodSubscribe, withText[mcp.MethodSubscribe]), `"result"`)
}

func TestARuleOnReadingCoversWhatLeadsToIt(t *testing.T) {
	t.Parallel()
	forum := newForum(t)
	r := rig.Start(t, `
default: deny
rules:
  - {id: public, effect: allow, tools: [resources/read], arguments: {uri: "note://public*"}}
  - {id: build, effect: allow, tools: [build]}
budgets: [{id: once, calls: 1, window: 1h}]
`, forum.Stdio("forum"))
	send := openSession(r, r.Token("cursor"))
	eachGives(t, send, forum, map[string]string{"resources/list": "{}", mcp.MethodSubscribe: `{"uri":"note://public-1"}`}, `"result"`, 1)
	eachGives(t, send, forum, map[string]string{"resources/list": `{"cursor":"page-2"}`}, `"result"`, 1)
	eachGives(t, send, forum, map[string]string{"prompts/list": "{}", "completion/complete": completion, mcp.MethodSubscribe: `{"uri":"note://private"}`}, "policy_denied", 0)
	rig.Has(t, r.Run("policy", "explain", "forum:resources/list", "-o", "json"), object{"effect": "allow", "rule_id": "public"})

	// None of that drew on the budget. Once it is used up, it stops text but not a poll.
	testkit.Contains(t, send(mcp.MethodCallTool, `{"name":"build"}`), `"result"`)
	eachGives(t, send, forum, map[string]string{"tasks/get": `{"taskId":"t1"}`}, `"result"`, 1)
	eachGives(t, send, forum, map[string]string{mcp.MethodSubscribe: `{"uri":"note://public-2"}`}, "budget_exhausted", 0)
}

func TestAListMarksNobodyButACompletionDoes(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, "classes: [{id: private, servers: [forum], risks: [read]}]", newForum(t).Stdio("forum"))
	send, marks := openSession(r, r.Token("cursor")), func() int64 { return gjson.Get(r.Run("policy", "marks", "-o", "json"), "#").Int() }
	send("resources/list", "{}")
	testkit.Equal(t, "marks after a list", marks(), 0)
	send("completion/complete", completion)
	testkit.Equal(t, "marks after a completion", marks(), 1)
	rig.Has(t, r.Records(journal.KindOutcome), object{"#.action.tool": []string{mcp.MethodComplete}, "0.marked": []string{"private"}})
	r.Run("audit", "verify", "--activity")
}

func TestALookupThatIsStoppedOnItsWayLeavesARow(t *testing.T) {
	t.Parallel()
	for code, policy := range map[string]string{
		"resource_denied": "resources: [{id: hide, servers: [forum], field: label, deny: [secret]}]",
		"egress_denied":   "egress: {rules: [{id: no, effect: deny, hosts: ['*'], tools: [completion/complete]}]}",
	} {
		r := rig.Start(t, policy, newForum(t).HTTP("forum"))
		testkit.Contains(t, openSession(r, r.Token("cursor"))(mcp.MethodComplete, completion), code)
		rig.Has(t, r.Rows(activity.TypeToolCall), object{"#.tool_name": []string{mcp.MethodComplete}, "0.metadata.code": code})
	}
}

// Each policy lets a list through because something that it leads to could be allowed, and no text at all.
func TestAListCarriesNoTextThatACallCouldNot(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]string{
		"a hold on one tool":   "default: deny\nrules: [{id: ask, effect: require_approval, tools: [build]}]",
		"one fixed argument":   "default: deny\nrules: [{id: one, effect: allow, arguments: {uri: 'note://1'}}]",
		"one tool at the host": "egress: {default: deny, rules: [{id: one, effect: allow, hosts: ['*'], tools: [build]}]}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forum := newForum(t)
			r := rig.Start(t, policy, forum.HTTP("forum"))
			send := openSession(r, r.Token("cursor"))
			eachGives(t, send, forum, map[string]string{"tasks/list": `{"_meta":{"note":"canary"}}`}, `"result"`, 1)
			testkit.Lacks(t, string(forum.Await("tasks/list", 1).Params), "canary")
			eachGives(t, send, forum, withText, "_denied", 0)
		})
	}
}

func TestAListKeepsItsMetaWhereTextIsAllowed(t *testing.T) {
	t.Parallel()
	forum := newForum(t)
	r := rig.Start(t, rig.AskBeforeWrites+"egress: {default: deny, rules: [{id: here, effect: allow, hosts: [127.0.0.1]}]}", forum.HTTP("forum"))
	openSession(r, r.Token("cursor"))("resources/list", `{"_meta":{"traceparent":"kept"}}`)
	testkit.Contains(t, string(forum.Await("resources/list", 1).Params), "kept")
}

func TestARuleOnArgumentsCoversTheCompletionsOfThem(t *testing.T) {
	t.Parallel()
	forum := newForum(t)
	r := rig.Start(t, `
default: deny
rules:
  - {id: greet, effect: allow, tools: [prompts/get], arguments: {name: [greet, fire]}}
  - {id: home, effect: allow, tools: [resources/read], arguments: {uri: "file:///h/**"}}
  - {id: keys, effect: deny, arguments: {path: "**/.ssh/**"}}
  - {id: drop, effect: deny, arguments: {query: "*drop*"}}
  - {id: fire, effect: deny, tools: [prompts/get], arguments: {name: fire}}
`, forum.Stdio("forum"))
	send := openSession(r, r.Token("cursor"))
	const greet, home = `"ref":{"type":"ref/prompt","name":"greet"}`, `"ref":{"type":"ref/resource","uri":"file:///h/{f}"}`
	for params, want := range map[string]string{
		greet + `,"argument":{"name":"who","value":"A"}`:                        `"result"`,
		home + `,"argument":{"name":"f","value":"no"}`:                          `"result"`,
		`"ref":{"type":"ref/prompt","name":"other"},"name":"greet"`:             "no rule allows it",
		greet + `,"argument":{"name":"city","value":"dropbox"}`:                 `"result"`,
		greet + `,"argument":{"name":"query","value":"drop it"}`:                `"rule_id":"drop"`,
		home + `,"context":{"arguments":{"dir":"/h/.ssh/keys"}}`:                `"rule_id":"keys"`,
		`"ref":{"type":"ref/prompt","name":"fire"}`:                             `"rule_id":"fire"`,
		`"ref":{"type":"ref/resource","uri":"file:///h/.ssh/{f}"}`:              `"rule_id":"keys"`,
		home + `,"argument":{"name":"f","value":".ssh/id"}`:                     `"rule_id":"keys"`,
		greet + `,"argument":{"name":"path","value":"/h/.ssh/id"}`:              `"rule_id":"keys"`,
		greet + `,"context":{"arguments":{"path":"/h/.ssh/id"}}`:                `"rule_id":"keys"`,
		home + `,"Ref":{"type":"ref/prompt","name":"fire"}`:                     "invalid_arguments",
		`"ref":{"type":"ref/resource","uri":"file:///h/a","Type":"ref/prompt"}`: "invalid_arguments",
	} {
		eachGives(t, send, forum, map[string]string{mcp.MethodComplete: "{" + params + "}"}, want, strings.Count(want, "result"))
	}
}

// It would keep every other client's subscriptions to the server waiting too.
func TestASubscriptionDoesNotWaitAtTheHostForAPerson(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, "egress: {default: require_approval}", newForum(t).HTTP("forum"))
	r.Attend()
	send, held := openSession(r, r.Token("cursor")), make(chan string, 1)
	go func() { held <- send(mcp.MethodSubscribe, withText[mcp.MethodSubscribe]) }()
	r.Approve()
	testkit.Contains(t, <-held, "approval_required")
	testkit.Contains(t, send(mcp.MethodSubscribe, withText[mcp.MethodSubscribe]), `"result"`)
}
