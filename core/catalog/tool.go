package catalog

import (
	"bytes"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
	"mcpproxy/core/config"
)

// Tool is one of a server's tools. Its raw fields are parts of Definition, as the server wrote them.
type Tool struct {
	Server, Name string
	Definition   json.RawMessage
	// Description is a JSON string, or nil.
	Description, InputSchema, Annotations json.RawMessage

	Risk call.Risk
	// OpenWorld is true unless the tool says that it reaches nothing outside.
	OpenWorld bool
	// MayDestroy is true unless the tool only reads, or says that it destroys nothing.
	MayDestroy bool
	Status     call.ToolStatus
	// Enabled is false for a tool that enabled_tools or disabled_tools leaves out.
	Enabled bool
}

// newTool returns nil for a definition without a name.
func newTool(server config.Server, definition json.RawMessage) *Tool {
	t := &Tool{Server: server.Name, Definition: definition, Status: call.ToolApproved}
	members := map[string]json.RawMessage{}
	for _, member := range rawjson.Others(definition) {
		members[member.Name] = member.Value
	}
	if t.Name = rawjson.GetString(members["name"]); t.Name == "" {
		return nil
	}
	t.Description, t.InputSchema, t.Annotations = members["description"], members["inputSchema"], members["annotations"]
	t.Enabled = server.AllowsTool(t.Name)
	t.classify(server.ToolRisks[t.Name])
	return t
}

func (t *Tool) classify(configured call.Risk) {
	hint := func(name string) string { return string(rawjson.Get(t.Annotations, name)) }
	switch {
	case configured != "":
		t.Risk = configured
	case hint("destructiveHint") == "true":
		t.Risk = call.Destructive
	case hint("readOnlyHint") == "true":
		t.Risk = call.Read
	default:
		t.Risk = call.Write
		t.MayDestroy = hint("destructiveHint") != "false"
	}
	t.MayDestroy = t.MayDestroy || t.Risk == call.Destructive
	t.OpenWorld = hint("openWorldHint") != "false"
}

// ID is the tool's name in the form server:tool.
func (t *Tool) ID() string { return t.Server + ":" + t.Name }

// SplitID undoes ID. A server's name has no colon; a tool's may.
func SplitID(id string) (server, tool string, ok bool) { return strings.Cut(id, ":") }

// Usable reports whether the tool may be shown to a model and called.
func (t *Tool) Usable() bool { return t.Enabled && t.Status == call.ToolApproved }

// Is reports whether a definition is the tool's, as far as a person reviews it.
func (t *Tool) Is(definition json.RawMessage) bool { return sameForReview(t.Definition, definition) }

// RiskOf returns the risk that a tool of the server would have with a definition, or "" for no definition.
func (s *Server) RiskOf(definition json.RawMessage) call.Risk {
	if tool := newTool(s.Config, definition); tool != nil {
		return tool.Risk
	}
	return ""
}

// Hash identifies what a person reviews in the tool.
func (t *Tool) Hash() string {
	return fmt.Sprintf("%x", sha256.Sum256(reviewed(t.Definition)))
}

// reviewed is a definition as a person reads it: keys in order, one value a line, and without
// the members that no model is shown and that some servers change at every start.
func reviewed(definition json.RawMessage) []byte {
	if len(definition) == 0 {
		return nil
	}
	text := jsontext.Value(rawjson.Canonical(rawjson.Without(definition, "_meta", "icons")))
	_ = text.Indent(jsontext.WithIndent("  "))
	return append(text, '\n')
}

func sameForReview(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || bytes.Equal(reviewed(a), reviewed(b))
}

const (
	// maxDirectName is the longest tool name that the common model APIs accept.
	maxDirectName = 64
	separator     = "__"
	// digestMark comes before the digest in a name that had to be changed.
	digestMark = "_-"
	// digestLength gives 60 bits, too many for a server to search for another tool's name.
	digestLength = 12
)

// DirectName is the name of a server's tool on the endpoints that list every tool: server__tool.
//
// It fits [A-Za-z0-9_-]{1,64} and depends on nothing but the pair, so no tool loses its name,
// or the permissions that a client keeps under it, when other tools come and go.
// A pair that does not fit, or that another pair could spell too, ends in a digest.
func DirectName(server, tool string) string {
	name := server + separator + tool
	safe := strings.Map(safeRune, name)
	splitsBack := strings.Index(name, separator) == len(server)
	if safe == name && splitsBack && len(name) <= maxDirectName && !endsInDigest(name) {
		return name
	}
	sum := sha256.Sum256([]byte(server + "\x00" + tool))
	digest := strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:digestLength])

	// The tool's name tells a model more than the server's, so the server's is cut first.
	const room, serverShare = maxDirectName - len(separator) - len(digestMark) - digestLength, 16
	server, tool = strings.Map(safeRune, server), strings.Map(safeRune, tool)
	server = server[:min(len(server), max(serverShare, room-len(tool)))]
	tool = tool[:min(len(tool), room-len(server))]
	return server + separator + tool + digestMark + digest
}

func endsInDigest(name string) bool {
	return len(name) > digestLength && strings.HasSuffix(name[:len(name)-digestLength], digestMark)
}

func safeRune(r rune) rune {
	if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '_'
}
