package activity

import "time"

// Conversation sums up the calls that share a ConversationID.
type Conversation struct {
	ID      string    `json:"id"`
	Client  string    `json:"client"`
	Project string    `json:"project,omitempty"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
	Calls   int       `json:"calls"`
	// Errors counts the calls that did not succeed.
	Errors       int `json:"errors"`
	ResultTokens int `json:"result_tokens"`
}

// Conversations is one page of the conversations in which a filter selects a row, the last to be active first.
type Conversations struct {
	Conversations []Conversation `json:"conversations"`
	Total         int            `json:"total"`
	Limit         int            `json:"limit"`
	Offset        int            `json:"offset"`
}
