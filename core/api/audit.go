package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"mcpproxy/core/activity"
)

// AuditStatus is where the audit journal stands.
type AuditStatus struct {
	Dir       string `json:"dir"`
	ExportDir string `json:"checkpoints_dir"`
	LastSeq   uint64 `json:"last_seq"`
	// SealedSeq is the last checkpoint, or zero when there is none yet.
	SealedSeq uint64    `json:"last_checkpoint_seq"`
	SealedAt  time.Time `json:"last_checkpoint_at,omitzero"`
	Unsealed  uint64    `json:"unsealed_records"`
	// PublicKeys are all that have signed, the present one last.
	PublicKeys []string `json:"public_keys"`
	Problems   []string `json:"problems,omitempty"`
}

// AuditProblem is one fault in a journal, its exported checkpoints or the activity log.
type AuditProblem struct {
	Seq uint64 `json:"seq"`
	// Code is stable; Message is for people.
	Code    string `json:"code"`
	Message string `json:"message"`
}

// AuditFindings are the problems that a verification has found.
type AuditFindings struct {
	Problems []AuditProblem `json:"problems"`
	// Omitted counts the problems beyond the first thousand.
	Omitted int `json:"problems_omitted,omitzero"`
}

// Add notes a problem with the record of the given sequence number.
func (f *AuditFindings) Add(seq uint64, code, format string, args ...any) {
	if len(f.Problems) >= 1000 {
		f.Omitted++
		return
	}
	f.Problems = append(f.Problems, AuditProblem{Seq: seq, Code: code, Message: fmt.Sprintf(format, args...)})
}

// AuditReport is the result of verifying a journal.
type AuditReport struct {
	OK bool `json:"ok"`
	// Records includes the checkpoints.
	Records     uint64 `json:"records"`
	FirstSeq    uint64 `json:"first_seq"`
	LastSeq     uint64 `json:"last_seq"`
	Checkpoints int    `json:"checkpoints"`
	// ExportsMatched counts the checkpoints that equal their exported copies.
	ExportsMatched int       `json:"exports_matched"`
	SealedSeq      uint64    `json:"last_checkpoint_seq"`
	SealedAt       time.Time `json:"last_checkpoint_at,omitzero"`
	// Unsealed counts the records after the last checkpoint, which nothing vouches for yet.
	Unsealed  uint64   `json:"unsealed_records"`
	TornBytes int      `json:"torn_bytes,omitzero"`
	KeyIDs    []string `json:"key_ids"`
	// Activity is there when the activity log was checked too.
	Activity *ActivityProof `json:"activity,omitempty"`
	AuditFindings
	// Notes are sentences that a reader should know, and that are not problems.
	Notes []string `json:"notes"`
}

// ActivityProof counts the rows of the activity log by what the journal says of them.
type ActivityProof struct {
	// Proved includes Erased and Rebuilt, which are proved but for their payloads.
	Proved  int `json:"rows_proved"`
	Erased  int `json:"rows_erased"`
	Rebuilt int `json:"rows_rebuilt"`
	// Pruned rows have no record left to be checked against.
	Pruned int `json:"rows_pruned"`
}

