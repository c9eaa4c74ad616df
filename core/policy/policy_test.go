package policy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"mcpproxy/core/call"
)

func mustParse(t interface{ Fatal(...any) }, text string) *Policy {
	p, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// modelRule is a rule as the docs describe it. Its JSON is valid in a policy file.
type modelRule struct {
	ID           string              `json:"id"`
	Effect       call.Effect         `json:"effect"`
	Subjects     []string            `json:"subjects,omitempty"`
	Groups       []string            `json:"groups,omitempty"`
	Scopes       []string            `json:"scopes,omitempty"`
	Servers      []string            `json:"servers,omitempty"`
	Tools        []string            `json:"tools,omitempty"`
	Environments []string            `json:"environments,omitempty"`
	Risks        []string            `json:"risks,omitempty"`
	Arguments    map[string][]string `json:"arguments,omitempty"`
}

func (r modelRule) matches(request *call.Request, paths []string) bool {
	fits := func(patterns []string, names ...string) bool {
		for _, pattern := range patterns {
			for _, name := range names {
				if ok, _ := path.Match(pattern, name); ok {
					return true
				}
			}
		}
		return len(patterns) == 0
	}
	fitting := 0
	for _, p := range paths {
		if p = path.Clean(p); r.Effect != call.Allow {
			p = strings.ToLower(p)
		}
		if fits(r.Arguments["path"], p) {
			fitting++
		}
	}
	return fits(r.Subjects, request.Principal.Subject) && fits(r.Groups, request.Principal.Groups...) && fits(r.Scopes, request.Principal.Scopes...) &&
		fits(r.Servers, request.Server) && fits(r.Tools, request.Tool) && fits(r.Environments, request.Environment) && fits(r.Risks, string(request.Risk)) &&
		(r.Arguments == nil || fitting > 0 && (r.Effect != call.Allow || fitting == len(paths)))
}

func modelDecide(rules []modelRule, otherwise call.Effect, request *call.Request, paths []string) (call.Effect, string) {
	for _, effect := range []call.Effect{call.Deny, call.RequireApproval, call.Allow} {
		for _, rule := range rules {
			if rule.Effect == effect && rule.matches(request, paths) {
				return effect, rule.ID
			}
		}
	}
	return otherwise, ""
}

func TestDecideAgreesWithANaiveModel(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "b", "ab", "ba", "A"})
	some := func(from ...string) *rapid.Generator[[]string] { return rapid.SliceOfN(rapid.SampledFrom(from), 0, 2) }
	patterns := rapid.OneOf(rapid.Just[[]string](nil), some("a", "b", "ab", "a*", "*a", "?", "*", "[ab]b"))
	rule := rapid.Custom(func(t *rapid.T) modelRule {
		r := modelRule{Effect: rapid.SampledFrom(effects).Draw(t, "effect"), Risks: some("read", "write", "destructive").Draw(t, "risks")}
		for _, list := range []*[]string{&r.Subjects, &r.Groups, &r.Scopes, &r.Servers, &r.Tools, &r.Environments} {
			*list = patterns.Draw(t, "patterns")
		}
		if globs := some("/srv/*", "/etc/key", "/*/k?y").Draw(t, "globs"); len(globs) > 0 {
			r.Arguments = map[string][]string{"path": globs}
		}
		return r
	})
	rapid.Check(t, func(t *rapid.T) {
		// Rules that match nothing push the others across the words of the index.
		rules := slices.Repeat([]modelRule{{Effect: call.Deny, Tools: []string{"none"}}}, rapid.SampledFrom([]int{0, 60, 127}).Draw(t, "padding"))
		rules = append(rules, rapid.SliceOfN(rule, 0, 12).Draw(t, "rules")...)
		for i := range rules {
			rules[i].ID = fmt.Sprint("r", i)
		}
		otherwise := rapid.SampledFrom(effects).Draw(t, "default")
		text, _ := json.Marshal(map[string]any{"default": otherwise, "rules": rules})
		p := mustParse(t, string(text))
		for range 20 {
			paths := some("/srv/a", "/srv/../etc/key", "/SRV//key", "/etc/other").Draw(t, "paths")
			arguments, _ := json.Marshal(map[string]any{"path": paths})
			names := rapid.SliceOfN(name, 0, 2)
			request := &call.Request{Actor: call.Actor{Principal: &call.Principal{Subject: name.Draw(t, "subject"), Groups: names.Draw(t, "groups"), Scopes: names.Draw(t, "scopes")}},
				Server: name.Draw(t, "server"), Tool: name.Draw(t, "tool"), Environment: rapid.SampledFrom([]string{"", "a"}).Draw(t, "environment"),
				Risk: rapid.SampledFrom(call.Risks).Draw(t, "risk"), Arguments: arguments,
			}
			effect, id := modelDecide(rules, otherwise, request, paths)
			if got := p.Decide(request); got.Effect != effect || got.RuleID != id {
				t.Fatalf("got %s by %q, want %s by %q", got.Effect, got.RuleID, effect, id)
			}
			server := call.Request{Actor: call.Actor{Principal: request.Principal}, Server: request.Server, Environment: request.Environment}
			if effect != call.Deny && (p.Outlook(request).Effect == call.Deny || p.Outlook(&server).Effect == call.Deny) {
				t.Fatal("a call that can be made is not offered")
			}
		}
	})
}

