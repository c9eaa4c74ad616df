package oauth

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/textfile"
	"mcpproxy/core/config"
)

// errOtherIssuer marks the errors that name their own next step.
var errOtherIssuer = errors.New("its authorization server is not the expected one")

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

func onOrigin(address, origin string) bool {
	a, errA := url.Parse(address)
	b, errB := url.Parse(origin)
	return errA == nil && errB == nil && SameOrigin(a, b)
}

// checkName lets an origin speak for itself, since many services leave out a tenant's path.
// A person can accept another name, or the address whatever its name.
func (found authority) checkName(accepted string) error {
	if onOrigin(found.Issuer, found.address) || accepted != "" && (sameIssuer(found.Issuer, accepted) || sameIssuer(found.address, accepted)) {
		return nil
	}
	return fmt.Errorf(`%w: it is at %.200q and calls itself %.200[3]q. If both belong to the service, set "oauth": {"issuer": %.200[3]q}`,
		errOtherIssuer, found.address, found.Issuer)
}

// checkAnswer says whether what the browser brought back, a code or a refusal, is from another server (RFC 9207).
func (found authority) checkAnswer(answer url.Values) error {
	name := answer.Get("iss")
	if name == found.Issuer || name == found.address || name == "" && !found.AuthorizationResponseIssParameterSupported {
		return nil
	}
	return fmt.Errorf("the browser's answer does not name the issuer %.200q, so it may be from another authorization server", found.Issuer)
}

// binding says where a client secret belongs. It outlives a sign-out, and a change of the server's name or address.
type binding struct {
	// Issuer is empty if all that is known is the TokenURL of a sign-in by version 0.1.0.
	Issuer   string `json:"issuer,omitempty"`
	TokenURL string `json:"token_url"`
}

// bindingPath has too little of the secret's digest to confirm a guess by.
func (a *Account) bindingPath(secret string) string {
	return filepath.Join(filepath.Dir(a.marker()), "issuers", fmt.Sprintf("%.4x.json", sha256.Sum256([]byte(secret))))
}

func (a *Account) bind(secret string, b binding) error {
	if err := os.MkdirAll(filepath.Dir(a.bindingPath(secret)), 0o700); err != nil {
		return err
	}
	return textfile.Replace(a.bindingPath(secret), rawjson.Marshal(b))
}

// bindStored binds the secret of a grant that was stored before there were bindings.
func (a *Account) bindStored(g *grant) error {
	if _, err := os.Stat(a.bindingPath(g.ClientSecret)); g.ClientSecret == "" || err == nil {
		return nil
	}
	return a.bind(g.ClientSecret, binding{TokenURL: g.TokenURL})
}

// checkBinding says why the configured client secret may not go to an authorization server. It goes by the
// server's address, which the MCP server can change at will, and never by the name that the metadata claims.
func (a *Account) checkBinding(found authority, settings config.OAuth) error {
	if settings.ClientSecret == "" || settings.Issuer != "" && sameIssuer(found.address, settings.Issuer) {
		return nil
	}
	var b binding
	switch text, err := textfile.Read(a.bindingPath(settings.ClientSecret)); {
	case errors.Is(err, fs.ErrNotExist):
		// Anybody can claim the issuer's name, so the secret must then stay on its origin.
		if settings.Issuer == "" || sameIssuer(found.Issuer, settings.Issuer) && onOrigin(found.TokenEndpoint, settings.Issuer) {
			return nil
		}
		b.Issuer = settings.Issuer
	case err != nil:
		return err
	case json.Unmarshal(text, &b) != nil:
	case b.Issuer == "" && b.TokenURL == found.TokenEndpoint, b.Issuer != "" && sameIssuer(b.Issuer, found.address):
		return nil
	}
	return fmt.Errorf(`%w: the client secret is for %.200q, and the server now names %.200[3]q. If you trust that with it, set "oauth": {"issuer": %.200[3]q}`,
		errOtherIssuer, cmp.Or(b.Issuer, b.TokenURL, "another"), found.address)
}
