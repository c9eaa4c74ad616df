package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/api"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/mcp"
	"mcpproxy/core/testkit"
)

const answersAll = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`

var (
	eras = []string{mcp.HandshakeVersion, mcp.StatelessVersion}
	web  = &http.Client{Timeout: 2 * testkit.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64, ExpectContinueTimeout: testkit.Patience}}
)

// client writes and reads the wire format by hand, because the SDKs hide and change too much of it.
type client struct {
	t                                          testing.TB
	url, token, version, capabilities, session string
	// meta holds further members of each stateless request's _meta.
	meta []rawjson.Member
}

func owner(core *testkit.Core, version, path string) *client {
	return (&client{t: core.T, url: core.URL + path, token: testkit.APIKey, version: version, capabilities: answersAll}).open()
}

// stranger connects with a new token of the given subject.
func stranger(core *testkit.Core, subject, version, path string) *client {
	return (&client{t: core.T, url: core.URL + path, token: newToken(core, api.Grant{Name: subject}), version: version, capabilities: answersAll}).open()
}

func newToken(core *testkit.Core, grant api.Grant) string {
	core.T.Helper()
	token, err := core.API.CreateToken(context.Background(), api.TokenRequest{Grant: grant})
	if err != nil {
		core.T.Fatal(err)
	}
	return token.Secret
}

func (c *client) greet() *reply {
	if mcp.Stateless(c.version) {
		return c.start(mcp.MethodDiscover, "{}")
	}
	return c.start(mcp.MethodInitialize, fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":"wire","version":"1"}}`, c.version, c.capabilities))
}

func (c *client) open() *client {
	c.t.Helper()
	greeting := c.greet()
	greeting.result()
	c.session = greeting.header.Get(mcp.HeaderSession)
	return c
}

func (c *client) newRequest(method string, body io.Reader) *http.Request {
	request, _ := http.NewRequestWithContext(c.t.Context(), method, c.url, body)
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Authorization": {"Bearer " + c.token}, mcp.HeaderVersion: {c.version},
	}
	if c.session != "" {
		request.Header.Set(mcp.HeaderSession, c.session)
	}
	return request
}

// prepare gives every request the id 1, as some real clients do.
func (c *client) prepare(method, params string) *http.Request {
	m := mcp.Message{ID: json.RawMessage("1"), Method: method, Params: json.RawMessage(params)}
	if !mcp.Stateless(c.version) {
		return c.newRequest(http.MethodPost, bytes.NewReader(m.Append(nil)))
	}
	meta := rawjson.Edit(rawjson.Edit(rawjson.Get(m.Params, "_meta"), c.meta...),
		rawjson.Member{Name: mcp.MetaProtocolVersion, Value: rawjson.Marshal(c.version)},
		rawjson.Member{Name: mcp.MetaClientCapabilities, Value: json.RawMessage(c.capabilities)},
		rawjson.Member{Name: mcp.MetaClientInfo, Value: json.RawMessage(`{"name":"wire","version":"1"}`)})
	m.Params = rawjson.Edit(m.Params, rawjson.Member{Name: "_meta", Value: meta})
	request := c.newRequest(http.MethodPost, bytes.NewReader(m.Append(nil)))
	request.Header.Set(mcp.HeaderMethod, method)
	if subject, named := mcp.Subject(method, m.Params); named {
		request.Header.Set(mcp.HeaderName, mcp.EncodeHeader(subject))
	}
	return request
}

// start returns once the reply's headers have come.
func (c *client) start(method, params string) *reply { return c.exchange(c.prepare(method, params)) }

func (c *client) post(body string) *reply {
	return c.exchange(c.newRequest(http.MethodPost, strings.NewReader(body)))
}

func (c *client) exchange(request *http.Request) *reply {
	c.t.Helper()
	response, err := web.Do(request) //nolint:bodyclose // The reply reads it to its end, or the test's context does.
	if err != nil {
		c.t.Fatal(err)
	}
	r := &reply{t: c.t, status: response.StatusCode, header: response.Header, body: response.Body}
	if r.header.Get("Content-Type") == "text/event-stream" {
		r.events = mcp.NewEventReader(response.Body)
	}
	return r
}

func toolCall(name, arguments string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, arguments)
}

func (c *client) call(name, arguments string) json.RawMessage {
	c.t.Helper()
	return c.start(mcp.MethodCallTool, toolCall(name, arguments)).result()
}

