package redact

import "strings"

// mediaStarts are how PNG, JPEG, GIF, WebP and WAV, PDF, MP3, Ogg and FLAC files start in base64. Some megabytes of that
// spell the start of a token by chance, and a mask in the middle would ruin the picture.
var mediaStarts = []string{"iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR", "JVBERi0", "SUQz", "T2dnUw", "ZkxhQw"}

func (s *scanner) onMedia() {
	for _, start := range mediaStarts {
		s.candidate[slot(trigram(start))] = true
	}
}

// mediaEnd returns the end of the encoded file that is the whole of a JSON string, or the data of a URL, from text[at:]. Without one it returns at.
func mediaEnd(text string, at int) int {
	const shortest = 256
	if before := byteAt(text, at-1); before != '"' && (before != ',' || !strings.HasSuffix(text[:at], ";base64,")) {
		return at
	}
	for _, start := range mediaStarts {
		if !strings.HasPrefix(text[at:], start) {
			continue
		}
		end := skip(text, at, func(c byte) bool { return base64Bytes[c] })
		end = skip(text, end, func(c byte) bool { return c == '=' })
		if end-at >= shortest && (end-at)%4 == 0 && (quoteAt(text, end) != "" || byteAt(text, end) == ')') {
			return end
		}
	}
	return at
}

var base64Bytes = func() (is [256]bool) {
	for c := range is {
		is[c] = isAlphanumeric(byte(c)) || c == '+' || c == '/'
	}
	return is
}()
