package host_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/testing/rig"
	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/memory"
)

// foreignStore lists its messages as PostgreSQL does those of its dispatch function.
type foreignStore struct {
	*memory.Store
	sentAt time.Time
}

func (s *foreignStore) List(ctx context.Context, q transport.Query) ([]transport.Item, error) {
	items, err := s.Store.List(ctx, q)
	for i := range items {
		items[i].Foreign = &transport.Foreign{ID: items[i].Key, Whole: true, SentAt: s.sentAt}
	}
	return items, err
}

// rigWithForeign returns a rig whose transport async holds some messages of another producer.
func rigWithForeign(t *testing.T, texts ...string) *rig.Rig {
	r := rig.New(t, rig.Flows(flow.Config{}), rig.Keys(nil), func(s *rig.Setup) {
		s.Wrap(func(store transport.Store) transport.Store { return &foreignStore{store.(*memory.Store), s.Rig.Now()} })
	})
	for _, text := range texts {
		require.NoError(t, r.Store.Commit(r.Ctx, []transport.Settle{{Send: []transport.Message{{Queue: "async", Data: []byte(text)}}}})[0].Err)
	}
	return r
}

// rigWithNotes returns a rig that handles the type note, and the ids of those that it has handled.
func rigWithNotes(t *testing.T) (*rig.Rig, *[]string) {
	r, ran := rig.New(t, rig.Flows(flow.Config{}), rig.Keys(nil)), new([]string)
	require.NoError(t, r.Register(host.Func("notes", "note", func(_ context.Context, call *host.Call, _ any) error {
		*ran = append(*ran, call.Envelope().ID)
		return nil
	})))
	return r, ran
}

func TestAMoveTakesOtherProducersMessagesAndTheEntrance(t *testing.T) {
	old := rigWithForeign(t, `{"type": "note", "id": "late", "delay": "1h"}`, `not JSON`)
	require.NoError(t, old.Store.Commit(old.Ctx, []transport.Settle{{Send: []transport.Message{
		{Queue: "wasmbus.entrance.async", Data: []byte(`{"type": "note", "id": "first", "key": "k"}`)},
		{Queue: "wasmbus.entrance.async", Data: []byte(`{"type": "note", "id": "second", "key": "k"}`)},
	}}})[0].Err)

	fresh, ran := rigWithNotes(t)
	_, err := old.Move(old.Ctx, "async", fresh.Store, nil)
	require.NoError(t, err)
	fresh.Settle()
	assert.Equal(t, []string{"first", "second"}, *ran)
	assert.Equal(t, "not JSON", string(fresh.Parked().Raw))
	fresh.Advance(time.Hour)
	fresh.Settle()
	assert.Equal(t, []string{"first", "second", "late"}, *ran)
}

func TestAMoveLeavesOtherProducersFlowsAndKeysToTheWorker(t *testing.T) {
	old := rigWithForeign(t,
		`{"type": "note", "id": "new", "flow": "new", "unique": {"key": "of a plain message", "for": "1h"}}`,
		`{"type": "note", "id": "repeat", "flow": "repeat", "unique": {"key": "of a flow", "for": "1h"}}`,
		`{"type": "note", "id": "late", "flow": "late", "delay": "1h"}`,
		`{"type": "note", "id": "keyed", "key": "k"}`,
	)

	fresh, ran := rigWithNotes(t)
	async := []string{"async"}
	fresh.Send(abi.Message{Type: "note", Transports: async, Unique: &abi.Unique{Key: "of a plain message", For: time.Hour}})
	fresh.Send(abi.Message{Type: "note", Transports: async, Flow: "first", Unique: &abi.Unique{Key: "of a flow", For: time.Hour}})
	fresh.Settle()
	*ran = nil

	_, err := old.Move(old.Ctx, "async", fresh.Store, nil)
	require.NoError(t, err)
	fresh.Settle()
	assert.Equal(t, []string{"new"}, *ran)
	assert.Contains(t, fresh.Parked().Errors[0].Message, "its order cannot be kept")
	fresh.Advance(time.Hour)
	fresh.Settle()
	assert.Equal(t, 1, fresh.Replay())
	fresh.Settle()
	assert.Equal(t, []string{"new", "late", "keyed"}, *ran)
}

func TestAnotherProducersDelayedFlowCanBeCancelledAfterAMove(t *testing.T) {
	old := rigWithForeign(t,
		`{"type": "note", "id": "cancelled", "flow": "order/7", "delay": "1h"}`,
		`{"type": "note", "id": "kept", "flow": "order/8", "delay": "1h"}`,
	)
	fresh, ran := rigWithNotes(t)
	_, err := old.Move(old.Ctx, "async", fresh.Store, nil)
	require.NoError(t, err)
	fresh.Settle()
	fresh.Send(abi.Message{Cancel: "order/7"})
	fresh.Advance(time.Hour)
	fresh.Settle()
	assert.Equal(t, []string{"kept"}, *ran)
}

func TestARepeatedMoveDoesNotCopyAgainOnceAProducersUniqueKeyHasExpired(t *testing.T) {
	old := rigWithForeign(t, `{"type": "note", "id": "once", "unique": {"key": "k", "for": "10s"}}`)
	fresh, ran := rigWithNotes(t)
	_, err := old.Move(old.Ctx, "async", deafStore{fresh.Store}, nil)
	require.ErrorContains(t, err, "the answer was lost")
	fresh.Advance(time.Minute)
	_, err = old.Move(old.Ctx, "async", fresh.Store, nil)
	require.NoError(t, err)
	assert.Len(t, fresh.Queue("async"), 1)
	fresh.Settle()
	assert.Equal(t, []string{"once"}, *ran)
}

func TestAMessageThatIsMovedAsBytesKeepsItsNames(t *testing.T) {
	old := rigWithForeign(t, `{"type": "note", "id": "o7", "flow": "f", "unique": {"key": "k", "for": "1h"}}`)
	fresh, _ := rigWithNotes(t)
	_, err := old.Move(old.Ctx, "async", fresh.Store, nil)
	require.NoError(t, err)
	moved := fresh.Queue("async")[0]
	assert.Equal(t, []string{"note", "o7", "o7"}, []string{moved.Type, moved.ID, moved.Correlation})
}
