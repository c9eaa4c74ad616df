package activity_test

import (
	"slices"
	"testing"

	"mcpproxy/core/activity"
)

func TestFindGivesPlacesInTheTextAsItIs(t *testing.T) {
	for _, c := range []struct {
		text, wanted string
		want         []string
	}{
		{"Config/DATABASE.yml, database.yml", "database.YML", []string{"DATABASE.yml", "database.yml"}},
		{"\u212a is a Kelvin sign, Ⱥ grows: ПРИВЕТ", "привет", []string{"ПРИВЕТ"}},
		{"5 \u212a or 5 k", "K", []string{"\u212a", "k"}},
		{"\xff\xffab", "AB", []string{"ab"}},
		{"aaaaa", "aa", []string{"aa", "aa"}},
		{"anything", "", nil},
	} {
		var got []string
		for start, end := range activity.Find([]byte(c.text), c.wanted) {
			got = append(got, c.text[start:end])
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%q in %q gives %q", c.wanted, c.text, got)
		}
	}
}
