package recorder

import (
	"testing"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/testkit"
)

func TestEveryMetadataFieldIsWrittenAsItsTagSays(t *testing.T) {
	for metadata := range testkit.OneFieldEach[activity.Call]() {
		testkit.Equal(t, "the metadata", string(encodeMetadata(metadata)), string(rawjson.Marshal(metadata)))
	}
}
