package server

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpproxy/core/call"
	"mcpproxy/core/mcp"
	"mcpproxy/core/pipeline"
	"mcpproxy/core/upstream"
)

// These tests reach inside, because the times and numbers are too large for the built command.

func addSession(t *testing.T, table *sessionTable, owner string, id int) *session {
	t.Helper()
	s := &session{principal: owner, lastUsed: time.Now(), capabilities: []byte(`{"roots":{}}`)}
	s.caller.SessionID = strconv.Itoa(id)
	s.listener = &listener{Listener: pipeline.New(pipeline.Options{Pool: upstream.NewPool(upstream.Options{})}).Listen(&s.caller, s.announce)}
	if err := table.add(s); err != nil {
		t.Fatal(err)
	}
	return s
}

func recordedStream() (*stream, *httptest.ResponseRecorder) {
	out, recorder := new(stream), httptest.NewRecorder()
	out.start(recorder, httptest.NewRequest(http.MethodPost, "/mcp", nil))
	return out, recorder
}

func TestOnlyIdleSessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table sessionTable
		idle, listening := addSession(t, &table, "a", 1), addSession(t, &table, "a", 2)
		listening.listenOn(new(stream))
		time.Sleep(sessionIdleTime + time.Second)
		addSession(t, &table, "b", 3)
		if !idle.ended || table.find("a", "1") != nil || table.find("a", "2") != listening {
			t.Errorf("the table holds %v", table.byPrincipal)
		}
	})
}

func TestFullTableTakesFromWhoeverHasMost(t *testing.T) {
	var table sessionTable
	modest := addSession(t, &table, "modest", 0)
	for i := range maxSessions + 100 {
		addSession(t, &table, strconv.Itoa(i%20), i)
	}
	if table.count != maxSessions || modest.ended {
		t.Errorf("%d sessions, and the modest client's has ended: %v", table.count, modest.ended)
	}
}

func TestUnansweredQuestionIsWithdrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, recorder := recordedStream()
		out.keepAlive(heartbeatTime)
		request := &sessionRequest{session: addSession(t, new(sessionTable), "a", 1), out: out}
		_, err := request.Request(t.Context(), mcp.MethodListRoots, nil)
		out.close()
		if sent := recorder.Body.String(); !errors.Is(err, errUnanswered) || !strings.Contains(sent, ":\n\n") || !strings.Contains(sent, mcp.NotifyCancelled) {
			t.Errorf("got %v after sending %q", err, sent)
		}
	})
}

func TestAbandonedParkedCallEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var parked parking
		request, ended := new(statelessRequest), make(chan struct{})
		request.caller.Principal = call.Owner(call.AuthSocket)
		began := time.Now()
		request.state = parked.put(&statelessCall{request: request, end: func() { close(ended) }})
		<-ended
		if time.Since(began) != answerTime || parked.take(request) != nil {
			t.Errorf("the call ended after %v, and %d are still parked", time.Since(began), len(parked.calls))
		}
	})
}
