package view

import "mcpproxy/core/call"

// Risk names a tool's risk, with the doubt about a write whose server does not say what it does.
func Risk(risk call.Risk, mayDestroy bool) string {
	if mayDestroy {
		return "may be destructive"
	}
	return string(risk)
}
