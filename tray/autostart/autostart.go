// Package autostart starts the tray when the person logs in, by each system's own means:
// an XDG autostart entry, a launch agent, or the Run key of the registry.
// Each has Enabled, Enable(command) and Disable.
package autostart
