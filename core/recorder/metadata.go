package recorder

import (
	"encoding/json"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/call"
)

// encodeMetadata writes a call's metadata as its tags would, without reflection; a test holds the two together.
func encodeMetadata(m *activity.Call) json.RawMessage {
	b := rawjson.Builder(append(make([]byte, 0, 256+len(m.Intent.Reason)), '{')).
		OptionalText("internal_tool_name", m.InternalToolName).OptionalText("target_server", m.TargetServer).
		OptionalText("target_tool", m.TargetTool).OptionalText("tool_variant", m.ToolVariant)
	if m.Intent != (call.Intent{}) {
		b = b.Open("intent", '{').OptionalText("operation_type", string(m.Intent.Operation)).
			OptionalText("data_sensitivity", m.Intent.Sensitivity).OptionalText("reason", m.Intent.Reason).Close('}')
	}
	return json.RawMessage(b.OptionalText("client_name", m.ClientName).OptionalText("client_version", m.ClientVersion).
		OptionalText("code", m.Code).OptionalText("rule_id", m.RuleID).Close('}'))
}
