package search

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Describe returns the text of a tool's MCP definition.
func Describe(server string, tool gjson.Result) Document {
	var parameters, details strings.Builder
	for name, schema := range tool.Get("inputSchema.properties").ForEach {
		parameters.WriteString(name.Str + " ")
		details.WriteString(schema.Get("description").Str + " " + schema.Get("enum").Raw + " ")
	}
	return Document{
		Server: server, Name: tool.Get("name").Str,
		Description: tool.Get("title").Str + " " + tool.Get("description").Str,
		Parameters:  parameters.String(), Details: details.String(),
	}
}
