package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/catalog"
	"mcpproxy/core/config"
	"mcpproxy/core/pipeline"
)

const maxToolsDescribed = 5

type retrieveArguments struct {
	Query              string `json:"query"`
	Limit              whole  `json:"limit"`
	Detail             string `json:"detail"`
	ReadOnlyOnly       bool   `json:"read_only_only"`
	ExcludeDestructive bool   `json:"exclude_destructive"`
	ExcludeOpenWorld   bool   `json:"exclude_open_world"`
	IncludeDisabled    bool   `json:"include_disabled"`
}

func (a retrieveArguments) admits(tool *catalog.Tool) bool {
	excluded := a.ReadOnlyOnly && tool.Risk != call.Read || a.ExcludeDestructive && tool.MayDestroy || a.ExcludeOpenWorld && tool.OpenWorld
	return !excluded
}

type retrieved struct {
	// Tools is a []fullEntry or a []compactEntry.
	Tools             any           `json:"tools"`
	Query             string        `json:"query"`
	Total             int           `json:"total"`
	UsageInstructions string        `json:"usage_instructions"`
	SessionRisk       sessionRisk   `json:"session_risk"`
	Notice            string        `json:"notice,omitempty"`
	Disabled          []blockedTool `json:"disabled,omitempty"`
}

