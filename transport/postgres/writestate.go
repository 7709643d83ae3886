package postgres

import (
	"bytes"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/ledger"
	"github.com/wasmbus/wasmbus/transport/internal/remote"
)

// A commit locks the rows of its keys in its first round trip, and writes them in its second.
//
// A missing key has no row to lock, so it is given one. Where the batch is about to set the
// key, that row is a draft: it has the value already, and the second trip only corrects it if the
// batch turns out otherwise. Any other missing key gets a placeholder, a row that has expired.

// maxDraftSize bounds what is sent twice, when a key that was not read turns out to be there.
const maxDraftSize = 8 << 10

// lockStateSQL locks each key's row without changing it, or inserts a draft or a placeholder.
const lockStateSQL = `INSERT INTO {schema}.state (scope, name, data, version, expires)
	SELECT scope, name, draft, (SELECT nextval('{schema}.versions')), CASE WHEN draft IS NULL THEN 'epoch'::timestamptz END
	FROM unnest($1::bytea[], $2::bytea[], $3::bytea[]) AS k (scope, name, draft)
	ON CONFLICT (scope, name) DO UPDATE SET number = 0 WHERE false`

const (
	// The LIMIT keeps this a lookup for each key, whatever the statistics say.
	findStateSQL = ` FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS k (scope, name, i),
	LATERAL (SELECT ctid, CASE WHEN octet_length(data) > $3::int THEN '' ELSE data END, number, version, expires FROM {schema}.state
		WHERE scope = k.scope AND name = k.name AND ` + isLive + ` LIMIT 1`
	// loadStateSQL must follow lockStateSQL, whose drafts it knows by their version.
	loadStateSQL        = `SELECT k.i, s.*, s.version = (SELECT currval('{schema}.versions'))` + findStateSQL + `) s`
	lockAndLoadStateSQL = `SELECT k.i, s.*, false` + findStateSQL + ` FOR UPDATE) s`
)

const newExpiry = `coalesce(w.expires, {now} + nullif(w.ttl, 0) * interval '1 microsecond')`

// A row that was loaded is locked, and so stays at its ctid.
const (
	updateStateSQL = `UPDATE {schema}.state s
	SET data = w.data, number = w.number, version = (SELECT nextval('{schema}.versions')), expires = ` + newExpiry + `
	FROM unnest($1::tid[], $2::bytea[], $3::bigint[], $4::timestamptz[], $5::bigint[]) AS w (place, data, number, expires, ttl)
	WHERE s.ctid = w.place`

	deleteStateSQL = `DELETE FROM {schema}.state WHERE ctid = ANY($1::tid[])`
)

// reviveStateSQL is for keys whose locked row has expired, or is a placeholder.
const reviveStateSQL = `INSERT INTO {schema}.state (scope, name, data, number, version, expires)
	SELECT scope, name, data, number, (SELECT nextval('{schema}.versions')), ` + newExpiry + `
	FROM unnest($1::bytea[], $2::bytea[], $3::bytea[], $4::bigint[], $5::timestamptz[], $6::bigint[])
		AS w (scope, name, data, number, expires, ttl)
	ON CONFLICT (scope, name) DO UPDATE
	SET data = excluded.data, number = excluded.number, version = excluded.version, expires = excluded.expires`

// lockedState has a cell and a row for each of a batch's keys, in their order.
type lockedState struct {
	cells []ledger.Cell
	rows  []lockedRow
}

type lockedRow struct {
	// ctid is valid unless the row has expired, or is a placeholder.
	ctid    pgtype.TID
	expires pgtype.Timestamptz
	// draft is the row's value if it is a draft. Its key still counts as missing.
	draft []byte
}

