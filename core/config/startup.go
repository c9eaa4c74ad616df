package config

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"

	"mcpproxy/core/audit"
	"mcpproxy/core/base/jsonc"
	"mcpproxy/core/base/socket"
	"mcpproxy/core/base/textfile"
)

// Startup are the settings that a core reads once, when it starts.
type Startup struct {
	// PolicyPublicKey, when set, admits only policies that it has signed.
	PolicyPublicKey string
	// AdminApprovals is "required" when a change needs a second administrator, and else "off".
	AdminApprovals string
	OIDC           OIDC
	Journal        audit.Settings
	// RollupStore is the activity log that `audit report` reads, if it is not the data folder's.
	RollupStore string
}

// OIDC is the identity provider whose tokens are accepted. Issuer is empty when there is none.
type OIDC struct {
	Issuer, Audience, RequiredScope        string
	SubjectClaim, GroupsClaim, TenantClaim string
	// PublicOrigin is how clients reach the core when a TLS proxy stands in front of it.
	PublicOrigin string
}

func (s *Startup) table() []setting {
	return []setting{
		{"policy_public_key", "", parsed(&s.PolicyPublicKey, parsePublicKey)},
		{"admin_approvals", "off", choice(&s.AdminApprovals, "required", "off")},
		{"oidc_issuer", "", parsed(&s.OIDC.Issuer, parseIssuer)},
		{"oidc_audience", "", parsed(&s.OIDC.Audience, expandEnv)},
		{"oidc_subject_claim", "sub", parsed(&s.OIDC.SubjectClaim, expandEnv)},
		{"oidc_groups_claim", "groups", parsed(&s.OIDC.GroupsClaim, expandEnv)},
		{"oidc_tenant_claim", "", parsed(&s.OIDC.TenantClaim, expandEnv)},
		{"required_scope", "", parsed(&s.OIDC.RequiredScope, expandEnv)},
		{"public_origin", "", parsed(&s.OIDC.PublicOrigin, expandEnv)},
		{"audit_journal_dir", "", parsed(&s.Journal.Dir, parseFolder)},
		{"audit_checkpoint_export_dir", "", parsed(&s.Journal.ExportDir, parseFolder)},
		{"audit_checkpoint_records", strconv.Itoa(audit.Defaults.CheckpointRecords), count(&s.Journal.CheckpointRecords, 1, most)},
		{"audit_checkpoint_seconds", strconv.Itoa(audit.Defaults.CheckpointSeconds), count(&s.Journal.CheckpointSeconds, 1, most)},
		{"audit_segment_bytes", strconv.Itoa(audit.Defaults.SegmentBytes), count(&s.Journal.SegmentBytes, 1, most)},
		{"rollup_store", "", parsed(&s.RollupStore, parseFolder)},
	}
}

func parsePublicKey(text string) (string, error) {
	if _, err := audit.ParsePublicKey(text); text != "" && err != nil {
		return "", fmt.Errorf("is %w", err)
	}
	return text, nil
}

// PolicyKey returns PolicyPublicKey, or nil if there is none.
func (s Startup) PolicyKey() *audit.PublicKey {
	if key, err := audit.ParsePublicKey(s.PolicyPublicKey); err == nil {
		return &key
	}
	return nil
}

func parseIssuer(text string) (string, error) {
	address, err := url.Parse(text)
	if text != "" && (err != nil || address.Scheme != "https" && (address.Scheme != "http" || !socket.IsLoopback(address))) {
		return "", fmt.Errorf("must be an https URL, or http on this machine, not %q", text)
	}
	return text, nil
}

func (s *Startup) paths() []*string {
	return []*string{&s.Journal.Dir, &s.Journal.ExportDir, &s.RollupStore}
}

// Startup returns the start-up settings of the config at path. A relative path in the file starts
// at the file, and one in a variable at the working folder.
func (c *Config) Startup(path string) Startup {
	inForce, inFile := c.startup, c.inFile.startup
	for i, setting := range inForce.paths() {
		if *setting == "" {
			continue
		}
		if *setting == *inFile.paths()[i] && !filepath.IsAbs(*setting) {
			*setting = filepath.Join(filepath.Dir(path), *setting)
		}
		if absolute, err := filepath.Abs(*setting); err == nil {
			*setting = absolute
		}
	}
	return inForce
}

// LoadStartup is for a command, which must be able to read the log and the journal whatever is wrong.
// With a fault it still returns the settings that could be read, and defaults for the others.
func LoadStartup(path string) (_ Startup, fault error) {
	c, fault := LoadOrDefaults(path)
	if fault != nil {
		doc, _ := textfile.Read(path)
		root, _ := jsonc.Parse(doc)
		c = new(Config)
		c.inFile, c.Settings, _ = readSettings(root, nil)
	}
	return c.Startup(path), fault
}

// Changed returns the keys whose values differ in other.
func (s Startup) Changed(other Startup) (keys []string) {
	others := other.table()
	for i, setting := range s.table() {
		if setting.get() != others[i].get() {
			keys = append(keys, setting.key)
		}
	}
	return keys
}
