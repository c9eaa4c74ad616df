package redact_test

import (
	"strings"
	"testing"

	"mcpproxy/core/redact"
	"mcpproxy/core/testkit"
)

func TestAPictureThatSpellsATokenStaysWhole(t *testing.T) {
	token := "AKIA" + "QX7B2MZP4LR8TN3W"
	body := strings.Repeat("Ab3/", 70) + token + strings.Repeat("+9zQ", 70)
	picture := "iVBORw0KGgoA" + body
	for text, isMasked := range map[string]bool{
		`{"data":"` + picture + `"}`:                                false,
		`{"text":"![a](data:image/png;base64,` + picture + `)"}`:    false,
		`{"text":"{\"data\":\"` + picture + `\"}"}`:                 false,
		`{"data":"` + body + `"}`:                                   true,
		`{"data":"` + picture + ` and more"}`:                       true,
		`{"data":"` + picture + `","note":"use ` + token + ` now"}`: true,
	} {
		masked, found := redact.New().JSON([]byte(text))
		testkit.Equal(t, text[:30]+"…"+text[len(text)-20:], []bool{found, string(masked) != text}, []bool{isMasked, isMasked})
	}
}
