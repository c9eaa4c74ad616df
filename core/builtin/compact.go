package builtin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/catalog"
)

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