func TestArguments(t *testing.T) {
	defer func(real func() string) { home = real }(home)
	home = func() string { return "/home/me" }
	for _, c := range []struct {
		effect, constraint string
		match, miss        []string
	}{
		{"deny", `path: "**/.ssh/**"`,
			[]string{`"/home/me/.ssh/id"`, `".ssh"`, `"~/.SSH/"`, `"/a/b/../.ssh/./id"`, `"C:\\Users\\me\\.ssh\\id"`, `"/a/\u002essh/id"`,
				`"file:///a/%2Essh/id"`, `["/tmp/a",[" .ssh/id"]]`, `{"nested":"/a/.ssh/id"}`, `"/ok","PATH":"/a/.ssh/id"`},
			[]string{`"/a/.ssh/../notes"`, `"/a/x.ssh/id"`, `null`, `[]`}},
		{"deny", `path: /etc/**`, []string{`"//etc/passwd"`, `"../../etc/passwd"`, `"file://localhost/etc/passwd"`}, []string{`"/srv/etc/a"`}},
		{"deny", `path: "**/.ssh/**"`, []string{`1,"paths":["/a/.ssh/id"]`, `"file:/a/%2essh/id"`}, nil},
		{"deny", `path: "~/.aws/**"`, []string{`"~/.aws/key"`, `"/home/me/.aws/key"`, `"~/../me/.aws"`, `".aws/key"`}, []string{`"/srv/.aws/key"`}},
		{"deny", `path: /home/me/site/private/`,
			[]string{`"~/site/private/a"`, `"private/a"`, `"./site/private"`, `"../private/a"`, `"file:/home/me/site/private/a"`, `"file://~/site/private/a"`},
			[]string{`"a"`, `"/private/a"`, `"docs/private/a"`, `"site/public"`}},
		{"deny", `path: private/**`, []string{`"./private/a"`, `"/srv/private/a"`, `"C:\\site\\private\\a"`}, []string{`"docs/private/a"`}},
		{"deny", `path: ['C:\Keys\*.pem', "https://example.com/admin/**"]`,
			[]string{`"file:///c:/keys/a.pem#top"`, `"keys/a.pem"`, `"C:/../Keys/a.pem"`, `"https://example.com/admin?tab=1"`}, []string{`"a.pem"`, `"admin"`}},
		{"allow", `path: ["SELECT *", "v[12]"]`, []string{`"SELECT a/b"`, `"v2"`}, []string{`"select 1"`, `" SELECT 1"`, `"v3"`, `["v1","DROP"]`}},
		{"allow", `path: ./**`, []string{`"a/b"`, `"./a"`}, []string{`"/etc/key"`, `"a/../../key"`, `"~/key"`, `"C:\\key"`, `"file:/etc/key"`, `"~/../key"`, `"C:/../key"`}},
		{"allow", `path: "~/docs/**"`, []string{`"~/docs/a"`, `"/home/me/docs/a"`}, []string{`"docs/a"`, `"/x/../~/docs/a"`, `"./~/docs/a"`}},
		{"deny", `path: [.env, "*drop table*", "café*"]`, []string{`"/srv/.env/."`, `"/* x */\nDROP TABLE a/b"`, `"cafe\u0301.txt"`}, []string{`".environment"`}},
		{"deny", `path.force: [true, 100]`, []string{`{"force":true}`, `[{"force":1e2}]`}, []string{`{"force":false}`, `true`}},
		{"deny", `"*": /etc/*`, []string{`1,"other":["/etc/a"]`}, []string{`"/srv"`}},
		{"allow", `path: [/srv/docs/**, 'C:\work\**']`,
			[]string{`"/srv/docs/a/../b"`, `["/srv/docs/a","C:\\work\\b"]`},
			[]string{`"/srv/docs/../key"`, `"/SRV/docs/a"`, `["/srv/docs/a","/etc"]`, `"/srv/docs/a","Path":"/etc"`, `[]`, `null`,
				`"/etc/x\\..\\..\\srv\\docs\\a"`, `"/srv/docs/..\\key"`, `" /srv/docs/a"`}},
		{"allow", `path: "https://example.com/docs/**"`,
			[]string{`"https://example.com/docs/a?b=/../c"`},
			[]string{`"https://other.example/../example.com/docs/a"`, `"https://example.com/docs/%2e%2e/admin"`, `"https://example.com/docs/%2e%2e/admin?%"`,
				`"https://example.com.other.example/docs/a"`}},
	} {
		p := mustParse(t, fmt.Sprintf("rules: [{id: r, effect: %s, arguments: {%s}}]", c.effect, c.constraint))
		for _, value := range slices.Concat(c.match, c.miss) {
			request := &call.Request{Actor: call.Actor{Principal: new(call.Principal)}, Tool: "t", Arguments: []byte(`{"path":` + value + `}`)}
			if matched := p.Decide(request).RuleID != ""; matched != slices.Contains(c.match, value) {
				t.Errorf("%s %s on %s: matched is %v", c.effect, c.constraint, value, matched)
			}
		}
	}
}

