package catalog

import (
	"testing"

	"mcpproxy/core/call"
	"mcpproxy/core/config"
)

func TestSuggestionsAreCautiousAboutReads(t *testing.T) {
	for definition, want := range map[string]call.Risk{
		`"name":"listIssues"`: call.Read,
		`"name":"git_status","description":"Shows the working tree status"`: call.Read,
		`"name":"jira-create-issue"`:                                        call.Write,
		`"name":"git_clean"`:                                                call.Destructive,
		`"name":"run_query"`:                                                call.Destructive,
		`"name":"frobnicate"`:                                               "",
		`"name":"find_replace"`:                                             "",
		`"name":"get_or_create"`:                                            "",
		`"name":"get_message","description":"Gets the next message and deletes it"`: "",
		`"name":"get_image","description":"Saves an image to disk"`:                 "",
		`"name":"read_query","inputSchema":{"properties":{"sql":{}}}`:               "",
		`"name":"list","annotations":{"readOnlyHint":false}`:                        "",
		`"name":"delete","annotations":{"destructiveHint":false}`:                   "",
	} {
		if got := newTool(config.Server{}, []byte("{"+definition+"}")).SuggestedRisk(); got != want {
			t.Errorf("%s: got %q, want %q", definition, got, want)
		}
	}
}
