// Package assets holds MCPProxy's icons. The SVG files are the drawings; render.sh makes the rest.
package assets

import (
	"embed"
	"runtime"
)

// Icon is the app's icon as a PNG.
//
//go:embed icon.png
var Icon []byte

// Logo is the app's icon as an SVG.
//
//go:embed icon.svg
var Logo []byte

//go:embed tray/*.png tray/*.ico
var trayIcons embed.FS

type TrayIcon string

// The tray's icons. They differ in shape as well as colour.
const (
	TrayRunning   TrayIcon = "running"
	TrayStopped   TrayIcon = "stopped"
	TrayAttention TrayIcon = "attention"
)

// Colour returns the icon in the format that this system's tray reads.
func (i TrayIcon) Colour() []byte {
	if runtime.GOOS == "windows" {
		return i.file(".ico")
	}
	return i.file(".png")
}

// Template returns the icon as a macOS template image, which the menu bar tints.
func (i TrayIcon) Template() []byte { return i.file("-template.png") }

func (i TrayIcon) file(suffix string) []byte {
	data, err := trayIcons.ReadFile("tray/" + string(i) + suffix)
	if err != nil {
		panic(err)
	}
	return data
}
