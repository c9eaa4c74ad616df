package state

// Purge writes the file anew. bbolt leaves what has been removed in its free pages.
func (db *DB) Purge() error {
	db.writing.Lock()
	defer db.writing.Unlock()
	if db.readOnly {
		return ErrReadOnly
	}
	if db.file.condition == Whole {
		db.file.condition = Missing
		// Without room for a new file, the old one must go on taking revocations.
		defer func() { db.file.condition = Whole }()
	}
	return db.save(nil)
}
