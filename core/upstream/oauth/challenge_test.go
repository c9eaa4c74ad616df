package oauth

import (
	"net/url"
	"testing"
)

func TestAddressesThatAServerMayName(t *testing.T) {
	for _, c := range []struct {
		server, named string
		allowed       bool
	}{
		{"https://mcp.example", "https://login.example/authorize", true},
		{"http://127.0.0.1:1", "http://localhost:2/authorize", true},
		{"https://mcp.example", "https://100.64.0.1/authorize", true},
		{"https://mcp.example", "https://0.0.0.0/authorize", false},
		{"https://mcp.example", "http://login.example/authorize", false},
		{"https://mcp.example", "https://LOCALHOST/authorize", false},
		{"https://mcp.example", "http://[::ffff:127.0.0.1]/authorize", false},
		{"http://127.0.0.1:1", "file://localhost/notes", false},
	} {
		server, _ := url.Parse(c.server)
		named, _ := url.Parse(c.named)
		if err := checkAddress(server, named); (err == nil) != c.allowed {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
