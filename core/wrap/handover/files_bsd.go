//go:build unix && !linux

package handover

import "os"

func namelessFile() (*os.File, error) {
	file, err := os.CreateTemp("", "mcpproxy-wrap")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
