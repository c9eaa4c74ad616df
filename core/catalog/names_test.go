package catalog

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Clients store permissions under these names, so they never change.
func TestDirectNamesAreFrozen(t *testing.T) {
	for _, c := range []struct{ server, tool, want string }{
		{"github", "create_issue", "github__create_issue"},
		{"files", "a__b", "files__a__b"},
		{"io.github.x/y", "a b", "io_github_x_y__a_b_-mqcnho2suarm"},
		{"files", strings.Repeat("long", 18), "files__longlonglonglonglonglonglong_-2tmgfas76awv"},
	} {
		if got := DirectName(c.server, c.tool); got != c.want {
			t.Errorf("DirectName(%q, %q) = %q, want %q", c.server, c.tool, got, c.want)
		}
	}
}

func TestDirectNamesFitAndDiffer(t *testing.T) {
	fits := regexp.MustCompile(`^[A-Za-z0-9_-]{1,49}$`)
	part := rapid.OneOf(rapid.StringMatching(`[a_. ]{1,4}`), rapid.StringMatching(`x{40,50}[é/_-]`))
	rapid.Check(t, func(t *rapid.T) {
		owners := map[string][2]string{}
		claim := func(pair [2]string) string {
			name := DirectName(pair[0], pair[1])
			if owner, taken := owners[name]; taken && owner != pair || !fits.MatchString(name) {
				t.Fatalf("%q is named %q, as is %q", pair, name, owner)
			}
			owners[name] = pair
			return name
		}
		for range 50 {
			name := claim([2]string{part.Draw(t, "server"), part.Draw(t, "tool")})
			server, tool, _ := strings.Cut(name, separator)
			claim([2]string{server, tool})
		}
	})
}
