package memory_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/memory"
	"github.com/wasmbus/wasmbus/transport/transporttest"
)

func TestContract(t *testing.T) {
	transporttest.Run(t, func(*testing.T) transporttest.Backend {
		var clock transporttest.Clock
		store := memory.New(transport.Options{Now: clock.Now})
		return transporttest.Backend{Open: func(*testing.T) transport.Store { return store }, Advance: clock.Advance}
	})
}

func TestContractOnTheRealClock(t *testing.T) {
	store := memory.New(transport.Options{})
	transporttest.Run(t, func(*testing.T) transporttest.Backend {
		return transporttest.Backend{Open: func(*testing.T) transport.Store { return store }}
	})
}

func TestEachOpenIsANewStore(t *testing.T) {
	for range 2 {
		store, err := transport.Open(t.Context(), "memory://", transport.Options{})
		require.NoError(t, err)
		store.Commit(t.Context(), []transport.Settle{{Send: []transport.Message{{Queue: "q"}}}})
		counts, err := store.Count(t.Context(), "q")
		require.NoError(t, err)
		require.Equal(t, 1, counts.Total())
	}
}

func BenchmarkClaimAndSettle(b *testing.B) {
	for _, backlog := range []int{1000, 1_000_000} {
		b.Run(strconv.Itoa(backlog), func(b *testing.B) {
			store := memory.New(transport.Options{})
			send := []transport.Message{{Queue: "q", Data: make([]byte, 300)}}
			for range backlog {
				store.Commit(b.Context(), []transport.Settle{{Send: send}})
			}
			for b.Loop() {
				got, _ := store.Claim(b.Context(), transport.Claim{Queue: "q", Max: 1, Lease: time.Minute})
				store.Commit(b.Context(), []transport.Settle{{Lease: &got.Deliveries[0].Lease, Send: send}})
			}
		})
	}
}
