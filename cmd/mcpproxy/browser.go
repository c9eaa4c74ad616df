package main

import (
	"os"
	"os/exec"
	"runtime"
)

// openBrowser reports whether it could hand a web address to the desktop.
func openBrowser(url string) bool {
	command := exec.Command("xdg-open", url)
	switch {
	case runtime.GOOS == "darwin":
		command = exec.Command("open", url)
	case runtime.GOOS == "windows":
		command = exec.Command("rundll32", "url.dll,FileProtocolHandler", url)
	case os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "":
		return false
	}
	// xdg-open may run for as long as the browser does.
	return command.Start() == nil
}
