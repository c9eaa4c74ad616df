package redact

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

// A planted secret is gone whatever surrounds it: in text, in JSON, and in JSON inside JSON.
func FuzzAPlantedSecretIsGone(f *testing.F) {
	const known, body = "kn0wn-Secret-4f9a77", "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"
	f.Add("export A=", "; echo done")
	f.Add(`{"password": "`, "\\\n-----BEGIN PRIVATE KEY-----\n")
	f.Add("https://me:", "@host/\xff")
	redactor := New()
	redactor.Add(known)
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, body[:8]) {
			return
		}
		for secret, planted := range map[string]string{known: known, body: " ghp_" + body + " "} {
			text := before + planted + after
			if masked, found := redactor.Text(text); !found || strings.Contains(masked, secret) {
				t.Errorf("%q became %q", text, masked)
			}
			doc := []byte(text)
			for range 2 {
				doc, _ = json.Marshal(map[string]string{"text": string(doc)})
				if masked, found := redactor.JSON(doc); !found || bytes.Contains(masked, []byte(secret)) || !json.Valid(masked) {
					t.Errorf("%s became %s", doc, masked)
				}
			}
		}
	})
}

func FuzzMaskedJSONStaysJSON(f *testing.F) {
	for _, seed := range []string{
		`{"password":"hunter2hunter2","api_key":12345678901234,"token":{"a":["x"]}}`, `{"args":["--password","s3cr3t-v4lue","-p"],"url":"https://u:p4ssw0rd@h/?token=abcdef123456\u0026a"}`,
		`{"text":"{\"secret\":\"a\\\"b9x8y7z6w5\"}\nAuthorization: Bearer abc123def456ghi789\\"}`, `["-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA","x"]`, `{"name":"DB_PASSWORD","value":"x1y2z3`,
	} {
		f.Add([]byte(seed))
	}
	for _, example := range examples {
		plain := strings.NewReplacer("«", "", "»", "").Replace(example)
		f.Add([]byte(plain))
		f.Add([]byte(quote(plain)))
	}
	redactor := New()
	f.Fuzz(func(t *testing.T, doc []byte) {
		original := bytes.Clone(doc)
		masked, found := redactor.JSON(doc)
		if !bytes.Equal(doc, original) || json.Valid(doc) && !json.Valid(masked) || !found && !bytes.Equal(masked, doc) {
			t.Errorf("%q became %q; a secret was found: %v", original, masked, found)
		}
	})
}
