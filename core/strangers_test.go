package core_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"mcpproxy/core/testkit"
	"mcpproxy/core/testkit/mock"
)

func dialAndSend(t *testing.T, core *testkit.Core, text string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(core.URL, "http://"))
	testkit.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, text)
	testkit.Check(t, err)
	testkit.Check(t, conn.SetReadDeadline(time.Now().Add(testkit.Patience)))
	return conn
}

func startOfUpload(path, token string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\n{", path, token)
}

func TestAStrangersStalledUploadEnds(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t)
	owners := dialAndSend(t, core, startOfUpload("/api/v1/admin/reports/usage", testkit.APIKey))
	var strangers []net.Conn
	for _, path := range []string{"/mcp", "/api/v1/tools/call", "/nowhere"} {
		strangers = append(strangers, dialAndSend(t, core, startOfUpload(path, "wrong")))
	}
	for _, conn := range strangers {
		answer, err := io.ReadAll(conn)
		testkit.Check(t, err)
		testkit.Contains(t, string(answer), "HTTP/1.1 40")
	}
	fmt.Fprint(owners, "}")
	testkit.Check(t, owners.(*net.TCPConn).CloseWrite())
	answer, _ := io.ReadAll(owners)
	testkit.Contains(t, string(answer), "HTTP/1.1 ")
	testkit.Lacks(t, string(answer), "timeout")
}

func TestStrangersCrowdOutOnlyEachOther(t *testing.T) {
	t.Parallel()
	core := testkit.Start(t, mock.New(t).Stdio("notes"))
	session := core.Connect("/mcp/all")
	const greeting = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
	first := dialAndSend(t, core, greeting)
	for range 600 {
		dialAndSend(t, core, greeting)
	}
	_, err := io.ReadAll(first)
	testkit.Check(t, err)
	testkit.Equal(t, "an earlier client's call", session.MustCall("notes__echo", testkit.Object{"text": "here"}), "here")
	status, _ := core.Request(testkit.APIKey, http.MethodGet, "/api/v1/status", "")
	testkit.Equal(t, "a later client's request", status, http.StatusOK)
	testkit.Contains(t, core.Run("status"), "running for")
}
