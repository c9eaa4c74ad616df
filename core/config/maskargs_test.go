package config_test

import (
	"strings"
	"testing"

	"mcpproxy/core/config"
)

func TestACommandsOwnPasswordFlagIsASecret(t *testing.T) {
	var s config.Server
	s.Command, s.Args = "/usr/bin/sshpass", []string{"-p", "swordfish", "ssh", "-p", "22", "host"}
	if got := strings.Join(s.Masked().Args, " ") + s.Redact(": swordfish is wrong"); got != "-p [REDACTED] ssh -p 22 host: [REDACTED] is wrong" {
		t.Errorf("got %s", got)
	}
}
