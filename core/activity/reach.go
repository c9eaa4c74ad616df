package activity

import "time"

// Reach is how far back the log goes. A time is zero when there is nothing of its kind.
type Reach struct {
	OldestRow     time.Time `json:"oldest_row,omitzero"`
	OldestPayload time.Time `json:"oldest_payload,omitzero"`
}