func TestARuleOnAPathCoversResourcesAndPrompts(t *testing.T) {
	p := mustParse(t, `rules: [{id: r, effect: deny, arguments: {path: "**/.ssh/**"}}]`)
	for method, params := range map[string]string{"resources/read": `{"uri":"file:///a/.ssh/id"}`, "prompts/get": `{"arguments":{"path":"~/.ssh/id"}}`} {
		if p.Decide(&call.Request{Actor: call.Actor{Principal: new(call.Principal)}, Tool: method, Arguments: []byte(params)}).Effect != call.Deny {
			t.Errorf("%s of %s is allowed", method, params)
		}
	}
}

func TestABudgetGoesByTheWallClock(t *testing.T) {
	budget, now := Budget{Calls: 1, Window: time.Hour}, time.Now()
	count, _ := budget.Draw(Count{}, now)
	if strings.Contains(count.Start.String(), "m=") {
		t.Error("the window is timed by a clock that stops during sleep")
	}
	setBack := now.AddDate(-1, 0, 0)
	count, room := budget.Draw(count, setBack)
	if _, roomLater := budget.Draw(count, setBack.Add(time.Hour)); room || !roomLater {
		t.Errorf("after the clock was set back there is room: %v, and an hour later: %v", room, roomLater)
	}
}

func TestABudgetCountsApartWhatPerNames(t *testing.T) {
	request := func(subject, server, tool string, risk call.Risk) *call.Request {
		return &call.Request{Actor: call.Actor{Principal: &call.Principal{Subject: subject}}, Server: server, Tool: tool, Risk: risk}
	}
	first := request("a", "files", "read", call.Read)
	others := map[string]*call.Request{
		"subject": request("b", "files", "read", call.Read), "server": request("a", "mail", "read", call.Read),
		"tool": request("a", "files", "list", call.Read), "risk": request("a", "files", "read", call.Write),
	}
	for per := range others {
		p := mustParse(t, "budgets: [{id: b, calls: 1, window: 1h, per: "+per+"}]")
		for differs, other := range others {
			// Another server's tool is another tool.
			want := differs == per || per == "tool" && differs == "server"
			if apart := p.draws(first)[0].Key != p.draws(other)[0].Key; apart != want {
				t.Errorf("per %s, with another %s: counted apart is %v", per, differs, apart)
			}
		}
	}
}

