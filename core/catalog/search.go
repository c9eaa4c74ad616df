package catalog

import (
	"math"

	"mcpproxy/core/builtin/search"
)

const MaxFound = 100

type Found struct {
	Tool  *Tool
	Score float64
}

// Search ranks the tools of some servers that accept lets through, best first.
func Search(servers []*Server, query string, limit int, accept func(*Server, *Tool) bool) []Found {
	segments := make([]*search.Segment, len(servers))
	for i, server := range servers {
		segments[i] = server.Index
	}
	hits := search.Search(segments, query, min(limit, MaxFound), func(s, tool int) bool { return accept(servers[s], servers[s].Tools[tool]) })
	tools := make([]Found, len(hits))
	for i, hit := range hits {
		tools[i] = Found{servers[hit.Segment].Tools[hit.Document], math.Ceil(float64(hit.Score)*1000) / 1000}
	}
	return tools
}
