package activitylog

import (
	"errors"
	"testing"

	"mcpproxy/core/testkit"
	"mcpproxy/storage/boltfile"
)

func TestAFaultInOurOwnCodeIsNotTakenForDamage(t *testing.T) {
	path, rows := closedLog(t, 10)
	s := openAt(t, path, Options{})
	defer s.Close()
	err := s.scan(background, func(sc *scan) { _ = sc.ix.blocks[len(sc.ix.blocks)+1] })
	if err == nil || errors.Is(err, boltfile.ErrDamaged) {
		t.Errorf("got %v", err)
	}
	testkit.Equal(t, "files set aside", len(s.filesSetAside()), 0)
	sameRows(t, "the rows", everyRow(t, s), rows)
}
