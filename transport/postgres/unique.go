package postgres

import (
	"context"
	"crypto/sha256"

	"github.com/jackc/pgx/v5"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/ledger"
	"github.com/wasmbus/wasmbus/transport/internal/remote"
)

// Unique keys are locked and loaded as state is.
const (
	lockUniquesSQL = `INSERT INTO {schema}.uniques SELECT unnest($1::bytea[]), '', 'epoch'
	ON CONFLICT (digest) DO UPDATE SET id = '' WHERE false`

	loadUniquesSQL = `SELECT k.i, u.id FROM unnest($1::bytea[]) WITH ORDINALITY AS k (digest, i),
	LATERAL (SELECT id, expires FROM {schema}.uniques WHERE digest = k.digest LIMIT 1) u WHERE expires > {now}`

	writeUniquesSQL = `INSERT INTO {schema}.uniques SELECT digest, id, {now} + ttl * interval '1 microsecond'
	FROM unnest($1::bytea[], $2::bytea[], $3::bigint[]) AS h (digest, id, ttl)
	ON CONFLICT (digest) DO UPDATE SET id = excluded.id, expires = excluded.expires`
)

// SetUnique implements [transport.UniqueSetter].
func (s *store) SetUnique(ctx context.Context, queue string, keys []transport.UniqueKey) error {
	return s.once(ctx, "storing unique keys", durable, func(b *pgx.Batch) { s.writeUniques(b, ledger.HoldsOf(queue, keys)) })
}

// digest lets a key of any length be indexed. As nothing else is kept, the keys cannot be listed.
func digest(k ledger.UniqueKey) []byte {
	sum := sha256.Sum256(remote.UniqueName(k.Queue, k.Type, k.Key))
	return sum[:]
}

func (s *store) lockUniques(b *pgx.Batch, keys []ledger.UniqueKey) map[ledger.UniqueKey]string {
	if len(keys) == 0 {
		return nil
	}
	digests := make([][]byte, len(keys))
	for i, key := range keys {
		digests[i] = digest(key)
	}
	b.Queue(s.sql(lockUniquesSQL), digests)

	holders := map[ledger.UniqueKey]string{}
	var i int
	var id []byte
	each(b.Queue(s.sql(loadUniquesSQL), digests), []any{&i, &id}, func() { holders[keys[i-1]] = string(id) })
	return holders
}

func (s *store) writeUniques(b *pgx.Batch, holds []ledger.Hold) {
	if len(holds) == 0 {
		return
	}
	var digests, ids [][]byte
	var ttls []int64
	for _, h := range holds {
		digests, ids, ttls = append(digests, digest(h.Key)), append(ids, []byte(h.ID)), append(ttls, remote.Micros(h.For))
	}
	b.Queue(s.sql(writeUniquesSQL), digests, ids, ttls)
}
