package host_test

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/testing/rig"
	"github.com/wasmbus/wasmbus/transport"
)

// deafStore commits, and loses its answer to each commit that sends.
type deafStore struct{ transport.Store }

func (deafStore) Features() transport.Features { return transport.Features{Unique: true} }

func (s deafStore) Commit(ctx context.Context, settles []transport.Settle) []transport.Result {
	s.Store.Commit(ctx, settles)
	return []transport.Result{{Err: errors.New("the answer was lost")}}
}

func TestARepeatedMoveCopiesNothingTwiceAndKeepsDelays(t *testing.T) {
	rig.Databases(t, func(t *testing.T, old *rig.Rig) {
		fresh, async := rig.New(t), rig.To("async")
		later := func(m *abi.Message) { m.Delay = time.Hour }
		old.Send(rig.Job("a", async), rig.Job("later", async, later), rig.Job("b", async))

		_, err := old.Move(old.Ctx, "async", old.Store, nil)
		require.ErrorContains(t, err, "in that store already")
		_, err = old.Move(old.Ctx, "async", deafStore{fresh.Store}, nil)
		require.ErrorContains(t, err, "the answer was lost")
		moved, err := old.Move(old.Ctx, "async", fresh.Store, nil)
		require.NoError(t, err)
		assert.Equal(t, 3, moved)
		assert.Empty(t, old.Queue("async"))

		fresh.Settle()
		assert.Equal(t, "a b", fresh.Ran())
		fresh.Advance(time.Hour)
		fresh.Settle()
		assert.Equal(t, "a b later", fresh.Ran())
	})
}

func TestAMoveTakesUniqueKeysAlong(t *testing.T) {
	t.Parallel()
	for _, stores := range [][2]string{{"sqlite", "sqlite"}, {"sqlite", "postgres"}, {"sqlite", "redis"}, {"redis", "sqlite"}} {
		t.Run(stores[1]+"/from "+stores[0], func(t *testing.T) {
			t.Parallel()
			old := rig.New(t, func(s *rig.Setup) { s.Transport("async").Store = s.Rig.OpenStore(stores[0]) })
			newStore := old.OpenStore(stores[1])
			fresh := rig.New(t, func(s *rig.Setup) { s.Transport("async").Store = newStore })
			unique := func(typ, key string, window time.Duration) abi.Message {
				return abi.Message{Type: typ, Transports: []string{"async"}, Unique: &abi.Unique{Key: key, For: window}}
			}
			var messages []abi.Message
			for i := range 2500 { // more than a page
				messages = append(messages, unique("type"+strconv.Itoa(i%2), "7:é/"+strconv.Itoa(i/2), time.Hour))
			}
			first, err := old.DispatchAll(old.Ctx, messages)
			require.NoError(t, err)
			_, err = old.Remove(old.Ctx, "async", host.Filter{Type: "type0"}, nil) // a key outlives its message
			require.NoError(t, err)

			for _, want := range []int{1250, 0} {
				moved, err := old.Move(old.Ctx, "async", newStore, nil)
				require.NoError(t, err)
				assert.Equal(t, want, moved)
			}
			repeats, err := fresh.DispatchAll(fresh.Ctx, messages)
			require.NoError(t, err)
			for i, repeat := range repeats {
				require.Equal(t, []any{first[i].ID, true}, []any{repeat.ID, repeat.Duplicate}, "message %d", i)
			}
			assert.False(t, fresh.Send(unique("type2", "7:é/0", time.Hour)).Duplicate)
		})
	}
}

func TestAnImportKeepsValuesAndTimesAndReplacesNothingUnasked(t *testing.T) {
	rig.Databases(t, func(t *testing.T, old *rig.Rig) {
		commit := func(r *rig.Rig, s transport.Settle) {
			require.NoError(t, r.Store.Commit(r.Ctx, []transport.Settle{s})[0].Err)
		}
		writes := []transport.Write{
			{Key: transport.Key{Scope: ".flows", Name: "é/1"}, Data: []byte{0, 0xff}, TTL: time.Hour},
			{Key: transport.Key{Scope: "shop", Name: "zero"}},
			{Key: transport.Key{Scope: "shop.eu", Name: "large"}, Int: 1<<63 - 1},
		}
		commit(old, transport.Settle{Writes: writes, Send: []transport.Message{{Queue: "wasmbus.timers", Data: []byte("t"), Delay: time.Hour}}})
		export := func() string {
			var text bytes.Buffer
			n, err := old.ExportState(old.Ctx, &text)
			require.NoError(t, err)
			require.Equal(t, 4, n)
			return text.String()
		}
		fresh := rig.New(t)
		fresh.Advance(20 * time.Minute)
		load := func(text string, overwrite bool) error {
			_, err := fresh.ImportState(fresh.Ctx, strings.NewReader(text), host.ImportOptions{Overwrite: overwrite})
			return err
		}

		text := export()
		lines := strings.SplitAfter(text, "\n")
		for bad, want := range map[string]string{
			"": "not an export", lines[1]: "not an export", lines[0] + lines[1]: "cut short at line 3",
			lines[0] + lines[5]: "should have 4 records", lines[0] + "{}": "line 2", text + text: "more after",
		} {
			assert.ErrorContains(t, load(bad, false), want)
		}
		commit(fresh, transport.Settle{Writes: []transport.Write{{Key: writes[1].Key, Int: 5}}})
		require.ErrorContains(t, load(text, false), `another value for the key "zero"`)
		require.NoError(t, load(text, true))
		require.NoError(t, load(export(), false), "a second export of the same state adds nothing")

		for _, w := range writes {
			got, err := fresh.Store.(transport.StateStore).GetState(fresh.Ctx, w.Key)
			require.NoError(t, err)
			assert.NotZero(t, got.Version)
			assert.Equal(t, []any{w.Data, w.Int}, []any{got.Data, got.Int})
			assert.InDelta(t, max(w.TTL-20*time.Minute, 0), got.TTL, float64(time.Minute))
		}
		timers, err := fresh.Store.(transport.Lister).List(fresh.Ctx, transport.Query{Queue: "wasmbus.timers", Limit: 9})
		require.NoError(t, err)
		require.Len(t, timers, 1)
		assert.InDelta(t, 40*time.Minute, timers[0].DueIn, float64(time.Minute))
	})
}

func TestAQueueThatWasMovedMovesAgain(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(s *rig.Setup) { s.Transport("async").Store = s.Rig.OpenStore("sqlite") })
	unique := func(m *abi.Message) { m.Unique = &abi.Unique{Key: "k", For: time.Hour} }
	r.Send(rig.Job("a", rig.To("async"), unique), rig.Job("b", rig.To("async")))
	for _, kind := range []string{"sqlite", "sqlite", "redis", "postgres"} {
		store := r.OpenStore(kind)
		moved, err := r.Move(r.Ctx, "async", store, nil)
		require.NoError(t, err, kind)
		require.Equal(t, 2, moved, kind)
		r = rig.New(t, func(s *rig.Setup) { s.Transport("async").Store = store })
		assert.True(t, r.Send(rig.Job("repeat", rig.To("async"), unique)).Duplicate, kind)
	}
	r.Settle()
	assert.ElementsMatch(t, []string{"a", "b"}, strings.Fields(r.Ran()))
}