// converse makes a request and gives answer to each question, in the way of the client's version.
func (c *client) converse(method, params, answer string) (final mcp.Message, questions []mcp.Message) {
	c.t.Helper()
	for r := c.start(method, params); ; {
		m := r.next()
		switch {
		case m.IsRequest():
			questions = append(questions, m)
			c.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, answer)).text()
		case rawjson.GetString(m.Result, "resultType") == "input_required":
			_ = rawjson.EachMember(rawjson.Get(m.Result, "inputRequests"), func(_ string, question json.RawMessage) error {
				questions = append(questions, mcp.Message{Method: rawjson.GetString(question, "method"), Params: rawjson.Get(question, "params")})
				return nil
			})
			r = c.start(method, retry(params, m.Result, answer))
		case m.Method == "":
			return m, questions
		}
	}
}

// retry is the params with which a stateless client answers an input_required result.
func retry(params string, inputRequired json.RawMessage, answer string) string {
	var answers []rawjson.Member
	_ = rawjson.EachMember(rawjson.Get(inputRequired, "inputRequests"), func(key string, _ json.RawMessage) error {
		answers = append(answers, rawjson.Member{Name: key, Value: json.RawMessage(answer)})
		return nil
	})
	return string(rawjson.Edit([]byte(params),
		rawjson.Member{Name: "inputResponses", Value: rawjson.Edit(nil, answers...)},
		rawjson.Member{Name: "requestState", Value: rawjson.Get(inputRequired, "requestState")}))
}

// listen opens the stream of notifications that belong to no request, subscribed to uris.
func (c *client) listen(uris ...string) *reply {
	c.t.Helper()
	if !mcp.Stateless(c.version) {
		for _, uri := range uris {
			c.start(mcp.MethodSubscribe, fmt.Sprintf(`{"uri":%q}`, uri)).result()
		}
		return c.exchange(c.newRequest(http.MethodGet, nil))
	}
	r := c.start(mcp.MethodListen, fmt.Sprintf(`{"notifications":%s}`, rawjson.Marshal(mcp.Interests{Tools: true, Prompts: true, Resources: true, URIs: uris})))
	r.expect(mcp.NotifyListening)
	return r
}

type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   io.ReadCloser
	events *mcp.EventReader
}

func (r *reply) text() []byte {
	r.t.Helper()
	defer r.body.Close()
	text, err := io.ReadAll(r.body)
	if err != nil {
		r.t.Fatal(err)
	}
	return text
}

func (r *reply) next() mcp.Message {
	r.t.Helper()
	var data []byte
	if r.events == nil {
		data = r.text()
	} else if event, err := r.events.Next(); err != nil {
		r.t.Fatalf("the stream ended: %v", err)
	} else {
		data = event.Data
	}
	m, err := mcp.Parse(data)
	if err != nil {
		r.t.Fatalf("status %d with %.300s: %v", r.status, data, err)
	}
	return m
}

// expect returns the params of the next message, which must have the given method.
func (r *reply) expect(method string) json.RawMessage {
	r.t.Helper()
	m := r.next()
	// The news of a server's first tools may come late on a busy machine.
	for m.Method == mcp.NotifyToolsChanged && method != m.Method {
		m = r.next()
	}
	if m.Method != method {
		r.t.Fatalf("got %.300s, want %s", m.Append(nil), method)
	}
	return m.Params
}

func (r *reply) result() json.RawMessage {
	r.t.Helper()
	m := r.next()
	if m.Result == nil {
		r.t.Fatalf("got %.300s, want a result", m.Append(nil))
	}
	return m.Result
}

func (r *reply) refused(status int, code int64, words string) {
	r.t.Helper()
	if m := r.next(); r.status != status || m.Error == nil || m.Error.Code != code || !strings.Contains(m.Error.Message, words) {
		r.t.Errorf("got status %d with %.300s, want %d with error %d that says %q", r.status, m.Append(nil), status, code, words)
	}
}

func (r *reply) foundNoSession() {
	r.t.Helper()
	if text := r.text(); r.status != http.StatusNotFound || !bytes.Contains(text, []byte("send initialize again")) {
		r.t.Errorf("got status %d with %.300s, want 404", r.status, text)
	}
}

func contains[T ~string | ~[]byte](t testing.TB, got T, wants ...string) {
	t.Helper()
	testkit.Contains(t, string(got), wants...)
}

// rows waits until the activity log has exactly count rows that pass the filter.
func rows(core *testkit.Core, filter activity.Filter, count int) (found []activity.Record) {
	core.T.Helper()
	testkit.Eventually(core.T, fmt.Sprintf("%d rows of %+v", count, filter), func() bool {
		page, _ := core.API.Activity(context.Background(), activity.Query{Filter: filter, Limit: activity.MaxLimit})
		found = page.Activities
		return len(found) >= count
	})
	if len(found) != count {
		core.T.Fatalf("%d rows of %+v, want %d", len(found), filter, count)
	}
	return found
}

func calls(tool string) activity.Filter {
	return activity.Filter{Types: []activity.Type{activity.TypeToolCall}, Tool: tool}
}
