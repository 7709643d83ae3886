package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/ledger"
	"github.com/wasmbus/wasmbus/transport/internal/remote"
)

// settleSQL removes the messages that are held, and stores each new message whose
// cause is one of those, or 0.
const settleSQL = `WITH removed AS (
	DELETE FROM {schema}.messages WHERE ` + isHeld + ` RETURNING queue, seq, token
), sent AS (
	INSERT INTO {schema}.messages (queue, due, id, type, data)
	SELECT queue, {now} + delay * interval '1 microsecond', id, type, coalesce(data, '')
	FROM unnest($3::bigint[], $4::text[], $5::bigint[], $6::bytea[], $7::bytea[], $8::bytea[])
		AS m (cause, queue, delay, id, type, data)
	WHERE cause = 0 OR cause IN (SELECT seq FROM removed)
) SELECT * FROM removed`

// replaceSQL removes messages that are locked, and so stay at their ctids, and stores new ones.
const replaceSQL = `WITH removed AS (DELETE FROM {schema}.messages WHERE ctid = ANY($1::tid[]))
	INSERT INTO {schema}.messages (queue, due, id, type, data)
	SELECT queue, {now} + delay * interval '1 microsecond', id, type, coalesce(data, '')
	FROM unnest($2::text[], $3::bigint[], $4::bytea[], $5::bytea[], $6::bytea[]) AS m (queue, delay, id, type, data)`

const giveBackSQL = `UPDATE {schema}.messages SET leased_until = NULL, token = NULL WHERE seq = ANY($1::bigint[])`

func (s *store) Commit(ctx context.Context, settles []transport.Settle) []transport.Result {
	results, _ := s.CommitAndClaim(ctx, settles, nil)
	return results
}

// CommitAndClaim implements [transport.CommitClaimer].
func (s *store) CommitAndClaim(ctx context.Context, settles []transport.Settle, claims []transport.Claim,
) ([]transport.Result, [][]transport.Delivery) {
	if len(settles) == 0 {
		return nil, nil
	}
	if len(settles) > 1 && remote.TooLarge(settles) {
		return remote.CommitHalves(ctx, s, settles), nil
	}

	var results []transport.Result
	var changes ledger.Changes
	pending := make([]pendingClaim, len(claims))
	err := s.call(ctx, "committing", func(ctx context.Context, conn *pgx.Conn) (err error) {
		finish := func(b *pgx.Batch) error {
			for i, c := range claims {
				pending[i] = s.queueClaim(b, c, s.floors.get(c.Queue))
			}
			return commit(ctx, conn, b)
		}
		if err := s.clockBeforeCommit(ctx, conn, settles); err != nil {
			return err
		}
		needs := ledger.Scan(settles)
		if leases, ok := plainLeases(settles, needs); ok {
			results, changes, err = s.commitPlain(settles, leases, finish)
		} else {
			results, changes, err = s.commitLocked(ctx, conn, settles, needs, finish)
		}
		return err
	})
	if isRefusal(err) {
		if len(claims) > 0 {
			return s.Commit(ctx, settles), nil // the claims may be what was refused
		}
		if len(settles) > 1 {
			return remote.CommitHalves(ctx, s, settles), nil // so that only the settle at fault is refused
		}
		err = &transport.RefusedError{Err: err}
	}
	if err != nil {
		return ledger.Fail(len(settles), err), nil
	}
	var claimed [][]transport.Delivery
	for _, c := range pending {
		claimed = append(claimed, s.claimed(c))
	}
	for _, l := range changes.GiveBack {
		s.floors.drop(l.Queue)
	}
	s.wakes.announce(changes.QueuesLeft(claims, claimed))
	return results, claimed
}

// plainLeases returns the batch's leases, if each settle depends on nothing but a lease of its own.
func plainLeases(settles []transport.Settle, needs ledger.Needs) (leaseSet, bool) {
	if len(needs.Keys)+len(needs.Uniques) > 0 || slices.ContainsFunc(settles, func(s transport.Settle) bool { return s.GiveBack }) {
		return leaseSet{}, false
	}
	leases := leaseSets(needs.Leases)[0]
	return leases, len(leases.seqs) == len(needs.Leases)
}

