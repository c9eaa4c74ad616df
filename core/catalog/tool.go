package catalog

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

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
	// AppOnly marks a tool that is for the buttons of an MCP App, and never for a model.
	AppOnly bool
	// NeedsTask says that the server runs the tool only as a task of version 2025-11-25.
	NeedsTask bool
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
	t.AppOnly = hidesFromModel(rawjson.Get(members["_meta"], "ui", "visibility"))
	t.NeedsTask = rawjson.GetString(members["execution"], "taskSupport") == "required"
	t.classify(server.ToolRisks[t.Name])
	return t
}

// hidesFromModel reads a visibility. One that is malformed hides the tool unless it plainly names the model.
func hidesFromModel(visibility json.RawMessage) bool {
	isModel := func(audience json.RawMessage) bool { return rawjson.GetString(audience) == "model" }
	return visibility != nil && string(visibility) != "null" && !isModel(visibility) && !slices.ContainsFunc(rawjson.Elements(visibility), isModel)
}

func (t *Tool) classify(configured call.Risk) {
	hint := func(name string) string { return string(rawjson.Get(t.Annotations, name)) }
	switch {
	case configured != "":
		t.Risk = configured
	// MCP gives destructiveHint a meaning only for a tool that is not read-only.
	case hint("readOnlyHint") == "true":
		t.Risk = call.Read
	case hint("destructiveHint") == "true":
		t.Risk = call.Destructive
	default:
		t.Risk = call.Write
		t.MayDestroy = hint("destructiveHint") != "false"
	}
	t.MayDestroy = t.MayDestroy || t.Risk == call.Destructive
	t.OpenWorld = hint("openWorldHint") != "false"
}

// IsUnrated reports whether the tool is a write of which neither its server nor a person has said whether it is destructive.
func (t *Tool) IsUnrated() bool { return t.MayDestroy && t.Risk == call.Write }

// Unlisted stands for a tool that a wrapped server does not list, but may have. It has no Definition.
func (s *Server) Unlisted(name string) *Tool {
	t := &Tool{Server: s.Config.Name, Name: name, Status: call.ToolApproved, Enabled: s.Config.AllowsTool(name)}
	t.classify(s.Config.ToolRisks[name])
	return t
}

// ID is the tool's name in the form server:tool.
func (t *Tool) ID() string { return t.Server + ":" + t.Name }

// SplitID undoes ID. A server's name has no colon; a tool's may.
func SplitID(id string) (server, tool string, ok bool) { return strings.Cut(id, ":") }

// Usable reports whether the tool may be listed and called.
func (t *Tool) Usable() bool { return t.Enabled && t.Status == call.ToolApproved }

// Is reports whether a definition is the tool's, as far as a person reviews it.
func (t *Tool) Is(definition json.RawMessage) bool { return sameForReview(t.Definition, definition) }

// KeepsRisk reports whether a tool of the server would have the risk that it has with another definition too.
func (s *Server) KeepsRisk(tool *Tool, definition json.RawMessage) bool {
	other := newTool(s.Config, definition)
	return other != nil && other.Risk == tool.Risk && other.MayDestroy == tool.MayDestroy
}

// Hash identifies what a person reviews in the tool, as the server spelt it.
func (t *Tool) Hash() string {
	return fmt.Sprintf("%x", sha256.Sum256(readable(underReview(t.Definition))))
}

const (
	// maxDirectName leaves room, in the 64 characters that model APIs accept, for a client's prefix such as mcp__mcpproxy__.
	maxDirectName = 49
	separator     = "__"
	// digestMark comes before the digest in a name that had to be changed.
	digestMark = "_-"
	// digestLength gives 60 bits, too many for a server to search for another tool's name.
	digestLength = 12
)

// DirectName is the name of a server's tool on the endpoints that list every tool: server__tool.
//
// It fits [A-Za-z0-9_-]{1,49} and depends on nothing but the pair, so no tool loses its name,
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
	const room, serverShare = maxDirectName - len(separator) - len(digestMark) - digestLength, 8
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
