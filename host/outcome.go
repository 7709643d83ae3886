package host

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// When state cannot commit with the ack, it commits first, with a record of the
// follow-ups still to send. A redelivery that finds the record sends those and runs
// no handler, so state is never written twice.
const (
	outcomeScope = ".outcomes" // no handler's name starts with a dot
	outcomeTTL   = 24 * time.Hour
)

// A followUp is a transport.Message as a record keeps it. It is a stored format.
type followUp struct {
	Queue     string `cbor:"queue"`
	Data      []byte `cbor:"data"`
	ID        string `cbor:"id"`
	Type      string `cbor:"type"`
	Delay     int64  `cbor:"delay,omitempty"`
	Unique    string `cbor:"unique,omitempty"`
	UniqueFor int64  `cbor:"unique_for,omitempty"`
}

// outcome is the key of the record. It is the same for each delivery of one turn of a
// message, even if a crash made its cause send it twice.
func (a *ack) outcome() transport.Key {
	return transport.Key{Scope: outcomeScope, Name: derive(a.from.Name, a.env.Origin, a.env.Via, a.env.ID, a.env.Nonce, turn(a.env))}
}

// guard makes state commit only if no other delivery's has, and records the rest.
func (a *ack) guard(state *part, rest parts) {
	if len(state.Writes)+len(state.Send) == 0 {
		return
	}
	record := []followUp{}
	for _, p := range rest {
		for _, m := range p.Send {
			record = append(record, followUp{m.Queue, m.Data, m.ID, m.Type, m.Delay.Milliseconds(), m.Unique, m.UniqueFor.Milliseconds()})
		}
	}
	data, _ := abi.ValueOf(record) // strings, bytes and integers always encode
	key := a.outcome()
	state.Reads = append(state.Reads, transport.Read{Key: key})
	state.Writes = append(state.Writes, transport.Write{Key: key, Data: data, TTL: outcomeTTL})
}

// recorded returns the follow-ups of an earlier delivery that committed its state.
func (s *session) recorded(ctx context.Context, a *ack) (ps parts, found bool, err error) {
	if s.bus.state == nil || !s.bus.manyStores {
		return nil, false, nil
	}
	entry, err := s.bus.state.keys.GetState(ctx, a.outcome())
	if err != nil {
		return nil, false, &StoreError{"reading state", err}
	}
	if entry.Version == 0 {
		return nil, false, nil
	}
	var record []followUp
	if err := abi.Value(entry.Data).Decode(&record); err != nil {
		return nil, false, fmt.Errorf("the record of an earlier delivery is damaged: %w", err)
	}
	sends := make([]send, len(record))
	for i, m := range record {
		to, _ := s.bus.queue(m.Queue)
		// A transport that has left the config since still gets its queue, in this store.
		sends[i] = send{to: cmp.Or(to, s.home), msg: transport.Message{
			Queue: m.Queue, Data: m.Data, ID: m.ID, Type: m.Type, Delay: time.Duration(m.Delay) * time.Millisecond,
			Unique: m.Unique, UniqueFor: time.Duration(m.UniqueFor) * time.Millisecond,
		}}
	}
	return split(sends), true, nil
}
