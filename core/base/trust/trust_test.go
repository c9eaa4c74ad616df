package trust

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachVariableAddsAnAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	file := filepath.Join(t.TempDir(), "company.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range variables {
		t.Setenv(name, "")
	}
	check := func(name, value, want string) {
		t.Setenv(name, value)
		defer t.Setenv(name, "")
		response, err := (&http.Client{Transport: Transport()}).Get(server.URL)
		got := fmt.Sprint(Explain(err))
		if err == nil {
			got = response.Proto
			_ = response.Body.Close()
		}
		if !strings.Contains(got, want) {
			t.Errorf("with %s=%s: got %s, want %s", name, value, got, want)
		}
	}
	check("NODE_EXTRA_CA_CERTS", "", "set NODE_EXTRA_CA_CERTS")
	check("REQUESTS_CA_BUNDLE", file+".gone", "REQUESTS_CA_BUNDLE names")
	check("SSL_CERT_DIR", filepath.Dir(file), "HTTP/2")
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"} {
		check(name, file, "HTTP/2")
	}
}
