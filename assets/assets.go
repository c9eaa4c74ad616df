// Package assets holds MCPProxy's icons. The SVG files are the drawings; render.sh makes the rest.
package assets

import _ "embed"

// Icon is the app's icon as a PNG.
//
//go:embed icon.png
var Icon []byte

// Logo is the app's icon as an SVG.
//
//go:embed icon.svg
var Logo []byte
