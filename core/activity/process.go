package activity

import (
	"encoding/json"

	"mcpproxy/core/call"
)

// Process says which of its server's processes a call was for. An imported row may have other metadata, and had the shared one.
func (r *Record) Process() call.Process {
	var metadata struct{ Process call.Process }
	_ = json.Unmarshal(r.Metadata, &metadata)
	return metadata.Process
}
