package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/ledger"
)

// liveState selects from the scope in ?1 what has not expired at ?2.
const liveState = ` FROM wasmbus_state WHERE scope = ?1 AND (expires IS NULL OR expires > ?2)`

func (s *store) GetState(ctx context.Context, key transport.Key) (transport.Entry, error) {
	entry, err := s.read(ctx).entry(`SELECT name, version, expires, int, data`+liveState+` AND name = ?3`, key)
	return entry, s.explain(err)
}

// GetStates implements [transport.StateBatcher].
func (s *store) GetStates(ctx context.Context, keys []transport.Key) ([]transport.Entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// The read is short, so it is not worth the goroutine that a statement needs to watch ctx.
	entries, err := s.read(context.Background()).entries("data", keys)
	return entries, s.explain(err)
}

// entries reads keys, with one statement for each stretch of them that shares a scope. data is
// the column to read their bytes from.
func (s session) entries(data string, keys []transport.Key) ([]transport.Entry, error) {
	query := `SELECT k.key, '', version, expires, int, ` + data + ` FROM json_each(?3) AS k CROSS JOIN wasmbus_state
		WHERE scope = ?1 AND name = k.value AND (expires IS NULL OR expires > ?2)`
	entries := make([]transport.Entry, len(keys))
	for start, end := 0, 0; start < len(keys); start = end {
		scope := keys[start].Scope
		var names []string
		for ; end < len(keys) && keys[end].Scope == scope; end++ {
			names = append(names, keys[end].Name)
			entries[end].Key = keys[end]
		}
		list, err := json.Marshal(names)
		if err != nil {
			return nil, err
		}
		var i int
		var row stateRow
		err = s.each(query, args{scope, s.in(0), string(list)}, append(args{&i}, row.columns()...), func() bool {
			row.name = names[i]
			entries[start+i] = row.entry(s, scope)
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func (s *store) ListState(ctx context.Context, scope, prefix, after string, limit int) ([]transport.Entry, error) {
	var entries []transport.Entry
	var row stateRow
	db := s.read(ctx)
	err := db.each(`SELECT name, version, expires, int, data`+liveState+` AND name >= ?3 AND name != ?4 ORDER BY name`,
		args{scope, db.in(0), max(prefix, after), after}, row.columns(), func() bool {
			if len(entries) >= limit || !strings.HasPrefix(row.name, prefix) {
				return false
			}
			entries = append(entries, row.entry(db, scope))
			return true
		})
	return entries, s.explain(err)
}

type stateRow struct {
	name         string
	version      uint64
	expires, int sql.NullInt64
	data         []byte
}

func (r *stateRow) columns() args { return args{&r.name, &r.version, &r.expires, &r.int, &r.data} }

func (r *stateRow) entry(s session, scope string) transport.Entry {
	e := transport.Entry{Key: transport.Key{Scope: scope, Name: r.name}, Data: r.data, Int: r.int.Int64, Version: r.version}
	if !r.int.Valid && e.Data == nil {
		e.Data = []byte{}
	}
	if r.expires.Valid {
		e.TTL = s.until(r.expires.Int64)
	}
	return e
}

func (s session) entry(query string, key transport.Key) (transport.Entry, error) {
	var row stateRow
	if found, err := s.row(query, args{key.Scope, s.in(0), key.Name}, row.columns()...); err != nil || !found {
		return transport.Entry{Key: key}, err
	}
	return row.entry(s, key.Scope), nil
}

// shortData is a value as far as the ledger needs it.
var shortData = fmt.Sprintf("iif(length(data) <= %d, data, NULL)", transport.MaxGuessSize)

func (s session) loadState(uses []ledger.KeyUse) ([]ledger.Cell, error) {
	keys := make([]transport.Key, 0, len(uses))
	for _, use := range uses {
		if use.MustLoad {
			keys = append(keys, use.Key)
		}
	}
	entries, err := s.entries(shortData, keys)
	if err != nil {
		return nil, err
	}
	cells := make([]ledger.Cell, len(uses))
	for i, use := range uses {
		cells[i].Key = use.Key
		if use.MustLoad {
			cells[i], entries = ledger.CellOf(entries[0]), entries[1:]
		}
	}
	return cells, nil
}

func (s session) writeState(cells []ledger.Cell) (err error) {
	var version int64
	for i := range cells {
		switch c := &cells[i]; {
		case !c.Written:
		case !c.Exists:
			err = s.exec(`DELETE FROM wasmbus_state WHERE scope = ? AND name = ?`, c.Key.Scope, c.Key.Name)
		default:
			err = s.putState(c, &version)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// putState takes a new version for the commit, if that is still 0.
func (s session) putState(c *ledger.Cell, version *int64) error {
	if *version == 0 {
		if _, err := s.row(`UPDATE wasmbus_store SET last_version = last_version + 1 RETURNING last_version`, nil, version); err != nil {
			return err
		}
	}
	return s.exec(`
		INSERT INTO wasmbus_state (scope, name, version, expires, int, data) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET version = excluded.version, int = excluded.int, data = excluded.data,
			expires = iif(?, expires, excluded.expires)`,
		c.Key.Scope, c.Key.Name, *version, orNull(s.in(c.TTL), c.TTL > 0), orNull(c.Int, c.Data == nil), c.Data, c.KeepTTL)
}

// orNull is a sql.NullInt64 that the driver need not convert.
func orNull(n int64, valid bool) any {
	if valid {
		return n
	}
	return nil
}
