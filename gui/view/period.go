package view

// Period is a span of time that ends now. Span is as activity.ParseTime reads it.
type Period struct{ Label, Span string }

// Periods are the choices of a time filter.
var Periods = []Period{
	{"Last 15 minutes", "15m"}, {"Last hour", "1h"}, {"Last 24 hours", "24h"}, {"Last 7 days", "7d"}, {"Last 30 days", "30d"},
}
