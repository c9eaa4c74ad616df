package clients

import (
	"context"
	"slices"
	"strings"

	"mcpproxy/core/api"
	"mcpproxy/core/base/jsonc"
	"mcpproxy/core/call"
)

func isActive(name string) func(api.Token) bool {
	return func(t api.Token) bool { return t.Name == name && t.State == api.TokenActive }
}

// activeToken returns the client's token, or the zero value.
func activeToken(ctx context.Context, core *api.Client, id ID) (api.Token, error) {
	tokens, err := core.Tokens(ctx)
	if i := slices.IndexFunc(tokens, isActive(string(id))); i >= 0 {
		return tokens[i], nil
	}
	return api.Token{}, err
}

// renewToken gives a client a new token with the limits and the lifetime of its last one, unless that was revoked.
func renewToken(ctx context.Context, core *api.Client, id ID) (api.Token, error) {
	tokens, err := core.Tokens(ctx)
	if err != nil {
		return api.Token{}, err
	}
	var last api.Token
	for _, token := range tokens {
		if token.Name == string(id) {
			last = token
		}
	}
	request := api.TokenRequest{Grant: api.Grant{Name: string(id)}, Replace: true}
	if last.State == api.TokenActive || last.State == api.TokenExpired {
		if request.Grant = last.Grant; !last.ExpiresAt.IsZero() {
			request.ExpiresIn = last.ExpiresAt.Sub(last.CreatedAt).String()
		}
	}
	return core.CreateToken(ctx, request)
}

// secretOf finds a token's secret in a file that it was written to. Keeping it keeps running sessions alive.
func (l *ledger) secretOf(token api.Token, client Client) string {
	for _, path := range l.pathsOf(client.ID) {
		if c := l.Files[path]; token.ID != "" && c.TokenID == token.ID {
			if src, err := readSource(path, client.ID); err == nil {
				for _, entry := range src.list().Children() {
					if c.holdsToken(src, entry) {
						return src.secretIn(entry)
					}
				}
			}
		}
	}
	return ""
}

// holdsToken reports whether an entry is the one that connecting wrote, or a copy of it, under whatever name.
func (c *connection) holdsToken(src *source, entry *jsonc.Node) bool {
	return digest([]byte(src.secretIn(entry))) == c.TokenDigest
}

func (src *source) secretIn(entry *jsonc.Node) string {
	if secret := entry.Get(src.envKey(), call.TokenVariable); secret != nil {
		return secret.Text()
	}
	return strings.TrimPrefix(entry.Get(src.headersKey(), "Authorization").Text(), "Bearer ")
}
