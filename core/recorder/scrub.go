package recorder

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/core/activity"
	"mcpproxy/core/activity/target"
	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
	"mcpproxy/core/redact"
)

const (
	defaultPayloadLimit = 16 << 20
	maxReason           = 1000
	maxError            = 4096
	// lookahead is read past a cut, so that the redactor sees enough of a secret that straddles it.
	lookahead = 256
)

// SetPayloadLimit sets how many bytes of a call's arguments, and of its result, are stored. Zero is the default.
func (r *Recorder) SetPayloadLimit(limit int) {
	if limit <= 0 {
		limit = defaultPayloadLimit
	}
	r.payloadLimit.Store(int64(limit))
}

// scrubber caps and redacts other people's text, and notes whether it held a secret.
type scrubber struct {
	redactor     *redact.Redactor
	payloadLimit int
	found        bool
}

func (r *Recorder) newScrubber() scrubber {
	return scrubber{redactor: r.redactor, payloadLimit: int(r.payloadLimit.Load())}
}

// scrub returns the redacted start of data, which may share its memory, and whether that is not all of it.
func scrub[T string | []byte](s *scrubber, data T, limit int, redact func(T) (T, bool)) (T, bool) {
	if len(data) == 0 {
		return data, false
	}
	window := data[:min(len(data), limit+lookahead)]
	masked, found := redact(window)
	s.found = s.found || found
	if len(data) <= limit {
		return masked, false
	}
	// Masks shift the text, so the window's last bytes are dropped by count, wherever they now are.
	keep := len(masked)
	if len(window) < len(data) {
		keep = max(0, keep-lookahead)
	}
	kept := texts.Prefix(masked, min(keep, limit))
	return kept, len(window) < len(data) || len(kept) < len(masked)
}

func (s *scrubber) name(text string) string { return s.text(text, texts.MaxName) }

func (s *scrubber) text(text string, limit int) string {
	kept, wasCut := scrub(s, text, limit, s.redactor.Text)
	if wasCut {
		return texts.Valid(kept + texts.Ellipsis)
	}
	// A short string may be a slice of a large message, which a waiting row must not keep alive.
	return texts.Valid(strings.Clone(kept))
}

func (s *scrubber) intent(intent call.Intent) call.Intent {
	intent.Sensitivity, intent.Reason = s.name(intent.Sensitivity), s.text(intent.Reason, maxReason)
	return intent
}

// target takes masked arguments. The folder that locate adds has not been masked yet.
func (s *scrubber) target(arguments json.RawMessage, locate func(string) string) (string, activity.TargetKind) {
	found := target.Of(arguments, locate)
	if found.Kind == activity.TargetPath {
		found.Text = s.redactor.Redact(found.Text)
	}
	return found.Text, found.Kind
}

func (s *scrubber) response(result []byte) (string, bool) {
	kept, wasCut := scrub(s, result, s.payloadLimit, s.redactor.JSON)
	return texts.Valid(string(kept)), wasCut
}

// arguments returns valid JSON whatever it is given, since a refused call's arguments may be anything.
func (s *scrubber) arguments(arguments []byte) (json.RawMessage, bool) {
	kept, wasCut := scrub(s, arguments, s.payloadLimit, s.redactor.JSON)
	if len(arguments) == 0 || !wasCut && !rawjson.NestsOver(kept, rawjson.MaxDepth) && jsontext.Value(kept).IsValid(jsontext.AllowDuplicateNames(true)) {
		return bytes.Clone(kept), false
	}
	return rawjson.Truncated(kept), true
}
