package policy

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"

	"mcpproxy/core/audit"
)

const manifestFormat = 1

// Manifest seals a policy and a revocation list together, as one numbered generation.
type Manifest struct {
	Format            int    `json:"format"`
	Generation        uint64 `json:"generation"`
	Label             string `json:"label,omitempty"`
	PolicyDigest      string `json:"policy_digest"`
	RevocationsDigest string `json:"revocations_digest"`
	Signature         []byte `json:"signature"`
}

// The ways in which a generation fails. Their texts start the reasons in the journal.
var (
	ErrUnsealed     = errors.New("unsealed")
	ErrBadSignature = errors.New("the signature does not verify")
)

// Seal signs a generation.
func Seal(key ed25519.PrivateKey, generation uint64, label string, policy *Policy, revocations *Revocations) *Manifest {
	m := &Manifest{manifestFormat, generation, label, policy.Digest, revocations.Digest, nil}
	m.Signature = ed25519.Sign(key, m.signedText())
	return m
}

func (m *Manifest) signedText() []byte {
	return fmt.Appendf(nil, "mcpproxy authorization generation v%d\n%d\n%s\n%s\n%s",
		m.Format, m.Generation, m.PolicyDigest, m.RevocationsDigest, m.Label)
}

// ParseManifest reads a manifest without checking its signature.
func ParseManifest(text []byte) (*Manifest, error) {
	m := new(Manifest)
	if err := json.Unmarshal(text, m); err != nil {
		return nil, fmt.Errorf("not a manifest from `mcpproxy policy sign`: %w", err)
	}
	if m.Format != manifestFormat {
		return nil, fmt.Errorf("the manifest has format %d, and this program reads %d", m.Format, manifestFormat)
	}
	return m, nil
}

// Verify checks that key signed the manifest, and that it seals exactly these two documents.
func (m *Manifest) Verify(key audit.PublicKey, policy *Policy, revocations *Revocations) error {
	switch {
	case !ed25519.Verify(key[:], m.signedText(), m.Signature):
		return fmt.Errorf("%w with the public key %s", ErrBadSignature, key)
	case m.PolicyDigest != policy.Digest:
		return fmt.Errorf("%w: the policy is not the one that generation %d signs; run `mcpproxy policy sign`", ErrUnsealed, m.Generation)
	case m.RevocationsDigest != revocations.Digest:
		return fmt.Errorf("%w: the revocation list is not the one that generation %d signs; run `mcpproxy policy sign`", ErrUnsealed, m.Generation)
	}
	return nil
}
