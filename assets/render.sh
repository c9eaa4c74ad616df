#!/bin/sh
# Renders every bitmap in this folder from the SVG drawings. The results are committed,
# so only someone who changes a drawing needs rsvg-convert, ImageMagick and png2icns.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

png() { rsvg-convert --width "$2" --height "$2" "$1"; }

# ico DRAWING OUTPUT SIZE...
ico() {
	drawing=$1 output=$2
	shift 2
	rm -f "$work"/layer-*
	for size; do png "$drawing" "$size" >"$work/layer-$(printf %03d "$size").png"; done
	convert "$work"/layer-* "$output"
}

png icon.svg 256 >icon.png
for size in 16 24 32 48 64 128; do png icon.svg $size >sizes/$size.png; done
ico icon.svg icon.ico 16 24 32 48 64 128

# macOS draws an app's tile on 824 of 1024 points.
for size in 16 32 128 256 512 1024; do
	png icon.svg $((size * 88 / 100 & ~1)) | convert - -background none -gravity center -extent ${size}x$size "PNG32:$work/mac-$size.png"
done
png2icns icon.icns "$work"/mac-*.png >/dev/null

echo '.shield { fill: #FFF !important } .mark { stroke: #000 !important }' >"$work/mask.css"
for state in running stopped attention; do
	drawing=tray/$state.svg
	ico "$drawing" tray/$state.ico 16 20 24 32 48
	# The systray library garbles the colour of half-transparent pixels on Linux,
	# so this one has none, and is large enough for the panel's scaling to smooth it.
	png "$drawing" 96 | convert - -channel A -threshold 50% +channel -strip PNG32:tray/$state.png
	# A macOS template image is black with the mark cut out. The stopped one is dimmed, as the system's own are.
	opacity=1
	[ $state != stopped ] || opacity=0.5
	rsvg-convert --width 64 --height 64 --background-color black --stylesheet "$work/mask.css" "$drawing" |
		convert - -alpha off -evaluate multiply $opacity -background black -alpha shape -strip PNG32:tray/$state-template.png
done
