package activity

import "cmp"

// Expired returns what is left of a row when its arguments and response make room for newer ones.
func (r Record) Expired() Record {
	r.Arguments, r.Response, r.PayloadState = nil, "", cmp.Or(r.PayloadState, PayloadExpired)
	return r
}
