package sqlite

import (
	"context"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

// inKeys matches the keys of a jsonArray in the first parameter.
const inKeys = `key IN (SELECT value FROM json_each(?1))`

func (s *store) Renew(ctx context.Context, leases []transport.Lease, d time.Duration) []error {
	if len(leases) == 0 {
		return nil
	}
	errs := make([]error, len(leases))
	err := s.write(ctx, func(tx session) error {
		queues := queueSet{}
		held, err := tx.held(queues, leases)
		if err != nil {
			return err
		}
		var keys []int64
		for i, l := range leases {
			if held[l] {
				keys = append(keys, queues[l.Queue].parseKey(l.Key))
			} else {
				errs[i] = transport.ErrLeaseLost
			}
		}
		return tx.exec(`UPDATE wasmbus_leases SET until = ?2 WHERE `+inKeys, jsonArray(keys), tx.in(d))
	})
	if err != nil {
		return slices.Repeat([]error{s.explain(err)}, len(leases))
	}
	return errs
}

// held returns which leases are still current, and loads their queues.
func (s session) held(queues queueSet, leases []transport.Lease) (map[transport.Lease]bool, error) {
	// The leases of one claim share a token, so a batch has few.
	byToken := map[uint64][]int64{}
	keys := make([]int64, len(leases))
	for i, l := range leases {
		q, err := queues.get(s, l.Queue)
		if err != nil {
			return nil, err
		}
		keys[i] = q.parseKey(l.Key)
		byToken[l.Token] = append(byToken[l.Token], keys[i])
	}

	type grant struct {
		key   int64
		token uint64
	}
	lost := map[grant]bool{}
	for token, keys := range byToken {
		var key int64
		err := s.each(`
			SELECT j.value FROM json_each(?) j LEFT JOIN wasmbus_leases l ON l.key = j.value WHERE l.token IS NOT ?`,
			args{jsonArray(keys), int64(token)}, args{&key}, func() bool {
				lost[grant{key, token}] = true
				return true
			})
		if err != nil {
			return nil, err
		}
	}

	held := make(map[transport.Lease]bool, len(leases))
	for i, l := range leases {
		held[l] = !lost[grant{keys[i], l.Token}]
	}
	return held, nil
}

// expireLeases puts the messages whose leases have ended back in their old places.
func (s session) expireLeases(q *queue) error {
	const expired = ` FROM wasmbus_leases WHERE key BETWEEN ?1 AND ?2 AND until <= ?3`
	n, err := s.change(`INSERT INTO wasmbus_waiting (queue, due, key, expiries) SELECT ?4, due, key, expiries + 1`+expired,
		q.first(), q.last(), s.in(0), q.id)
	if err != nil || n == 0 {
		return err
	}
	return s.exec(`DELETE`+expired, q.first(), q.last(), s.in(0))
}

func (s session) giveBack(queues queueSet, leases []transport.Lease) error {
	return s.endLeases(queues, leases, func(q *queue) { q.givenBack++ }, `
		INSERT INTO wasmbus_waiting (queue, due, key, expiries)
		SELECT key >> ?2, due, key, expiries FROM wasmbus_leases WHERE `+inKeys, numberBits)
}

func (s session) remove(queues queueSet, leases []transport.Lease) error {
	return s.endLeases(queues, leases, func(q *queue) { q.size-- }, `DELETE FROM wasmbus_messages WHERE `+inKeys)
}

// endLeases counts each held lease on its queue, runs query on their keys, and deletes them.
func (s session) endLeases(queues queueSet, leases []transport.Lease, count func(*queue), query string, more ...any) error {
	if len(leases) == 0 {
		return nil
	}
	keys := make([]int64, len(leases))
	for i, l := range leases {
		q := queues[l.Queue]
		keys[i] = q.parseKey(l.Key)
		count(q)
	}
	set := jsonArray(keys)
	if err := s.exec(query, append(args{set}, more...)...); err != nil {
		return err
	}
	return s.exec(`DELETE FROM wasmbus_leases WHERE `+inKeys, set)
}
