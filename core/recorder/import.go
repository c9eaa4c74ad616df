package recorder

import (
	"slices"

	"mcpproxy/core/activity"
	"mcpproxy/core/base/texts"
	"mcpproxy/storage/journal"
)

// Import adds rows from another program's log, capped and redacted as ours are.
// The journal vouches for them as they were at this moment.
func (r *Recorder) Import(rows []activity.Record) error {
	for chunk := range slices.Chunk(rows, rowsPerRecord) {
		e := &event{record: journal.Record{Kind: journal.KindActivityImported}}
		for _, row := range chunk {
			e.rows = append(e.rows, r.scrubRow(row))
		}
		if _, err := r.write(e); err != nil {
			return err
		}
	}
	return r.Flush()
}

func (r *Recorder) scrubRow(row activity.Record) activity.Record {
	s := r.newScrubber()
	row.Imported, row.JournalSeq, row.ID = true, 0, texts.Cut(row.ID, texts.MaxName)
	row.Client, row.ServerName, row.ToolName = s.name(row.Client), s.name(row.ServerName), s.name(row.ToolName)
	row.Intent, row.ErrorMessage = s.intent(row.Intent), s.text(row.ErrorMessage, maxError)
	row.Metadata, _ = s.arguments(row.Metadata)
	var argumentsCut, responseCut bool
	row.Arguments, argumentsCut = s.arguments(row.Arguments)
	row.Response, responseCut = s.response([]byte(row.Response))
	row.ArgumentsTruncated, row.ResponseTruncated = row.ArgumentsTruncated || argumentsCut, row.ResponseTruncated || responseCut
	row.Sensitive = row.Sensitive || s.found
	return row
}