type fullEntry struct {
	Name         string          `json:"name"`
	Server       string          `json:"server"`
	Description  json.RawMessage `json:"description"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	Score        float64         `json:"score,omitzero"`
	CallWith     string          `json:"call_with"`
	Annotations  json.RawMessage `json:"annotations,omitzero"`
}

func newFullEntry(tool *catalog.Tool, score float64) fullEntry {
	entry := fullEntry{
		Name: tool.ID(), Server: tool.Server, Description: tool.Description, InputSchema: tool.InputSchema,
		Score: score, CallWith: tool.Risk.Variant(), Annotations: tool.Annotations,
	}
	if entry.Description == nil {
		entry.Description = json.RawMessage(`""`)
	}
	return entry
}

// blockedTool names a tool that cannot be called. Nothing else of it is shown.
type blockedTool struct {
	Name   string `json:"name"`
	Status string `json:"status"`
}

// sessionRisk sums up the tools within a caller's reach.
type sessionRisk struct {
	Level          string `json:"level"`
	HasWrite       bool   `json:"has_write_tools"`
	HasDestructive bool   `json:"has_destructive_tools"`
	HasOpenWorld   bool   `json:"has_open_world_tools"`
}

func riskOf(servers []*catalog.Server) (risk sessionRisk) {
	for _, s := range servers {
		risk.HasWrite = risk.HasWrite || s.Writes
		risk.HasDestructive = risk.HasDestructive || s.MayDestroy
		risk.HasOpenWorld = risk.HasOpenWorld || s.OpenWorld
	}
	switch {
	case risk.HasDestructive && risk.HasOpenWorld:
		risk.Level = "high"
	case risk.HasWrite:
		risk.Level = "medium"
	default:
		risk.Level = "low"
	}
	return risk
}

func (t *Tools) retrieveTools(ctx context.Context, c *invocation) *call.Result {
	given, err := decodeArguments[retrieveArguments](c.Arguments)
	view := c.view
	detail := cmp.Or(given.Detail, view.Config.ToolResponseMode)
	switch {
	case err != nil:
		return invalid("retrieve_tools: %v.", err)
	case strings.TrimSpace(given.Query) == "":
		return invalid("retrieve_tools needs a query that says what you want to do.")
	case detail != "full" && detail != "compact":
		return invalid("retrieve_tools: detail must be full or compact.")
	}
	limit := cmp.Or(max(int(given.Limit), 0), view.Config.ToolsLimit, catalog.MaxFound)
	accept := func(server *catalog.Server, tool *catalog.Tool) bool {
		return given.admits(tool) && view.Offers(server, tool)
	}
	servers := view.Servers()
	tools := catalog.Search(servers, given.Query, limit, accept)
	if len(tools) == 0 {
		if view = view.AwaitStartup(ctx); view != c.view {
			servers = view.Servers()
			tools = catalog.Search(servers, given.Query, limit, accept)
		}
	}

	summary := retrieved{
		Query: given.Query, Total: len(tools), SessionRisk: riskOf(servers), Notice: notice(view, servers, len(tools) == 0),
		UsageInstructions: "Call a tool with the tool that its call_with names, giving name, args and intent_reason.",
	}
	if view.Mode() == config.RoutingCode {
		summary.UsageInstructions = "Call a tool from code_execution with call_tool(server, tool, args)."
	}
	if given.IncludeDisabled {
		for _, f := range catalog.Search(servers, given.Query, limit, func(_ *catalog.Server, tool *catalog.Tool) bool { return !tool.Usable() }) {
			summary.Disabled = append(summary.Disabled, blockedTool{f.Tool.Server + ":" + shownName(f.Tool), toolState(f.Tool)})
		}
	}
	if detail == "compact" {
		summary.Tools = entriesOf(tools, newCompactEntry)
	} else {
		summary.Tools = entriesOf(tools, newFullEntry)
	}
	return success(summary)
}

func entriesOf[Entry any](tools []catalog.Found, entry func(*catalog.Tool, float64) Entry) []Entry {
	entries := make([]Entry, len(tools))
	for i, f := range tools {
		entries[i] = entry(f.Tool, f.Score)
	}
	return entries
}

func toolState(tool *catalog.Tool) string {
	if !tool.Enabled {
		return "disabled"
	}
	return string(tool.Status)
}

// notice says which servers' tools may be missing from a search.
func notice(view pipeline.View, servers []*catalog.Server, nothingFound bool) string {
	if len(servers) == 0 {
		return "There are no servers here yet. The user can add one with `mcpproxy upstream add`."
	}
	var notes []string
	for _, server := range servers {
		if len(server.Tools) > 0 {
			continue
		}
		connection := view.Connection(server)
		if connection.State == call.ServerConnecting || nothingFound && !slices.Contains([]call.ServerState{call.ServerReady, call.ServerDisabled}, connection.State) {
			notes = append(notes, connection.WhyNotReady(server.Config.Name))
		}
	}
	return strings.Join(notes, "\n")
}

func (t *Tools) describeTool(ctx context.Context, c *invocation) *call.Result {
	given, err := decodeArguments[struct {
		IDs []string `json:"tool_ids"`
	}](c.Arguments)
	if err != nil || len(given.IDs) == 0 || len(given.IDs) > maxToolsDescribed {
		return invalid("describe_tool needs tool_ids: an array of 1 to %d names in the form server:tool.", maxToolsDescribed)
	}
	type fault struct {
		ID          string `json:"id"`
		Error       string `json:"error"`
		Remediation string `json:"remediation"`
	}
	var described struct {
		Definitions []fullEntry `json:"definitions"`
		Errors      []fault     `json:"errors"`
	}
	for _, id := range given.IDs {
		serverName, toolName, _ := catalog.SplitID(id)
		tool, refusal := c.view.Tool(ctx, serverName, toolName)
		if refusal != nil {
			described.Errors = append(described.Errors, fault{id, string(refusal.Code), refusal.Message})
			continue
		}
		entry := newFullEntry(tool, 0)
		entry.OutputSchema = rawjson.Get(tool.Definition, "outputSchema")
		described.Definitions = append(described.Definitions, entry)
	}
	return success(described)
}

const maxSummaryLength = 160

// compactEntry is a tool in a few words. Lossy says that describe_tool has more to tell of its arguments.
type compactEntry struct {
	ID        string  `json:"id"`
	Score     float64 `json:"score"`
	Signature string  `json:"sig"`
	Summary   string  `json:"desc"`
	Lossy     bool    `json:"lossy"`
	CallWith  string  `json:"call_with"`
}

func newCompactEntry(tool *catalog.Tool, score float64) compactEntry {
	entry := compactEntry{ID: tool.ID(), Score: score, CallWith: tool.Risk.Variant()}
	entry.Summary, _, _ = strings.Cut(strings.TrimSpace(rawjson.GetString(tool.Description)), "\n")
	entry.Summary = texts.Cut(entry.Summary, maxSummaryLength)
	schema := gjson.ParseBytes(tool.InputSchema)
	required := schema.Get("required").Array()
	var parameters []string
	for name, property := range schema.Get("properties").ForEach {
		mark := "?"
		if slices.ContainsFunc(required, func(r gjson.Result) bool { return r.Str == name.Str }) {
			mark = ""
		}
		kind, exact := typeOf(property)
		parameters, entry.Lossy = append(parameters, name.Str+mark+": "+kind), entry.Lossy || !exact
	}
	entry.Signature = "(" + strings.Join(parameters, ", ") + ")"
	return entry
}

func typeOf(schema gjson.Result) (kind string, exact bool) {
	if choices := schema.Get("enum"); choices.IsArray() && len(choices.Raw) <= maxSummaryLength {
		var values []string
		for _, value := range choices.Array() {
			values = append(values, value.Raw)
		}
		return strings.Join(values, "|"), true
	}
	switch kind = schema.Get("type").Str; kind {
	case "array":
		kind, exact = typeOf(schema.Get("items"))
		return "[" + kind + "]", exact
	case "object", "":
		return cmp.Or(kind, "any"), false
	}
	return kind, !schema.Get("enum").Exists()
}
