package groupcommit

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wasmbus/wasmbus/internal/testing/storetest"
	"github.com/wasmbus/wasmbus/transport"
)

// slowStore takes a second for each message that a settle sends.
func slowStore() *storetest.Store {
	store := storetest.New()
	store.Check(func(ctx context.Context, s transport.Settle) transport.Result {
		select {
		case <-time.After(time.Duration(len(s.Send)) * time.Second):
		case <-ctx.Done():
		}
		return transport.Result{Err: ctx.Err()}
	})
	return store
}

func sending(n int) transport.Settle { return transport.Settle{Send: make([]transport.Message, n)} }

func TestASlowSettleGetsMoreTimeOnEachTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, ctx := New(slowStore()), t.Context()
		for range 2 { // 30 s and 60 s
			assert.ErrorIs(t, q.Commit(ctx, sending(100)).Err, context.DeadlineExceeded)
			assert.NoError(t, q.Commit(ctx, sending(1)).Err, "and a quick one in between changes nothing")
		}
		assert.NoError(t, q.Commit(ctx, sending(100)).Err)

		time.Sleep(time.Hour)
		assert.ErrorIs(t, q.Commit(ctx, sending(31)).Err, context.DeadlineExceeded, "the deadline is short again")
	})
}

func TestAQueueIsBehindUntilItsManySettlesHaveCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(slowStore())
		q.Start(sending(1))
		for range behindAt - 2 {
			q.Start(sending(0))
		}
		assert.False(t, q.Behind())
		wait := q.Start(sending(0))
		synctest.Wait()
		assert.True(t, q.Behind(), "those of the commit under way count too")
		wait()
		assert.False(t, q.Behind())
	})
}

type ownTimeouts struct{ transport.Store }

func (ownTimeouts) Features() transport.Features { return transport.Features{Timeouts: true} }

func TestAStoreWithItsOwnTimeoutsGetsNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.NoError(t, New(ownTimeouts{slowStore()}).Commit(t.Context(), sending(3600)).Err)
	})
}
