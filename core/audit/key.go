package audit

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// PublicKey checks a signature: of a checkpoint, or of a policy.
type PublicKey [ed25519.PublicKeySize]byte

// ParsePublicKey reads a key as String writes it.
func ParsePublicKey(text string) (PublicKey, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(raw) != ed25519.PublicKeySize {
		return PublicKey{}, errors.New("not a public key; give the 44 characters that `mcpproxy audit pubkey` or `mcpproxy policy keygen` prints")
	}
	return PublicKey(raw), nil
}

func (k PublicKey) String() string { return base64.StdEncoding.EncodeToString(k[:]) }

// ID is how a checkpoint names the key.
func (k PublicKey) ID() string { return fmt.Sprintf("%.8x", sha256.Sum256(k[:])) }
