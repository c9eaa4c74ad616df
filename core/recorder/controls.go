package recorder

import "mcpproxy/storage/journal"

// ControlAll is Control for several records, which share one wait for the disk.
func (r *Recorder) ControlAll(records []journal.Record) error {
	for i, record := range records {
		write := r.write
		if i == len(records)-1 {
			write = r.commit
		}
		if _, err := write(&event{record: record}); err != nil {
			return err
		}
	}
	return nil
}
