package postgres

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/remote"
)

// isHeld matches the rows of a leaseSet, passed as $1 and $2. It is not a join, so
// it can only walk the primary key, and every statement locks rows in that order.
// width_bucket is a binary search.
const isHeld = `seq = ANY($1::bigint[]) AND token = ($2::bigint[])[width_bucket(seq, $1::bigint[])]`

// A leaseSet is leases as columns, sorted and with one token for each message.
type leaseSet struct{ seqs, tokens []int64 }

// leaseSets returns one set, or more if leases name a message twice with different tokens.
func leaseSets(leases []transport.Lease) []leaseSet {
	tokens := make(map[int64]int64, len(leases))
	var rest []transport.Lease
	for _, l := range leases {
		seq := seqOf(l.Key)
		if token, seen := tokens[seq]; !seen {
			tokens[seq] = int64(l.Token)
		} else if token != int64(l.Token) {
			rest = append(rest, l)
		}
	}
	set := leaseSet{seqs: slices.Sorted(maps.Keys(tokens)), tokens: make([]int64, len(tokens))}
	for i, seq := range set.seqs {
		set.tokens[i] = tokens[seq]
	}
	if rest == nil {
		return []leaseSet{set}
	}
	return append([]leaseSet{set}, leaseSets(rest)...)
}

func seqsOf(leases []transport.Lease) []int64 {
	seqs := make([]int64, len(leases))
	for i, l := range leases {
		seqs[i] = seqOf(l.Key)
	}
	return seqs
}

// seqOf returns -1, which no message has, for a key that is not ours.
func seqOf(key string) int64 {
	seq, err := strconv.ParseInt(key, 10, 64)
	if err != nil || seq <= 0 {
		return -1
	}
	return seq
}

func keyOf(seq int64) string { return strconv.FormatInt(seq, 10) }

// held collects the leases of a statement that returns queue, seq and token.
type held map[transport.Lease]bool

func (h held) collect(q *pgx.QueuedQuery) {
	var queue string
	var seq, token int64
	each(q, []any{&queue, &seq, &token}, func() {
		h[transport.Lease{Queue: queue, Key: keyOf(seq), Token: uint64(token)}] = true
	})
}

const lockLeasesSQL = `SELECT queue, seq, token, ctid FROM {schema}.messages
	WHERE seq = ANY($1::bigint[]) AND token IS NOT NULL ORDER BY seq FOR UPDATE`

// lockedLeases is the current lease and the row of each message that a commit has locked.
type lockedLeases struct {
	held  held
	ctids map[int64]pgtype.TID
}

func (s *store) lockLeases(b *pgx.Batch, leases []transport.Lease) lockedLeases {
	if len(leases) == 0 {
		return lockedLeases{}
	}
	locked := lockedLeases{make(held, len(leases)), make(map[int64]pgtype.TID, len(leases))}
	var queue string
	var seq, token int64
	var ctid pgtype.TID
	each(b.Queue(s.sql(lockLeasesSQL), seqsOf(leases)), []any{&queue, &seq, &token, &ctid}, func() {
		locked.held[transport.Lease{Queue: queue, Key: keyOf(seq), Token: uint64(token)}] = true
		locked.ctids[seq] = ctid
	})
	return locked
}

func (l lockedLeases) ctidsOf(leases []transport.Lease) pgtype.FlatArray[pgtype.TID] {
	ctids := make(pgtype.FlatArray[pgtype.TID], len(leases))
	for i, lease := range leases {
		ctids[i] = l.ctids[seqOf(lease.Key)]
	}
	return ctids
}

const renewSQL = `UPDATE {schema}.messages SET leased_until = {now} + $3::bigint * interval '1 microsecond'
	WHERE ` + isHeld + ` RETURNING queue, seq, token`

func (s *store) Renew(ctx context.Context, leases []transport.Lease, d time.Duration) []error {
	if len(leases) == 0 {
		return nil
	}
	renewed := held{}
	err := s.once(ctx, "renewing leases", volatile, func(b *pgx.Batch) {
		sets := leaseSets(leases)
		if len(sets) > 1 {
			b.Queue(s.sql(lockLeasesSQL), sets[0].seqs) // keeps the order of locks
		}
		for _, set := range sets {
			renewed.collect(b.Queue(s.sql(renewSQL), set.seqs, set.tokens, remote.Micros(d)))
		}
	})
	errs := slices.Repeat([]error{err}, len(leases))
	for i, l := range leases {
		if err == nil && !renewed[l] {
			errs[i] = transport.ErrLeaseLost
		}
	}
	return errs
}
