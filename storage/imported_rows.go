package storage

// ImportedRows counts the rows that Appended leaves out.
func (s *Store) ImportedRows() (rows int) {
	for _, b := range s.index.Load().blocks {
		if b.imported {
			rows += b.rows()
		}
	}
	return rows
}
