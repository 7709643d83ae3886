package keys_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow/keys"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/testing/storetest"
	"github.com/wasmbus/wasmbus/transport"
)

// A batchingStore reads many keys at once, as the SQL stores do, and counts them.
type batchingStore struct {
	*storetest.Store
	read atomic.Int32
}

func (s *batchingStore) GetStates(ctx context.Context, keys []transport.Key) (entries []transport.Entry, err error) {
	entries = make([]transport.Entry, len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		entries[i], err = s.GetState(ctx, keys[i])
		s.read.Add(1)
	}
	return entries, err
}

// whileBehind runs a test on a bus whose store has many settles waiting, and commits none. The
// queue "jobs" has a message whose handler sends the given ones.
func whileBehind(t *testing.T, sends []abi.Message, test func(t *testing.T, bus *host.Bus, store *batchingStore, start func(func() error))) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), &batchingStore{Store: storetest.New()}
		bus, err := host.New(host.Config{
			Transports: []host.Transport{{Name: "jobs", Store: store}, {Name: "sink", Store: store}},
			State:      store, Engines: []host.Engine{keys.New(nil)},
		})
		require.NoError(t, err)
		require.NoError(t, bus.Register(host.Handler{Name: "h", Types: []string{"fan"}, Handle: func(_ context.Context, call *host.Call) error {
			for _, m := range sends {
				assert.NoError(t, call.Dispatch(m))
			}
			return nil
		}}))
		_, err = bus.Dispatch(ctx, abi.Message{Type: "fan", Transports: []string{"jobs"}})
		require.NoError(t, err)
		_, err = bus.DispatchAll(ctx, fiftyRepeats())
		require.NoError(t, err)
		store.read.Store(0)

		var running sync.WaitGroup
		defer running.Wait()
		start := func(do func() error) {
			running.Go(func() { assert.NoError(t, do()) })
			synctest.Wait()
		}
		caughtUp := make(chan struct{})
		defer close(caughtUp)
		store.Check(func(context.Context, transport.Settle) transport.Result { <-caughtUp; return transport.Result{} })
		for range 300 {
			start(func() error {
				_, err := bus.Dispatch(ctx, abi.Message{Type: "t", Transports: []string{"sink"}})
				return err
			})
		}
		test(t, bus, store, start)
	})
}

func fiftyKeys() (messages []abi.Message) {
	for i := range 50 {
		messages = append(messages, abi.Message{Type: "t", Key: strconv.Itoa(i), Transports: []string{"sink"}})
	}
	return messages
}

// fiftyRepeats have been sent before. To send one again reads its unique key, and writes nothing.
func fiftyRepeats() []abi.Message {
	messages := fiftyKeys()
	for i := range messages {
		m := &messages[i]
		m.Unique, m.Key = &abi.Unique{Key: m.Key, For: time.Hour}, "repeats"
	}
	return messages
}

func TestACallersReadsNeverLinger(t *testing.T) {
	whileBehind(t, nil, func(t *testing.T, bus *host.Bus, store *batchingStore, start func(func() error)) {
		start(func() error {
			_, err := bus.DispatchAll(t.Context(), fiftyKeys())
			return err
		})
		assert.EqualValues(t, 50, store.read.Load())
	})
}

func TestAnEntrancesReadsNeverLinger(t *testing.T) {
	whileBehind(t, nil, func(t *testing.T, bus *host.Bus, store *batchingStore, start func(func() error)) {
		for i := range 50 {
			store.Put(t, "wasmbus.entrance.jobs", `{"type": "t", "key": "`+strconv.Itoa(i)+`"}`)
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		start(func() error { return bus.Work(ctx, host.WorkerConfig{Transports: []string{"jobs"}, Concurrency: 2}) })
		assert.EqualValues(t, 50, store.read.Load())
	})
}

func TestHowOftenASettlesReadsLinger(t *testing.T) {
	const linger = 8 * time.Millisecond
	for name, c := range map[string]struct {
		sends                []abi.Message
		concurrency, lingers int
	}{
		"never in a slot, which a worker that does one thing at a time keeps": {fiftyKeys(), 1, 0},
		"only until it holds a key": {fiftyKeys(), 2, 1},
		"only at first":             {fiftyRepeats(), 2, 3},
	} {
		t.Run(name, func(t *testing.T) {
			whileBehind(t, c.sends, func(t *testing.T, bus *host.Bus, store *batchingStore, start func(func() error)) {
				start(func() error {
					return bus.Work(t.Context(), host.WorkerConfig{Transports: []string{"jobs"}, Concurrency: c.concurrency, Limit: 1})
				})
				for read := range c.lingers {
					assert.EqualValues(t, read, store.read.Load())
					time.Sleep(linger)
					synctest.Wait()
				}
				assert.EqualValues(t, 50, store.read.Load())
			})
		})
	}
}
