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

func TestASenderOfManyKeysDoesNotLingerForEachWhileTheStoreIsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), &batchingStore{Store: storetest.New()}
		bus, err := host.New(host.Config{
			Transports: []host.Transport{{Name: "jobs", Store: store}, {Name: "sink", Store: store}},
			State:      store, Engines: []host.Engine{keys.New(nil)},
		})
		require.NoError(t, err)
		keyed := func(prefix string) (messages []abi.Message) {
			for i := range 50 {
				messages = append(messages, abi.Message{Type: "t", Key: prefix + strconv.Itoa(i), Transports: []string{"sink"}})
			}
			return messages
		}
		require.NoError(t, bus.Register(host.Handler{Name: "h", Types: []string{"fan"}, Handle: func(_ context.Context, call *host.Call) error {
			for _, m := range keyed("handler") {
				assert.NoError(t, call.Dispatch(m))
			}
			return nil
		}}))
		_, err = bus.Dispatch(ctx, abi.Message{Type: "fan", Transports: []string{"jobs"}})
		require.NoError(t, err)

		var running sync.WaitGroup
		defer running.Wait()
		caughtUp := make(chan struct{})
		defer close(caughtUp)
		store.Check(func(context.Context, transport.Settle) transport.Result { <-caughtUp; return transport.Result{} })
		send := func(messages ...abi.Message) {
			running.Go(func() {
				_, err := bus.DispatchAll(ctx, messages)
				assert.NoError(t, err)
			})
		}
		for range 1000 {
			send(abi.Message{Type: "t", Transports: []string{"sink"}})
		}
		synctest.Wait()

		send(keyed("caller")...)
		synctest.Wait()
		assert.EqualValues(t, 50, store.read.Swap(0), "a caller does not linger at all")

		running.Go(func() { assert.NoError(t, bus.Work(ctx, host.WorkerConfig{Transports: []string{"jobs"}, Limit: 1})) })
		synctest.Wait()
		assert.Zero(t, store.read.Load(), "a worker's settle lingers")
		time.Sleep(50 * time.Millisecond)
		assert.EqualValues(t, 50, store.read.Load(), "but only at first")
	})
}