func TestEgress(t *testing.T) {
	p := mustParse(t, `
egress:
  default: deny
  rules:
    - {id: open, effect: allow, hosts: ["*.Example.com", "docs.example:443", 192.0.2.0/24, "[2001:db8::1]"]}
    - {id: team, effect: allow, hosts: [team.example], groups: [dev], environments: [prod]}
    - {id: not-bots, effect: deny, hosts: [api.example.com], subjects: [ci-bot]}`)
	for address, want := range map[string][2]string{ // for a call by ci-bot, and for a handshake
		"https://WWW.example.com./x": {"open", "open"}, "https://docs.example": {"open", "open"}, "http://docs.example": {},
		"http://[::ffff:192.0.2.7]:81": {"open", "open"}, "https://example.com": {}, "https://team.example": {"", "team"},
		"https://api.example.com": {"not-bots", "open"}, "https://[2001:DB8::1]": {"open", "open"},
	} {
		target, _ := url.Parse(address)
		request := &call.Request{Actor: call.Actor{Principal: &call.Principal{Subject: "ci-bot"}}, Tool: "t"}
		if got := [2]string{p.DecideEgress(request, target).RuleID, p.DecideEgress(new(call.Request), target).RuleID}; got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func TestScreen(t *testing.T) {
	const withheld = ""
	for _, c := range []struct{ options, doc, want string }{
		{"deny: x", `[{"l":["a"]},{"l":["a","X"]},{"l":[]},{},7,{"l":{"name":"a"}},{"l":"a","l":"x"}]`, `[{"l":["a"]},{"l":[]}]`},
		{"deny: x, optional: true", `[{},{"l":null},{"l":"x"}]`, `[{},{"l":null}]`},
		{"require: public", `[{"l":[]},{"l":["public"]}]`, `[{"l":["public"]}]`},
		{"deny: x, rows: data.items", `{"data":{"items":[{"l":"x"}],"n":1}}`, `{"data":{"n":1,"items":[]}}`},
		{"deny: x, rows: items", `{"l":"x","items":[]}`, withheld},
		{"deny: x, rows: items", `{"items":"[]","l":"a"}`, withheld},
		{"deny: x", `{"items":[{"l":"x"}]}`, withheld},
		{"deny: x", `[{"l":"a"}] and more`, withheld},
	} {
		p := mustParse(t, "resources: [{id: r, field: l, "+c.options+"}]")
		text, _ := json.Marshal(c.doc)
		got, _ := p.Screen(p.Resources.All[0], []byte(`{"content":[{"type":"text","text":`+string(text)+`}],"_meta":{"copy":"x"}}`))
		text, _ = json.Marshal(c.want)
		if want := `{"content":[{"type":"text","text":` + string(text) + `}]}`; string(got) != want && (c.want != withheld || got != nil) {
			t.Errorf("%s on %s: got %s", c.options, c.doc, got)
		}
	}
	p := mustParse(t, "resources: [{id: r, field: l, deny: x}]")
	for _, result := range []string{`{"content":[{"type":"image","data":""}]}`, `{"task":{"taskId":"1"}}`, `{"content":[],"structuredContent":{"l":"x"}}`} {
		if got, verdicts := p.Screen(p.Resources.All[0], []byte(result)); got != nil || verdicts[0].Effect != call.Deny {
			t.Errorf("%s was disclosed", result)
		}
	}
}

func BenchmarkDecideAmong1000Rules(b *testing.B) {
	for name, rule := range map[string]string{
		"names":     `{id: r%[1]d, effect: deny, subjects: [s%[1]d], servers: [files], tools: [t%[1]d]}`,
		"globs":     `{id: r%[1]d, effect: deny, groups: ["*%[1]d*"], servers: ["f*"], tools: ["*_%[1]d"]}`,
		"arguments": `{id: r%[1]d, effect: deny, servers: [files], arguments: {path: "**/private-%[1]d/**"}}`,
		"folders":   `{id: r%[1]d, effect: deny, servers: [files], arguments: {path: "/home/me/team-%[1]d/docs/**"}}`,
		"all match": `{id: r%[1]d, effect: allow, servers: [files]}`,
	} {
		text := []byte("rules:\n")
		for n := range 1000 {
			text = fmt.Appendf(text, "  - "+rule+"\n", n)
		}
		p := mustParse(b, string(text))
		request := &call.Request{Actor: call.Actor{Principal: &call.Principal{Subject: "s500", Groups: []string{"team-7", "all"}}}, Server: "files", Tool: "read_file",
			Risk: call.Read, Arguments: []byte(`{"path":"/home/me/projects/site/docs/index.md","head":20}`),
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				p.Decide(request)
			}
		})
	}
}

func BenchmarkDecideOnAMegabyteOfArguments(b *testing.B) {
	p := mustParse(b, `rules: [{id: r, effect: deny, arguments: {"*": ["**/.ssh/**", "/etc/**", "*drop table*"]}}]`)
	content, _ := json.Marshal(strings.Repeat("// See https://example.com/a?b, etc. Drop the table of ssh keys.\n", 16_000))
	request := &call.Request{Actor: call.Actor{Principal: new(call.Principal)}, Tool: "write_file", Arguments: fmt.Appendf(nil, `{"path":"a.go","content":%s}`, content)}
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		p.Decide(request)
	}
}

func BenchmarkScreen1000Rows(b *testing.B) {
	p := mustParse(b, "resources: [{id: r, rows: items, field: labels.name, deny: security}]")
	row := `{"title":"A title","body":"` + strings.Repeat("words ", 150) + `","labels":[{"name":"bug"},{"name":"ui"}]}`
	text, _ := json.Marshal(`{"items":[` + strings.Repeat(row+",", 999) + row + `]}`)
	result := fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, text)
	b.SetBytes(int64(len(result)))
	for b.Loop() {
		p.Screen(p.Resources.All[0], result)
	}
}

func BenchmarkReview1000SubjectsAnd1000Rules(b *testing.B) {
	text, members := []byte("rules:\n"), Members{}
	for n := range 1000 {
		text = fmt.Appendf(text, "  - {id: r%[1]d, effect: allow, groups: [g%[1]d]}\n", n)
		members[fmt.Sprint("g", n)] = []string{fmt.Sprint("s", n)}
	}
	for b.Loop() {
		mustParse(b, string(text)).Review(members, nil)
	}
}
