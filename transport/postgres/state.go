package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wasmbus/wasmbus/transport"
)

const isLive = `coalesce(expires > {now}, true)`

const listStateSQL = `SELECT name, data, number, version, expires, {now} FROM {schema}.state
	WHERE scope = $1::bytea AND name >= $2::bytea AND name < $3::bytea AND ` + isLive + ` ORDER BY name LIMIT $4::bigint`

func (s *store) GetState(ctx context.Context, key transport.Key) (transport.Entry, error) {
	entries, err := s.stateBetween(ctx, key.Scope, key.Name, key.Name+"\x00", 1)
	if isRefusal(err) {
		err = &transport.RefusedError{Err: err}
	}
	if len(entries) == 0 {
		return transport.Entry{Key: key}, err
	}
	return entries[0], nil
}

// The LIMIT keeps this a lookup for each key, whatever the statistics say.
const getStatesSQL = `SELECT k.i, s.*, {now} FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS k (scope, name, i),
	LATERAL (SELECT data, number, version, expires FROM {schema}.state
		WHERE scope = k.scope AND name = k.name AND ` + isLive + ` LIMIT 1) s`

// GetStates implements [transport.StateBatcher].
func (s *store) GetStates(ctx context.Context, keys []transport.Key) ([]transport.Entry, error) {
	entries := make([]transport.Entry, len(keys))
	columns := newKeyColumns(len(keys))
	for i, key := range keys {
		entries[i].Key = key
		columns.add(key)
	}
	err := s.once(ctx, "reading state", volatile, func(b *pgx.Batch) {
		var (
			i       int
			e       transport.Entry
			expires pgtype.Timestamptz
			now     time.Time
		)
		each(b.Queue(s.sql(getStatesSQL), columns.scopes, columns.names), []any{&i, &e.Data, &e.Int, &e.Version, &expires, &now}, func() {
			e.Key, e.TTL = keys[i-1], 0
			if expires.Valid {
				e.TTL = expires.Time.Sub(now)
			}
			entries[i-1] = e
		})
	})
	if isRefusal(err) {
		err = &transport.RefusedError{Err: err}
	}
	return entries, err
}

func (s *store) ListState(ctx context.Context, scope, prefix, after string, limit int) ([]transport.Entry, error) {
	from := prefix
	if after != "" {
		from = max(prefix, after+"\x00")
	}
	return s.stateBetween(ctx, scope, from, prefix+"\xff", max(limit, 0)) // UTF-8 has no such byte
}

// stateBetween returns the entries named from or later, and earlier than to.
func (s *store) stateBetween(ctx context.Context, scope, from, to string, limit int) ([]transport.Entry, error) {
	var entries []transport.Entry
	err := s.once(ctx, "reading state", volatile, func(b *pgx.Batch) {
		var (
			name    []byte
			e       transport.Entry
			expires pgtype.Timestamptz
			now     time.Time
		)
		q := b.Queue(s.sql(listStateSQL), []byte(scope), []byte(from), []byte(to), limit)
		each(q, []any{&name, &e.Data, &e.Int, &e.Version, &expires, &now}, func() {
			e.Key, e.TTL = transport.Key{Scope: scope, Name: string(name)}, 0
			if expires.Valid {
				e.TTL = expires.Time.Sub(now)
			}
			entries = append(entries, e)
		})
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}
