package sqlite

import "time"

const (
	sweepEvery = time.Second
	sweepRows  = 500
)

var sweeps = []string{
	`DELETE FROM wasmbus_state WHERE rowid IN (SELECT rowid FROM wasmbus_state WHERE expires <= ? LIMIT ?)`,
	`DELETE FROM wasmbus_uniques WHERE (queue, type, key) IN
		(SELECT queue, type, key FROM wasmbus_uniques WHERE expires <= ? LIMIT ?)`,
}

// sweep deletes some expired keys as part of a commit, so an idle store writes nothing.
// While any are left, each commit deletes more keys than it wrote.
func (s *store) sweep(tx session, written int) error {
	if tx.now.Before(s.nextSweep) {
		return nil
	}
	limit, next := int64(sweepRows+written), tx.now.Add(sweepEvery)
	for _, query := range sweeps {
		n, err := tx.change(query, tx.in(0), limit)
		if err != nil {
			return err
		}
		if n == limit {
			next = tx.now
		}
	}
	s.nextSweep = next
	return nil
}
