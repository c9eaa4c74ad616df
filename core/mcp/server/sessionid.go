package server

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/pipeline"
)

// handshake is what a client said of itself in initialize. Its session's id spells it out, so that a later run of the core
// can take the session up with nothing stored: some clients never initialize again.
//
// The id is RANDOM RUN . HANDSHAKE . CHECK. The check ties it to one credential and endpoint, and needs no secret:
// whoever makes up an id gets only what initialize would give, and can never arrive at another credential's.
type handshake struct {
	version, clientName, clientVersion string
	capabilities                       json.RawMessage
}

const (
	idRandomLength, idRunLength = 20, 6
	// maxSessionID is well under what HTTP clients and reverse proxies allow a header.
	maxSessionID = 2 << 10
)

// commonParts keep ids short, since every record has one. Each is written as a control character, which JSON never holds.
var commonParts = []string{
	`["2025-11-25","`, `["2025-06-18","`, `["2025-03-26","`, `"roots":{"listChanged":true}`, `"roots":`, `"elicitation":`, `"sampling":`, `"form":{}`, `"url":{}`,
	`"experimental":`, `"extensions":`, `"io.modelcontextprotocol/`, `"mimeTypes":["text/html;profile=mcp-app"]`, `"tasks":`, `"requests":`, `-mcp-client`, `","`,
}

func swapCommonParts(text string, shorten bool) string {
	var pairs []string
	for i, part := range commonParts {
		if short := string(rune(i)); shorten {
			pairs = append(pairs, part, short)
		} else {
			pairs = append(pairs, short, part)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (h handshake) sessionID(run string, p *call.Principal, scope pipeline.Scope) string {
	// Of capabilities that are too long to carry, those are kept that say what the client can be asked.
	askable := slices.DeleteFunc(rawjson.Others(h.capabilities), func(m rawjson.Member) bool { return !slices.Contains(questionCapabilities, m.Name) })
	var id string
	for _, capabilities := range []json.RawMessage{h.capabilities, rawjson.Edit(nil, askable...), emptyObject} {
		text := swapCommonParts(string(rawjson.Marshal([]any{h.version, h.clientName, h.clientVersion, capabilities})), true)
		if id = rand.Text()[:idRandomLength] + run + "." + base64.RawURLEncoding.EncodeToString([]byte(text)) + "."; len(id) <= maxSessionID {
			break
		}
	}
	return id + idCheck(id, p, scope)
}

// earlierHandshake reads the id of a session that an earlier run opened for this credential and endpoint.
func earlierHandshake(id, run string, p *call.Principal, scope pipeline.Scope) (_ handshake, ok bool) {
	parts := strings.Split(id, ".")
	if len(parts) != 3 || len(id) > 2*maxSessionID || strings.HasSuffix(parts[0], run) || parts[2] != idCheck(strings.TrimSuffix(id, parts[2]), p, scope) {
		return handshake{}, false
	}
	text, err := base64.RawURLEncoding.DecodeString(parts[1])
	said := rawjson.Elements([]byte(swapCommonParts(string(text), false)))
	if err != nil || len(said) != 4 {
		return handshake{}, false
	}
	return handshake{rawjson.GetString(said[0]), rawjson.GetString(said[1]), rawjson.GetString(said[2]), said[3]}, true
}

func idCheck(id string, p *call.Principal, scope pipeline.Scope) string {
	// A new token of the same name is another credential, but a client renews an OIDC token by itself.
	var token string
	if p.Method == call.AuthToken {
		token = p.TokenID
	}
	// With commonParts in it, a version that has other ones refuses an id that it would misread.
	sum := sha256.Sum256(rawjson.Marshal([]any{id, p.Key(), token, scope.Mode, scope.Profile, scope.Server, commonParts}))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}
