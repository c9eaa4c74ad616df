// Package macos does what a menu-bar app needs on macOS and Fyne leaves out:
// it receives files from the Finder, quits when the system asks, and stays out of the Dock.
package macos
