package oauth

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"mcpproxy/core/base/rawjson"
)

var errOtherIssuer = errors.New("its authorization server goes by a name on another origin")

// issuerCheck is the transport of one sign-in. The SDK accepts metadata only if it names exactly the
// issuer that it was fetched for, and many services leave out a tenant's path or name their main host.
// An origin may speak for itself, and a person can accept another. The SDK is then shown the name that it expects.
type issuerCheck struct {
	accepted string
	next     http.RoundTripper
	// expected and declared are set when they differ.
	expected, declared string
	// refusal is kept here, because the SDK's errors keep only its text.
	refusal error
}

func (c *issuerCheck) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	expected := issuerAskedFor(request)
	if err != nil || expected == nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	metadata, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	_ = response.Body.Close()
	if err != nil {
		return nil, err
	}
	if declared := rawjson.GetString(metadata, "issuer"); declared != "" && !sameIssuer(declared, expected.String()) {
		if address, err := url.Parse(declared); !sameIssuer(declared, c.accepted) && (err != nil || !SameOrigin(address, expected)) {
			c.refusal = fmt.Errorf(`%w: it is at %.200q and calls itself %.200[3]q. If both belong to the service, set "oauth": {"issuer": %.200[3]q}`,
				errOtherIssuer, expected, declared)
			return nil, c.refusal
		}
		c.expected, c.declared = expected.String(), declared
		metadata = rawjson.Set(metadata, "issuer", rawjson.AppendString(nil, c.expected))
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(metadata)), int64(len(metadata))
	return response, nil
}

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// issuerAskedFor returns the issuer whose metadata a request is for, before any redirect, or nil.
func issuerAskedFor(request *http.Request) *url.URL {
	for request.Response != nil && request.Response.Request != nil {
		request = request.Response.Request
	}
	for _, name := range []string{"/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"} {
		if before, after, found := strings.Cut(request.URL.Path, name); found && request.Method == http.MethodGet {
			issuer := *request.URL
			issuer.Path = before + after
			return &issuer
		}
	}
	return nil
}
