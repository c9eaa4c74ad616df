package mcp

import (
	"encoding/json"
	"slices"

	"mcpproxy/core/base/rawjson"
)

// The protocol versions that change how a connection works. Versions are dates, so they compare as strings.
const (
	// StatelessVersion has no handshake and no session: each request carries its version and capabilities.
	StatelessVersion = "2026-07-28"
	// HandshakeVersion is the newest version that opens with initialize.
	HandshakeVersion = "2025-11-25"
)

// Versions lists the protocol versions that we speak, newest first.
var Versions = []string{StatelessVersion, HandshakeVersion, "2025-06-18", "2025-03-26", "2024-11-05"}

func Supported(version string) bool { return slices.Contains(Versions, version) }

// Stateless reports whether a protocol version does without the handshake.
func Stateless(version string) bool { return version >= StatelessVersion }

// Keys of the _meta object.
const (
	MetaProgressToken      = "progressToken"
	MetaProtocolVersion    = "io.modelcontextprotocol/protocolVersion"
	MetaClientInfo         = "io.modelcontextprotocol/clientInfo"
	MetaClientCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaLogLevel           = "io.modelcontextprotocol/logLevel"
	MetaServerInfo         = "io.modelcontextprotocol/serverInfo"
	MetaSubscriptionID     = "io.modelcontextprotocol/subscriptionId"
	MetaRelatedTask        = "io.modelcontextprotocol/related-task"
)

// Extensions, as capabilities name them.
const (
	ExtensionApps  = "io.modelcontextprotocol/ui"
	ExtensionTasks = "io.modelcontextprotocol/tasks"
)

// Error codes that the stateless version adds.
const (
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
)

// Requests from a client.
const (
	MethodInitialize   = "initialize"
	MethodDiscover     = "server/discover"
	MethodPing         = "ping"
	MethodListTools    = "tools/list"
	MethodCallTool     = "tools/call"
	MethodGetPrompt    = "prompts/get"
	MethodReadResource = "resources/read"
	MethodSubscribe    = "resources/subscribe"
	MethodUnsubscribe  = "resources/unsubscribe"
	MethodListen       = "subscriptions/listen"
	MethodComplete     = "completion/complete"
	MethodSetLogLevel  = "logging/setLevel"
	MethodGetTask      = "tasks/get"
	MethodUpdateTask   = "tasks/update"
	MethodCancelTask   = "tasks/cancel"
	MethodTaskResult   = "tasks/result"
)

// Requests from a server.
const (
	MethodElicit    = "elicitation/create"
	MethodSample    = "sampling/createMessage"
	MethodListRoots = "roots/list"
)

// Notifications.
const (
	NotifyInitialized         = "notifications/initialized"
	NotifyCancelled           = "notifications/cancelled"
	NotifyProgress            = "notifications/progress"
	NotifyLog                 = "notifications/message"
	NotifyToolsChanged        = "notifications/tools/list_changed"
	NotifyPromptsChanged      = "notifications/prompts/list_changed"
	NotifyResourcesChanged    = "notifications/resources/list_changed"
	NotifyResourceUpdated     = "notifications/resources/updated"
	NotifyRootsChanged        = "notifications/roots/list_changed"
	NotifyListening           = "notifications/subscriptions/acknowledged"
	NotifyElicitationComplete = "notifications/elicitation/complete"
	NotifyTaskStatus          = "notifications/tasks/status"
)

// LogLevels lists the levels of log messages, least severe first.
var LogLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// Hello is what a server says about itself.
type Hello struct {
	Version                  string
	Capabilities, ServerInfo json.RawMessage
	Instructions             string
	// Meta and Extras are the further members of _meta and of the result, which pass through.
	Meta, Extras []rawjson.Member
}
