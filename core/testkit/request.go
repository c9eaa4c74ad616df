package testkit

import (
	"io"
	"net/http"
	"strings"
)

// Request sends a request over TCP with a bearer token, and returns the status and the body.
func (c *Core) Request(token, method, path, body string) (status int, answer string) {
	c.T.Helper()
	request, err := http.NewRequest(method, c.URL+path, strings.NewReader(body))
	Check(c.T, err)
	response, err := (&http.Client{Transport: Bearer(token)}).Do(request)
	Check(c.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	Check(c.T, err)
	return response.StatusCode, string(text)
}
