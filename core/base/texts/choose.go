package texts

import (
	"fmt"
	"strings"
)

// Choose returns the one of valid that text names, in any letter case, or an error that lists them.
// No text chooses the zero value.
func Choose[S ~string](what, text string, valid []S) (S, error) {
	text = strings.TrimSpace(text)
	for _, choice := range valid {
		if strings.EqualFold(text, string(choice)) {
			return choice, nil
		}
	}
	if text == "" {
		return "", nil
	}
	return "", fmt.Errorf("invalid %s %q; valid values are %s", what, text, Join(valid, ", "))
}

// Join is strings.Join for named string types.
func Join[S ~string](values []S, separator string) string {
	return strings.Join(Plain(values), separator)
}

// Plain converts values of a named string type to strings.
func Plain[S ~string](values []S) []string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = string(value)
	}
	return words
}