// lockState locks and loads the keys of settles.
//
// Two batches cannot deadlock only because uses is sorted and its rows are locked in that order.
// lockStateSQL inserts them as unnest yields them, and the lateral join of lockAndLoadStateSQL
// locks one for each key in turn. A plain join would leave the order to the planner.
func (s *store) lockState(b *pgx.Batch, uses []ledger.KeyUse, settles []transport.Settle) lockedState {
	if len(uses) == 0 {
		return lockedState{}
	}
	locked := lockedState{make([]ledger.Cell, len(uses)), make([]lockedRow, len(uses))}
	keys := newKeyColumns(len(uses))
	for i, use := range uses {
		locked.cells[i].Key = use.Key
		keys.add(use.Key)
	}
	load := lockAndLoadStateSQL
	var drafts byteColumn
	if slices.ContainsFunc(settles, allowsMissingKey) {
		drafts, load = draftsOf(uses), loadStateSQL
		b.Queue(s.sql(lockStateSQL), keys.scopes, keys.names, drafts)
	}

	var (
		n       int
		isDraft bool
		e       transport.Entry
		row     lockedRow
	)
	query := b.Queue(s.sql(load), keys.scopes, keys.names, transport.MaxGuessSize)
	each(query, []any{&n, &row.ctid, &e.Data, &e.Int, &e.Version, &row.expires, &isDraft}, func() {
		i := n - 1
		locked.rows[i] = row
		if isDraft {
			locked.rows[i].draft = drafts[i]
			return
		}
		e.Key = uses[i].Key
		locked.cells[i] = ledger.CellOf(e)
	})
	return locked
}

// draftsOf returns the draft of each key, or nil for one that has none.
func draftsOf(uses []ledger.KeyUse) byteColumn {
	drafts := make(byteColumn, len(uses))
	for i, use := range uses {
		if w := use.LastWrite; w != nil && !use.Found && w.Op == transport.Set && w.TTL <= 0 && len(w.Data) <= maxDraftSize {
			drafts[i] = w.Data
		}
	}
	return drafts
}

// allowsMissingKey reports whether a settle can commit although one of its keys is missing. If
// it cannot, a missing key needs no lock.
func allowsMissingKey(s transport.Settle) bool {
	found := make(map[transport.Key]bool, 8)
	for _, r := range s.Reads {
		if r.Version == 0 && r.Guess == "" {
			return true
		}
		found[r.Key] = true
	}
	return slices.ContainsFunc(s.Writes, func(w transport.Write) bool { return !found[w.Key] })
}

// writeState makes each row hold what its cell does.
func (s *store) writeState(b *pgx.Batch, rows []lockedRow, cells []ledger.Cell) {
	var deleted, updated pgtype.FlatArray[pgtype.TID]
	var revived keyColumns
	var updates, revivals valueColumns
	expiring := 0 // counts the rows that are left for a sweep, now or later
	for i := range cells {
		cell, row := &cells[i], &rows[i]
		if cell.TTL > 0 || !cell.Exists && !row.ctid.Valid {
			expiring++
		}
		switch {
		case !cell.Exists:
			if row.ctid.Valid && cell.Written || row.draft != nil {
				deleted = append(deleted, row.ctid)
			}
		case !cell.Written, row.isDraftOf(cell):
		case row.ctid.Valid:
			updated = append(updated, row.ctid)
			updates.add(cell, row.expires)
		default:
			revived.add(cell.Key)
			revivals.add(cell, pgtype.Timestamptz{})
		}
	}

	if len(deleted) > 0 {
		b.Queue(s.sql(deleteStateSQL), deleted)
	}
	if len(updated) > 0 {
		b.Queue(s.sql(updateStateSQL), updated, updates.data, updates.numbers, updates.expires, updates.ttls)
	}
	if len(revived.names) > 0 {
		b.Queue(s.sql(reviveStateSQL), revived.scopes, revived.names, revivals.data, revivals.numbers, revivals.expires, revivals.ttls)
	}
	if len(cells) > 0 && (expiring > 0 || s.stateSweeps.due()) {
		s.sweep(b, "state", len(cells))
	}
}

func (r *lockedRow) isDraftOf(c *ledger.Cell) bool {
	return r.draft != nil && c.Data != nil && c.TTL == 0 && bytes.Equal(r.draft, c.Data)
}

// valueColumns holds values to write, as one array for each column.
type valueColumns struct {
	data          byteColumn
	numbers, ttls []int64
	expires       pgtype.FlatArray[pgtype.Timestamptz]
}

// add adds a value for a key whose expiry so far is stored.
func (c *valueColumns) add(cell *ledger.Cell, stored pgtype.Timestamptz) {
	expires, ttl := pgtype.Timestamptz{}, remote.Micros(cell.TTL)
	if cell.KeepTTL {
		expires, ttl = stored, 0
	}
	c.data, c.numbers = append(c.data, cell.Data), append(c.numbers, cell.Int)
	c.expires, c.ttls = append(c.expires, expires), append(c.ttls, ttl)
}
