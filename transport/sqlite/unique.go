package sqlite

import "github.com/wasmbus/wasmbus/transport/internal/ledger"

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
