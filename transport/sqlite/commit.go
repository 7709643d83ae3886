package sqlite

import (
	"context"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/ledger"
)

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
	var results []transport.Result
	var changes ledger.Changes
	var claimed [][]transport.Delivery
	err := s.write(ctx, func(tx session) (err error) {
		if results, changes, err = tx.commit(settles); err != nil {
			return err
		}
		for _, c := range claims {
			got, err := tx.claim(c)
			if err != nil {
				return err
			}
			claimed = append(claimed, got.Deliveries)
		}
		return s.sweep(tx, len(changes.State)+len(changes.Holds))
	})
	if c := code(err); c == sqlite3.SQLITE_TOOBIG || c == sqlite3.SQLITE_CONSTRAINT {
		if len(claims) > 0 {
			return s.Commit(ctx, settles), nil // the claims may be what was refused
		}
		if half := len(settles) / 2; half > 0 { // so that only the settle at fault is refused
			return append(s.Commit(ctx, settles[:half]), s.Commit(ctx, settles[half:])...), nil
		}
		err = &transport.RefusedError{Err: err}
	}
	if err != nil {
		return ledger.Fail(len(settles), s.explain(err)), nil
	}
	for _, queue := range changes.QueuesLeft(claims, claimed) {
		s.watchers.Wake(queue)
	}
	return results, claimed
}

// commit needs the write lock to be held already.
func (s session) commit(settles []transport.Settle) ([]transport.Result, ledger.Changes, error) {
	queues := queueSet{}
	facts, err := s.load(queues, ledger.Scan(settles))
	if err != nil {
		return nil, ledger.Changes{}, err
	}
	results, changes := ledger.Apply(settles, facts)
	return results, changes, s.apply(queues, &changes)
}

func (s session) load(queues queueSet, needs ledger.Needs) (facts ledger.Facts, err error) {
	if facts.Held, err = s.held(queues, needs.Leases); err != nil {
		return facts, err
	}
	if facts.State, err = s.loadState(needs.Keys); err != nil {
		return facts, err
	}
	facts.Uniques, err = s.loadUniques(needs.Uniques)
	return facts, err
}

func (s session) apply(queues queueSet, changes *ledger.Changes) error {
	if err := s.remove(queues, changes.Remove); err != nil {
		return err
	}
	if err := s.giveBack(queues, changes.GiveBack); err != nil {
		return err
	}
	if err := s.send(queues, changes.Send); err != nil {
		return err
	}
	if err := s.writeState(changes.State); err != nil {
		return err
	}
	if err := s.holdUniques(changes.Holds); err != nil {
		return err
	}
	for _, q := range queues {
		if err := s.save(q); err != nil {
			return err
		}
	}
	return nil
}

const (
	messageColumns = 5
	// manyRows is the number of messages that insertMany takes.
	manyRows  = 32
	insertOne = `INSERT INTO wasmbus_messages (key, due, id, type, data) VALUES (?, ?, ?, ?, ?)`
)

var insertMany = insertOne + strings.Repeat(", (?, ?, ?, ?, ?)", manyRows-1)

func (s session) send(queues queueSet, messages []transport.Message) error {
	firstKeys := map[*queue]int64{}
	values := make(args, 0, messageColumns*len(messages))
	for _, m := range messages {
		q, err := queues.get(s, m.Queue)
		if err != nil {
			return err
		}
		key, err := s.newKey(q)
		if err != nil {
			return err
		}
		if firstKeys[q] == 0 {
			firstKeys[q] = key
		}
		if m.Data == nil {
			m.Data = []byte{} // nil would be NULL
		}
		values = append(values, key, s.in(max(m.Delay, 0)), m.ID, m.Type, m.Data)
	}

	for len(values) > 0 {
		query, n := insertMany, manyRows*messageColumns
		if len(values) < n {
			query, n = insertOne, messageColumns
		}
		if err := s.exec(query, values[:n]...); err != nil {
			return err
		}
		values = values[n:]
	}

	for q, first := range firstKeys {
		err := s.exec(`
			INSERT INTO wasmbus_waiting (queue, due, key, expiries)
			SELECT ?, due, key, 0 FROM wasmbus_messages WHERE key BETWEEN ? AND ?`, q.id, first, q.last())
		if err != nil {
			return err
		}
	}
	return nil
}