// commitPlain takes one round trip, which finish makes. The ledger then says what the server did.
func (s *store) commitPlain(settles []transport.Settle, leases leaseSet, finish func(*pgx.Batch) error,
) ([]transport.Result, ledger.Changes, error) {
	var out messageColumns
	var causes []int64
	for i := range settles {
		var cause int64
		if l := settles[i].Lease; l != nil {
			cause = seqOf(l.Key)
		}
		out.add(settles[i].Send)
		for range settles[i].Send {
			causes = append(causes, cause)
		}
	}
	b, removed := begin(durable), make(held, len(leases.seqs))
	removed.collect(b.Queue(s.sql(settleSQL), leases.seqs, leases.tokens, causes, out.queues, out.delays, out.ids, out.types, out.data))
	err := finish(b)
	results, changes := ledger.Apply(settles, ledger.Facts{Held: removed})
	return results, changes, err
}

// commitLocked takes two round trips. It locks messages, then state, then unique
// keys, each in sorted order, so two batches cannot deadlock.
func (s *store) commitLocked(ctx context.Context, conn *pgx.Conn, settles []transport.Settle, needs ledger.Needs,
	finish func(*pgx.Batch) error,
) ([]transport.Result, ledger.Changes, error) {
	b := begin(durable)
	leases, state, uniques := s.lockLeases(b, needs.Leases), s.lockState(b, needs.Keys, settles), s.lockUniques(b, needs.Uniques)
	if err := send(ctx, conn, b); err != nil {
		return nil, ledger.Changes{}, err
	}

	results, changes := ledger.Apply(settles, ledger.Facts{Held: leases.held, State: state.cells, Uniques: uniques})
	b = &pgx.Batch{}
	// The server counts a transaction as idle until one whole statement has arrived,
	// and on a slow link a large one takes longer than it allows.
	b.Queue(`SELECT`)
	if len(changes.GiveBack) > 0 {
		b.Queue(s.sql(giveBackSQL), seqsOf(changes.GiveBack))
	}
	s.writeUniques(b, changes.Holds)
	s.writeState(b, state.rows, changes.State)
	s.sweep(b, "uniques", len(needs.Uniques))
	// This is mostly the largest statement, and pgx would copy it again for each that followed.
	if len(changes.Remove)+len(changes.Send) > 0 {
		var out messageColumns
		out.add(changes.Send)
		b.Queue(s.sql(replaceSQL), leases.ctidsOf(changes.Remove), out.queues, out.delays, out.ids, out.types, out.data)
	}
	return results, changes, finish(b)
}

// sweep removes more expired rows than a batch that touched n keys can have added.
// It never waits, so it comes after every statement that might.
func (s *store) sweep(b *pgx.Batch, table string, n int) {
	if n > 0 {
		b.Queue(s.sql(`DELETE FROM {schema}.`+table+` WHERE ctid = ANY(ARRAY(SELECT ctid FROM {schema}.`+table+`
			WHERE expires <= {now} ORDER BY expires LIMIT $1::bigint FOR UPDATE SKIP LOCKED))`), 2*n+100)
	}
}

// messageColumns holds messages to insert, as one array for each column.
type messageColumns struct {
	delays           []int64
	queues           []string
	ids, types, data byteColumn
}

func (c *messageColumns) add(messages []transport.Message) {
	n := len(messages)
	c.delays, c.queues = slices.Grow(c.delays, n), slices.Grow(c.queues, n)
	c.ids, c.types, c.data = slices.Grow(c.ids, n), slices.Grow(c.types, n), slices.Grow(c.data, n)
	for i := range messages {
		m := &messages[i]
		c.delays, c.queues = append(c.delays, remote.Micros(m.Delay)), append(c.queues, m.Queue)
		c.ids, c.types, c.data = appendText(c.ids, m.ID), appendText(c.types, m.Type), append(c.data, m.Data)
	}
}

// isRefusal reports whether the server rolled back for a reason that no retry can mend.
func isRefusal(err error) bool {
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return false
	}
	switch code := sqlState(err); code[:min(2, len(code))] {
	case "22", "54": // a value that cannot be stored, such as a key too long to index
		return true
	case "23", "P0": // a constraint or a trigger of the user's
		return true
	default:
		return code == insufficientPrivilege
	}
}
