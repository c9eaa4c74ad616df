//go:build !linux

package textfile

// IsBeingWritten reports whether a program is known to have the file open for writing. Only Linux tells.
func IsBeingWritten(string) bool { return false }
