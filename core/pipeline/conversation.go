package pipeline

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/recorder"
)

// Stamp makes a request the caller's: it gives it an id, a time, a conversation and a project.
func (v View) Stamp(r *call.Request) {
	c := v.Caller
	r.Actor, r.ID, r.Started, r.Project = c.Actor, recorder.NewRequestID(), time.Now(), c.Project()
	if r.ConversationID == "" && c.IsAgent() {
		r.ConversationID = v.conversation(cmp.Or(conversationIn(r.Meta), c.Origin.Conversation), r)
	}
}

// Project is the folder that the caller works in, if that is known.
func (c *Caller) Project() string {
	if c.Origin.Project == "" && len(c.RootFolders) > 0 {
		return c.RootFolders[0]
	}
	return c.Origin.Project
}

// conversationIn returns the name that a request's _meta gives its conversation. MCP has no member for it.
func conversationIn(meta json.RawMessage) string {
	for _, member := range []string{"sessionId", "threadId", "conversationId", "vscode.conversationId", "openai/session"} {
		if name := rawjson.GetString(meta, member); name != "" {
			return name
		}
	}
	return ""
}

// conversation is the client's own name with a mark of its principal, so that nobody can write into another's.
// Without a name it stands for the longest-lived thing that is known of the client, none of which a restart of the core changes.
func (v View) conversation(name string, r *call.Request) string {
	const longestName = 64
	c := v.Caller
	isOdd := func(r rune) bool { return !strings.ContainsRune("-_0123456789", r) && (r|0x20 < 'a' || r|0x20 > 'z') }
	switch principal := c.Principal.Key(); {
	case len(name) > longestName || strings.ContainsFunc(name, isOdd) || v.pipeline.options.Redactor.Redact(name) != name:
		return digest(principal, "name", name)
	case name != "":
		return name + "." + digest(principal)
	case c.Origin.Process != "":
		return digest(principal, "process", c.Origin.Process, c.ClientName)
	case c.Bridge != "" || c.SessionID != "":
		return digest(principal, "connection", cmp.Or(c.Bridge, c.SessionID))
	default: // A stateless client has no connection.
		return digest(principal, "day", r.Started.Format(time.DateOnly), c.ClientName)
	}
}

func digest(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = rawjson.AppendString(text, part)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
