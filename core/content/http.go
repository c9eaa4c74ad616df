package content

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"

	"mcpproxy/core/call"
)

// longestFind keeps a search's work on each window small.
const longestFind = 1 << 10

// ParseQuery reads the parameters find, window, whole and raw.
func ParseQuery(values url.Values) (Query, error) {
	window, windowErr := strconv.Atoi(cmp.Or(values.Get("window"), "0"))
	whole, wholeErr := strconv.ParseBool(cmp.Or(values.Get("whole"), "false"))
	raw, rawErr := strconv.ParseBool(cmp.Or(values.Get("raw"), "false"))
	switch {
	case windowErr != nil || window < 0:
		return Query{}, call.Invalid.Errorf("invalid window %q; give a whole number, from 1", values.Get("window"))
	case wholeErr != nil || rawErr != nil:
		return Query{}, call.Invalid.Errorf("whole and raw must be true or false")
	case len(values.Get("find")) > longestFind:
		return Query{}, call.Invalid.Errorf("the text to find is over %d bytes; give a part of it", longestFind)
	}
	return Query{values.Get("find"), window, whole, raw}, nil
}

// Values is the inverse of ParseQuery.
func (q Query) Values() url.Values {
	return url.Values{"find": {q.Find}, "window": {strconv.Itoa(q.Window)}, "whole": {strconv.FormatBool(q.Whole)}, "raw": {strconv.FormatBool(q.Raw)}}
}

// ServeHTTP lets a browser show a picture, and only save anything else: a server's SVG or HTML must never be a page of ours.
func (f File) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	header, disposition := w.Header(), "attachment"
	if f.MediaType != "" {
		disposition = "inline"
	}
	header.Set("Content-Type", cmp.Or(f.MediaType, "application/octet-stream"))
	header.Set("Content-Disposition", disposition+`; filename="`+f.Name+`"`)
	header.Set("Content-Length", strconv.Itoa(len(f.Data)))
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	_, _ = w.Write(f.Data)
}
