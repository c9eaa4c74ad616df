package clients

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"mcpproxy/core/base/datadir"
	"mcpproxy/core/base/jsonc"
	"mcpproxy/core/base/textfile"
	"mcpproxy/core/config"
)

const (
	ledgerName    = "clients.json"
	ledgerVersion = 1
)

// The ledger remembers what connecting did, so that it can be undone.
// It holds the entries that were moved, and so their secrets.
type ledger struct {
	Version int               `json:"version"`
	Clients map[ID]connection `json:"clients"`
	// Added has the fingerprint of each server that a move added to our config.
	Added map[string]string `json:"added"`

	path string
}

type connection struct {
	// Backup is the client's file from before. It can be restored whole while both have their digests.
	Backup       string  `json:"backup,omitempty"`
	BackupDigest string  `json:"backup_digest,omitempty"`
	Digest       string  `json:"digest"`
	Moved        []moved `json:"moved,omitempty"`
}

type moved struct {
	// Key and Entry are the server's name and text in the client's file. Server is its name in ours.
	Key    string `json:"key"`
	Entry  string `json:"entry"`
	Server string `json:"server"`
}

func readLedger(dir datadir.Dir) (*ledger, error) {
	l := &ledger{Version: ledgerVersion, Clients: map[ID]connection{}, Added: map[string]string{}, path: dir.Join(ledgerName)}
	text, err := textfile.Read(l.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case json.Unmarshal(text, l) != nil || l.Version != ledgerVersion || l.Clients == nil || l.Added == nil:
		return nil, fmt.Errorf("%s is damaged or from a newer MCPProxy; move it away, and use the backups beside the clients' files to undo a move", l.path)
	}
	return l, nil
}

func (l *ledger) save() error { return textfile.Replace(l.path, append(jsonc.Encode(l), '\n')) }

func digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

// fingerprint changes when a person edits a server. The timeouts are left out because they may be inherited.
func fingerprint(s config.Server) string {
	s.InitTimeout, s.CallTimeout = 0, 0
	return digest(s.Entry())
}
