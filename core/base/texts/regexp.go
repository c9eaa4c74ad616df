package texts

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a pattern when it is first called, so that no start pays for it.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
