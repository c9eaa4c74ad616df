// Package version holds the release that this program was built from.
package version

// Number is set at link time from FyneApp.toml.
var Number = "dev"
