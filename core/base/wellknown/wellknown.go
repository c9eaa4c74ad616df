// Package wellknown fetches the metadata of OAuth and OpenID servers.
package wellknown

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// ErrNone says that the server answered, and has no such document.
var ErrNone = errors.New("there is no metadata")

// Fetch decodes the JSON document at an address. Many sites answer any address with a web page, which counts as none.
func Fetch(ctx context.Context, client *http.Client, address string, document any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	switch status := response.StatusCode; {
	case err != nil:
		return err
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		return fmt.Errorf("%.200q answered HTTP %d", address, status)
	case status != http.StatusOK || json.Unmarshal(text, document) != nil:
		return fmt.Errorf("%w at %.200q", ErrNone, address)
	}
	return nil
}

// Issuer returns an issuer's metadata from the first address of RFC 8414 or OpenID Connect where it has the needed members.
func Issuer(ctx context.Context, client *http.Client, issuer string, needed ...string) ([]byte, error) {
	address, err := url.Parse(issuer)
	if err != nil {
		return nil, err
	}
	origin, path := address.Scheme+"://"+address.Host, strings.TrimRight(address.EscapedPath(), "/")
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	var failure error
	for _, place := range slices.Compact([]string{oauth + path, openID + path, path + openID}) {
		var metadata json.RawMessage
		var members map[string]json.RawMessage
		switch err := Fetch(ctx, client, origin+place, &metadata); {
		case err != nil && !errors.Is(err, ErrNone):
			failure = cmp.Or(failure, err)
		case json.Unmarshal(metadata, &members) == nil && !slices.ContainsFunc(needed, func(name string) bool { return members[name] == nil }):
			return metadata, nil
		}
	}
	return nil, cmp.Or(failure, fmt.Errorf("%w for the issuer %.200q", ErrNone, issuer))
}