// Verdict is the report in one sentence.
func (r *AuditReport) Verdict() string {
	switch problems := len(r.Problems) + r.Omitted; {
	case problems > 0:
		return fmt.Sprintf("Verification failed: %s found.", counted(problems, "problem"))
	case r.Records == 0:
		return "Nothing has been recorded yet."
	}
	verdict := fmt.Sprintf("No problem found in %s and %s",
		counted(int(r.Records)-r.Checkpoints, "record"), counted(r.Checkpoints, "signed checkpoint"))
	if r.Activity != nil {
		verdict += ", or in " + counted(r.Activity.Proved, "activity row")
	}
	return verdict + "."
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// AuditVerify asks for the core's journal to be verified.
type AuditVerify struct {
	// Activity checks the activity log against the journal too.
	Activity bool `json:"activity"`
}

// AuditPrune asks for old records to be removed.
type AuditPrune struct {
	Before time.Time `json:"before"`
	// Force removes records that do not verify too.
	Force bool `json:"force"`
}

// AuditPruned says what was removed. The numbers are zero when nothing was old enough.
type AuditPruned struct {
	FirstSeq  uint64 `json:"first_seq"`
	LastSeq   uint64 `json:"last_seq"`
	MarkerSeq uint64 `json:"marker_seq"`
	// KeptUnsent says that records which were old enough stay, because the collector has yet to get them.
	KeptUnsent bool `json:"kept_unsent,omitzero"`
}

// AuditKey is the public half of a signing key.
type AuditKey struct {
	PublicKey string `json:"public_key"`
	KeyID     string `json:"key_id"`
}

// Erased lists the rows that have lost their payload just now.
type Erased struct {
	IDs []string `json:"erased"`
}

// AuditFilter selects journal records, as people type it. Each list combines with OR.
type AuditFilter struct {
	// Since is inclusive, and Until is not.
	Since, Until             string
	Subjects, Servers, Kinds []string
}

// ParseAuditFilter reads the parameters of GET /audit/export.
func ParseAuditFilter(values url.Values) AuditFilter {
	return AuditFilter{values.Get("since"), values.Get("until"), values["subject"], values["vendor"], values["kind"]}
}

// AuditStatus returns where the journal stands.
func (c *Client) AuditStatus(ctx context.Context) (AuditStatus, error) {
	return get[AuditStatus](ctx, c, "/audit", nil)
}

// VerifyAudit seals the core's journal and verifies it, with its own keys and exported checkpoints.
func (c *Client) VerifyAudit(ctx context.Context, request AuditVerify) (AuditReport, error) {
	return send[AuditReport](ctx, c, http.MethodPost, "/audit/verify", request)
}

// ExportAudit writes the journal's records as a table.
func (c *Client) ExportAudit(ctx context.Context, filter AuditFilter, format activity.Format, out io.Writer) error {
	query := url.Values{
		"since": {filter.Since}, "until": {filter.Until}, "format": {string(format)},
		"subject": filter.Subjects, "vendor": filter.Servers, "kind": filter.Kinds,
	}
	return c.download(ctx, "/audit/export?"+query.Encode(), out)
}

// AuditBundle writes a zip file for an auditor: the journal, its exported checkpoints and the public keys.
func (c *Client) AuditBundle(ctx context.Context, out io.Writer) error {
	return c.download(ctx, "/audit/bundle", out)
}

func (c *Client) download(ctx context.Context, route string, out io.Writer) error {
	body, err := c.open(ctx, http.MethodGet, route, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(out, body); err != nil {
		return fmt.Errorf("the file is incomplete: %w", err)
	}
	return nil
}

// PruneAudit removes old records and leaves a signed marker.
func (c *Client) PruneAudit(ctx context.Context, request AuditPrune) (AuditPruned, error) {
	return send[AuditPruned](ctx, c, http.MethodPost, "/audit/prune", request)
}

// AuditKey returns the key that checks the next checkpoint.
func (c *Client) AuditKey(ctx context.Context) (AuditKey, error) {
	return get[AuditKey](ctx, c, "/audit/key", nil)
}

// ChangeAuditKey has the journal sign with a new key from now on.
func (c *Client) ChangeAuditKey(ctx context.Context) (AuditKey, error) {
	return send[AuditKey](ctx, c, http.MethodPost, "/audit/key", nil)
}

// ErasePayload removes the arguments, the result and the error of the call that a row belongs to.
func (c *Client) ErasePayload(ctx context.Context, id string) (Erased, error) {
	return send[Erased](ctx, c, http.MethodDelete, "/activity/"+url.PathEscape(id)+"/payload", nil)
}
