//go:build unix

package child

import (
	"strings"
	"testing"
)

func TestWhichVariablesAreInherited(t *testing.T) {
	folder := t.TempDir()
	check := func(entry, want string) {
		t.Helper()
		name, value, _ := strings.Cut(entry, "=")
		got, ok := inherit(strings.ToUpper(name), value)
		if !ok {
			got = "withheld"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", entry, got, want)
		}
	}
	for entry := range strings.FieldsSeq(`HOME=/home/me LC_ALL=C XDG_SESSION_TYPE=x11 DOCKER_HOST=ssh://me@box DOCKER_HOST=unix:///run/docker.sock
		DOCKER_HOST=tcp://10.0.0.1:2376 DOCKER_CONTEXT=colima DOCKER_TLS_VERIFY=1 SSH_AUTH_SOCK=/tmp/ssh-Xk3f9aQ2/agent.1 AWS_PROFILE=work AWS_DEFAULT_REGION=eu-west-1
		DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus,guid=3f2a9c0d4b5e6f708192a3b4c5d6e7f8 KUBECONFIG=/a:/b NVM_DIR=/nvm JAVA_HOME=/jdk GOPATH=/go
		PIP_INDEX_URL=https://pypi.example/simple npm_config_registry=https://npm.example:8443/@team/ GOPROXY=https://go.example,direct no_proxy=a,.b,::1
		OLLAMA_HOST=box:11434 PGPORT=5433 SOMETHING_NEW=https://api.example/v1 NODE_EXTRA_CA_CERTS=ca.pem GITHUB_TOKEN_FILE=/run/token
		SOMETHING_NEW=` + folder + ` GOOGLE_APPLICATION_CREDENTIALS=` + folder) {
		_, value, _ := strings.Cut(entry, "=")
		check(entry, value)
	}
	for entry := range strings.FieldsSeq(`GITHUB_TOKEN=canary AWS_SECRET_ACCESS_KEY=/canary/x AWS_ACCESS_KEY_ID=canary OPENAI_API_KEY=canary PGPASSWORD=canary
		UNKNOWN=canary PORT=3000 DATABASE_URL=postgres://me:canary@db/x DATABASE_URL=me:canary@tcp(db)/x API_URL=https://api.example/?token=canary-1234567
		SLACK_WEBHOOK_URL=https://hooks.example/a SENTRY_DSN=https://canary@sentry.example/1 APP_CONFIG={"k":"canary"} UV_INDEX_WORK_PASSWORD=canary
		MCPPROXY_DATA=/data MCP_AUDIT_OTLP_ENDPOINT=https://collector.example GIT_DIR=/one/.git CLAUDE_PROJECT_DIR=/one PWD=` + folder) {
		check(entry, "withheld")
	}
	check("HTTPS_PROXY=http://me:can@ary@proxy:3128", "http://proxy:3128")
	check("https_proxy=me:can/ary@proxy:3128", "proxy:3128")
	check("PIP_EXTRA_INDEX_URL=https://canary@a.example/simple https://me:can,ary@b.example/simple", "https://a.example/simple https://b.example/simple")
	check("UV_INDEX=work=https://a.example/simple?token=canary-1234567", "work=https://a.example/simple?token=[REDACTED]")
}
