package groupread

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wasmbus/wasmbus/transport"
)

// slowStore answers each read when it is told to, with the number of that read.
type slowStore struct {
	transport.StateStore
	answer chan error
	sizes  []int
}

func (s *slowStore) GetStates(_ context.Context, keys []transport.Key) ([]transport.Entry, error) {
	s.sizes = append(s.sizes, len(keys))
	var entries []transport.Entry
	for _, key := range keys {
		entries = append(entries, transport.Entry{Key: key, Int: int64(len(s.sizes))})
	}
	return entries, <-s.answer
}

func TestCallersShareTheNextReadAndNeverOneThatHasBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &slowStore{answer: make(chan error)}
		r := New(store, func() bool { return false })
		var callers sync.WaitGroup
		callers.Go(func() {
			_, err := r.Get(t.Context(), transport.Key{Name: "a"})
			assert.ErrorIs(t, err, assert.AnError)
		})
		synctest.Wait()
		for _, name := range []string{"a", "b", "c"} {
			callers.Go(func() {
				entry, err := r.Get(t.Context(), transport.Key{Name: name})
				assert.NoError(t, err)
				assert.Equal(t, transport.Entry{Key: transport.Key{Name: name}, Int: 2}, entry)
			})
		}
		synctest.Wait()
		store.answer <- assert.AnError
		store.answer <- nil
		callers.Wait()
		assert.Equal(t, []int{1, 3}, store.sizes)
	})
}

func TestOnlyUnhurriedReadsLingerAndOnlyWhileTheStoreIsBehind(t *testing.T) {
	// The callers come just over a quarter of maxLinger apart. A u is unhurried, and a g calls Get.
	for _, c := range []struct {
		behind  bool
		callers string
		sizes   []int
	}{
		{false, "uuu", []int{1, 1, 1}},
		{true, "ggg", []int{1, 1, 1}},
		{true, "uuuuu", []int{4, 1}},
		{true, "ugguu", []int{2, 1, 2}},
	} {
		synctest.Test(t, func(t *testing.T) {
			store := &slowStore{answer: make(chan error)}
			close(store.answer)
			r := New(store, func() bool { return c.behind })
			var callers sync.WaitGroup
			for _, caller := range c.callers {
				get := map[rune]func(context.Context, transport.Key) (transport.Entry, error){'g': r.Get, 'u': r.GetUnhurried}[caller]
				callers.Go(func() {
					_, err := get(t.Context(), transport.Key{Name: "a"})
					assert.NoError(t, err)
				})
				time.Sleep(maxLinger/4 + time.Microsecond)
			}
			callers.Wait()
			assert.Equal(t, c.sizes, store.sizes, "%+v", c)
		})
	}
}
