//go:build !linux && !darwin && !windows

package origin

import "errors"

func startOf(int) (string, error) { return "", errors.ErrUnsupported }
