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
// queue "jobs" has a message whose handler sends 50 keys.
func whileBehind(t *testing.T, test func(t *testing.T, bus *host.Bus, store *batchingStore, start func(func() error))) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), &batchingStore{Store: storetest.New()}
		bus, err := host.New(host.Config{
			Transports: []host.Transport{{Name: "jobs", Store: store}, {Name: "sink", Store: store}},
			State:      store, Engines: []host.Engine{keys.New(nil)},
		})
		require.NoError(t, err)
		require.NoError(t, bus.Register(host.Handler{Name: "h", Types: []string{"fan"}, Handle: func(_ context.Context, call *host.Call) error {
			for _, m := range fiftyKeys() {
				assert.NoError(t, call.Dispatch(m))
			}
			return nil
		}}))
		_, err = bus.Dispatch(ctx, abi.Message{Type: "fan", Transports: []string{"jobs"}})
		require.NoError(t, err)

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

func TestACallersReadsNeverLinger(t *testing.T) {
	whileBehind(t, func(t *testing.T, bus *host.Bus, store *batchingStore, start func(func() error)) {
		start(func() error {
			_, err := bus.DispatchAll(t.Context(), fiftyKeys())
			return err
		})
		assert.EqualValues(t, 50, store.read.Load())
	})
}

func TestASettlesReadsLingerOnlyAtFirstAndNeverInASlot(t *testing.T) {
	// A worker that does one thing at a time keeps its slot while it settles.
	for concurrency, atOnce := range map[int]int32{1: 50, 2: 0} {
		whileBehind(t, func(t *testing.T, bus *host.Bus, store *batchingStore, start func(func() error)) {
			start(func() error {
				return bus.Work(t.Context(), host.WorkerConfig{Transports: []string{"jobs"}, Concurrency: concurrency, Limit: 1})
			})
			assert.Equal(t, atOnce, store.read.Load())
			time.Sleep(50 * time.Millisecond)
			assert.EqualValues(t, 50, store.read.Load())
		})
	}
}
