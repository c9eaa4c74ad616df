//go:build windows || darwin

package main

import "errors"

func hasDisplay() bool { return true }

func becomeCore([]string) error { return errors.ErrUnsupported }
