package sqlite

import (
	"context"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/ledger"
)

// uniquePage is how many unique keys are listed at once.
const uniquePage = 1000

// ListUnique implements [transport.UniqueLister].
func (s *store) ListUnique(ctx context.Context, queue string, visit func([]transport.UniqueKey) error) error {
	var last transport.UniqueKey
	for {
		page, err := s.read(ctx).uniquesAfter(queue, last)
		if err != nil || len(page) == 0 {
			return s.explain(err)
		}
		last = page[len(page)-1] // before visit, which may change the page
		if err := visit(page); err != nil {
			return err
		}
	}
}

// SetUnique implements [transport.UniqueSetter].
func (s *store) SetUnique(ctx context.Context, queue string, keys []transport.UniqueKey) error {
	return s.explain(s.write(ctx, func(tx session) error { return tx.holdUniques(ledger.HoldsOf(queue, keys)) }))
}

func (s session) uniquesAfter(queue string, last transport.UniqueKey) (page []transport.UniqueKey, err error) {
	var k transport.UniqueKey
	var expires int64
	err = s.each(`
		SELECT type, key, id, expires FROM wasmbus_uniques
		WHERE queue = ? AND (type, key) > (?, ?) AND expires > ? ORDER BY type, key`,
		args{queue, last.Type, last.Key, s.in(0)}, args{&k.Type, &k.Key, &k.ID, &expires}, func() bool {
			k.For = s.until(expires)
			page = append(page, k)
			return len(page) < uniquePage
		})
	return page, err
}

func (s session) loadUniques(keys []ledger.UniqueKey) (map[ledger.UniqueKey]string, error) {
	ids := make(map[ledger.UniqueKey]string, len(keys))
	for _, k := range keys {
		var id string
		found, err := s.row(`SELECT id FROM wasmbus_uniques WHERE queue = ? AND type = ? AND key = ? AND expires > ?`,
			args{k.Queue, k.Type, k.Key, s.in(0)}, &id)
		if err != nil {
			return nil, err
		}
		if found {
			ids[k] = id
		}
	}
	return ids, nil
}

func (s session) holdUniques(holds []ledger.Hold) error {
	for _, h := range holds {
		err := s.exec(`REPLACE INTO wasmbus_uniques (queue, type, key, id, expires) VALUES (?, ?, ?, ?, ?)`,
			h.Key.Queue, h.Key.Type, h.Key.Key, h.ID, s.in(h.For))
		if err != nil {
			return err
		}
	}
	return nil
}
