package activity

import "time"

// Costs says what takes up the models' context. Every figure is an estimate in tokens.
type Costs struct {
	Window string    `json:"window"`
	Start  time.Time `json:"start_time,omitzero"`
	Total  Cost      `json:"total"`
	// Tools and Servers have those whose results cost the most, and those whose definitions do. They are ordered by results.
	Tools   []Cost       `json:"tools"`
	Servers []Cost       `json:"servers"`
	Search  SearchSaving `json:"tool_search"`
}

// Cost is that of one tool, of one server, or of them all.
type Cost struct {
	Server string `json:"server,omitempty"`
	Tool   string `json:"tool,omitempty"`
	// DefinitionTokens is what the tools that are on cost now, in each conversation that lists them.
	DefinitionTokens int `json:"definition_tokens"`
	// Calls and ResultTokens cover the period.
	Calls        int `json:"calls"`
	ResultTokens int `json:"result_tokens"`
}

// SearchSaving sets tool search beside listing every tool, over the period's conversations that used a built-in tool.
type SearchSaving struct {
	Conversations int `json:"conversations"`
	// ListedTokens is what those conversations would have been given, had each listed the tools that its client is offered now.
	ListedTokens int `json:"listed_tokens"`
	// BuiltinTokens is what they were given instead, and AnswerTokens what their Searches returned.
	BuiltinTokens int `json:"builtin_tokens"`
	Searches      int `json:"searches"`
	AnswerTokens  int `json:"answer_tokens"`
	// SavedTokens is ListedTokens less the other two. It is negative when search costs more.
	SavedTokens int `json:"saved_tokens"`
	// WrappedTokens is the definitions of wrapped servers, which their clients list whole, so that nothing of it is saved.
	WrappedTokens int `json:"wrapped_tokens"`
}
