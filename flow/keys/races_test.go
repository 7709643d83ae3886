package keys_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/flow/keys"
	"github.com/wasmbus/wasmbus/host"
	. "github.com/wasmbus/wasmbus/internal/testing/rig"
	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/memory"
)

// A watchedStore lets a test act between the reads of an operator or a worker.
type watchedStore struct {
	*memory.Store
	before, after atomic.Pointer[trap]
	afterGet      atomic.Pointer[trap]
	linePages     atomic.Int32
	// missingChecked counts the waiting messages whose absence a commit was asked to check.
	missingChecked atomic.Int32
	// withhold makes every claim come back empty.
	withhold atomic.Bool
}

type trap struct {
	prefixes []string
	do       func()
}

func (s *watchedStore) install(setup *Setup) {
	setup.Wrap(func(store transport.Store) transport.Store {
		s.Store = store.(*memory.Store)
		return s
	})
}

// afterListing calls do once, after the next list of a queue or of state that has one of the prefixes.
func (s *watchedStore) afterListing(do func(), prefixes ...string) {
	s.after.Store(&trap{prefixes, do})
}

// beforeListing calls do once, before the next list of a queue.
func (s *watchedStore) beforeListing(do func(), queue string) {
	s.before.Store(&trap{[]string{queue}, do})
}

func spring(set *atomic.Pointer[trap], name string) {
	next := set.Load()
	if next == nil {
		return
	}
	for _, prefix := range next.prefixes {
		if strings.HasPrefix(name, prefix) && set.CompareAndSwap(next, nil) {
			next.do()
		}
	}
}

func (s *watchedStore) Claim(ctx context.Context, c transport.Claim) (transport.Claimed, error) {
	if s.withhold.Load() {
		return transport.Claimed{}, nil
	}
	return s.Store.Claim(ctx, c)
}

func (s *watchedStore) List(ctx context.Context, q transport.Query) ([]transport.Item, error) {
	spring(&s.before, q.Queue)
	defer spring(&s.after, q.Queue)
	return s.Store.List(ctx, q)
}

func (s *watchedStore) ListState(ctx context.Context, scope, prefix, after string, limit int) ([]transport.Entry, error) {
	if strings.HasPrefix(prefix, "wait/") {
		s.linePages.Add(1)
	}
	defer spring(&s.after, prefix)
	return s.Store.ListState(ctx, scope, prefix, after, limit)
}

func (s *watchedStore) GetState(ctx context.Context, key transport.Key) (transport.Entry, error) {
	defer spring(&s.afterGet, key.Name)
	return s.Store.GetState(ctx, key)
}

func (s *watchedStore) Commit(ctx context.Context, settles []transport.Settle) []transport.Result {
	for _, settle := range settles {
		for _, read := range settle.Reads {
			if read.Version == 0 && strings.HasPrefix(read.Key.Name, "wait/") {
				s.missingChecked.Add(1)
			}
		}
	}
	return s.Store.Commit(ctx, settles)
}

func TestAMessageThatJoinsAsItsLineEndsIsNotLeftBehind(t *testing.T) {
	for _, read := range []string{"wait/", "back/"} {
		t.Run("after the worker has read "+read, func(t *testing.T) {
			store := new(watchedStore)
			r := New(t, ordered, store.install)
			r.Send(of("a1"))
			other := New(t, ordered, func(s *Setup) { s.Wrap(func(transport.Store) transport.Store { return store.Store }) })
			store.afterGet.Store(&trap{[]string{read}, func() { other.Send(of("a2")) }})
			r.Settle()
			assert.Equal(t, []string{"a1", "a2"}, ranOf(r, "a"))
			requireNothingLeft(t, r)
		})
	}
}

func TestALineEndsWithNoCheckOfAMissingKey(t *testing.T) {
	store := new(watchedStore)
	r := New(t, ordered, store.install)
	r.Send(of("a1"), of("a2"), of("b1"))
	r.Settle()
	requireNothingLeft(t, r)
	assert.Zero(t, store.missingChecked.Load())
}

func TestReleaseLeavesAKeyWhoseParkedMessageIsRetriedMeanwhile(t *testing.T) {
	store := new(watchedStore)
	r := New(t, ordered, store.install)
	r.Send(of("a1", Fatal), of("a2"))
	r.Settle()
	store.afterListing(func() { require.Equal(t, 1, r.Replay()) }, "held/", "async")
	assert.Empty(t, release(t, r, "a"))
	assert.Equal(t, "a1", r.Queued("async"))
	assert.Equal(t, []string{"a2"}, waiting(t, r, "async"))
}

func TestReleaseLeavesAKeyWhoseMessageIsParkedAndRetriedDuringEachSearch(t *testing.T) {
	store := new(watchedStore)
	r := New(t, ordered, store.install)
	r.Send(of("a1", Fatal), of("a2"))
	// It stands for another process. A worker of this one would wait for the release.
	other := New(t, ordered, func(s *Setup) { s.Wrap(func(transport.Store) transport.Store { return store.Store }) })
	dodges := 0
	var dodge func()
	dodge = func() {
		other.Settle()
		store.afterListing(func() {
			require.Equal(t, 1, other.Replay())
			if dodges++; dodges < 5 {
				store.beforeListing(dodge, "async")
			}
		}, "async")
	}
	store.beforeListing(dodge, "async")
	assert.Empty(t, release(t, r, "a"))
	assert.Equal(t, 5, dodges)
	assert.Equal(t, "a1", r.Queued("async"))
	assert.Equal(t, []string{"a2"}, waiting(t, r, "async"))
}

func TestReleaseLeavesAKeyWhoseMessageIsRetriedThroughTheOutboxMeanwhile(t *testing.T) {
	store, state := new(watchedStore), new(watchedStore)
	r := New(t, ordered, store.install, func(s *Setup) {
		state.Store = s.Rig.OpenStore("memory").(*memory.Store)
		s.State = state
	})
	r.Send(of("a1", Fails(1)), of("a2"))
	store.beforeListing(func() {
		state.withhold.Store(true) // so the retry stays in the outbox
		defer state.withhold.Store(false)
		r.Run(host.WorkerConfig{Limit: 1})
		require.Empty(t, r.Queued("async"))
	}, "async")
	assert.Empty(t, release(t, r, "a"))
	assert.Equal(t, "a1", r.Queued("async"))
	assert.Equal(t, []string{"a2"}, waiting(t, r, "async"))
}

func TestALostMessageIsReleasedWhileOthersOfItsKeyKeepRunning(t *testing.T) {
	store := new(watchedStore)
	r := New(t, Keys(map[string]keys.Policy{"async": {Concurrency: 2}}), store.install)
	r.Send(of("a1"))
	loseFront(t, r)
	// A worker of another process writes the front whenever one of the others ends.
	var writeFront func()
	writeFront = func() {
		front, err := store.GetState(r.Ctx, transport.Key{Scope: ".keys", Name: "front/async/a/"})
		require.NoError(t, err)
		require.NotZero(t, front.Version)
		write := transport.Write{Key: front.Key, Op: transport.Set, Data: front.Data}
		require.NoError(t, store.Commit(r.Ctx, []transport.Settle{{Writes: []transport.Write{write}}})[0].Err)
		store.afterListing(writeFront, "async")
	}
	store.afterListing(writeFront, "async")
	assert.Equal(t, []string{"a"}, release(t, r, "a"))
}

func TestReleaseDoesNotTakeAMessageInTheOutboxForLost(t *testing.T) {
	var state transport.Store
	r := New(t, ordered, func(s *Setup) {
		state = s.Rig.OpenStore("memory")
		s.State = state
	})
	r.Send(of("b1", Fatal))
	r.Settle()
	r.Send(of("a1"), of("a2"), of("c1"))
	loseFront(t, r)
	// Which messages a worker is forwarding cannot be told, so any will do.
	held := transport.Message{Queue: "wasmbus.outbox", Data: []byte{0}}
	require.NoError(t, storeTx{}.Send(r.Ctx, state, []transport.Message{held}).Err)
	got, err := state.Claim(r.Ctx, transport.Claim{Queue: held.Queue, Max: 1, Lease: time.Minute})
	require.NoError(t, err)
	require.Len(t, got.Deliveries, 1)

	released, err := r.Keys.Release(r.Ctx, "async", "a")
	require.ErrorContains(t, err, "try again")
	assert.Empty(t, released)
	assert.Equal(t, []string{"b"}, release(t, r, "b", "c"), "one is parked, and one is in the queue")

	require.NoError(t, state.Commit(r.Ctx, []transport.Settle{{Lease: &got.Deliveries[0].Lease}})[0].Err)
	assert.Equal(t, []string{"a"}, release(t, r, "a"))
}

func TestSelectCountsAMessageThatMovesOnMeanwhileOnce(t *testing.T) {
	selectAndPurge := func(t *testing.T, r *Rig, id string, wantWaiting int) {
		selection, err := r.Keys.Select(r.Ctx, keys.Query{Transport: "async", IDs: []string{id}})
		require.NoError(t, err)
		assert.Equal(t, []int{1, wantWaiting}, []int{selection.Count, selection.Waiting})
		assert.Empty(t, selection.Missing)
		n, err := selection.Purge(r.Ctx, nil)
		require.NoError(t, err)
		assert.Equal(t, 1, n)
	}
	t.Run("from the entrance to the line", func(t *testing.T) {
		store := new(watchedStore)
		r := New(t, ordered, store.install)
		r.Send(of("a1", Fatal))
		r.Settle()
		a2, err := r.DispatchTx(r.Ctx, storeTx{}, of("a2"))
		require.NoError(t, err)
		store.afterListing(r.Settle, "wasmbus.entrance.", "wait/")
		selectAndPurge(t, r, a2.ID, 1)
	})
	t.Run("from the line to the queue", func(t *testing.T) {
		store := new(watchedStore)
		r := New(t, ordered, store.install)
		r.Send(of("a1", Fatal))
		r.Settle()
		a2 := r.Send(of("a2"))
		store.afterListing(func() { release(t, r, "a") }, "wait/", "async")
		selectAndPurge(t, r, a2.ID, 0)
	})
}

func TestAPurgeRemovesADelayedMessageThatJoinsItsLineMeanwhile(t *testing.T) {
	ways := map[string]func(*Rig){
		"a worker takes it": (*Rig).Settle,
		// That leaves the delayed message in the queue too, for a worker to drop.
		"a later send moves it": func(r *Rig) { r.Send(of("a3", Type("job.other"))) },
	}
	moments := []string{"before the selection", "later/", "wait/", "before the purge"}
	for way, join := range ways {
		for _, moment := range moments {
			t.Run(way+", "+moment, func(t *testing.T) {
				store := new(watchedStore)
				r := New(t, ordered, store.install)
				r.Send(of("a1", Fatal), of("a2", func(m *abi.Message) { m.Delay = time.Minute }))
				r.Run(host.WorkerConfig{Limit: 1})
				fallDue := func() {
					r.Advance(time.Hour)
					join(r)
					require.Contains(t, waiting(t, r, "async"), "a2")
				}
				if moment == "before the selection" {
					fallDue()
				}
				store.afterListing(fallDue, moment)
				selection, err := r.Keys.Select(r.Ctx, keys.Query{Transport: "async", Type: "job"})
				require.NoError(t, err)
				assert.Equal(t, 1, selection.Count)
				if moment == "before the purge" {
					fallDue()
				}
				n, err := selection.Purge(r.Ctx, nil)
				require.NoError(t, err)
				assert.Equal(t, 1, n)
				assert.NotContains(t, waiting(t, r, "async"), "a2")
				assert.Empty(t, r.Queued("async"))
			})
		}
	}
}

func TestAPurgeRemovesADelayedMessageThatJoinsItsLineWhileTheQueueIsPurged(t *testing.T) {
	store := new(watchedStore)
	r := New(t, ordered, store.install)
	r.Send(of("a1", Fatal), of("a2", func(m *abi.Message) { m.Delay = time.Minute }))
	r.Run(host.WorkerConfig{Limit: 1})
	selection, err := r.Keys.Select(r.Ctx, keys.Query{Transport: "async"})
	require.NoError(t, err)
	store.afterListing(func() { // the purge has just seen that it is still delayed
		r.Advance(time.Hour)
		r.Settle()
		require.Equal(t, []string{"a2"}, waiting(t, r, "async"))
	}, "later/")
	n, err := selection.Purge(r.Ctx, nil)
	require.NoError(t, err)
	assert.Equal(t, 1, n)
	assert.Nil(t, store.after.Load())
	assert.Empty(t, waiting(t, r, "async"))
}

func TestACancelReadsALineOnlyAsFarAsItsMessageAndPassesOverDamage(t *testing.T) {
	store := new(watchedStore)
	r := New(t, ordered, store.install)
	r.Send(of("a1", Fatal), of("a2"), of("a3", Named("f")))
	for i := range 120 {
		r.Send(of(fmt.Sprint("a", 4+i)))
	}
	r.Settle()
	damage(t, r, ".keys", "wait/async/a/0000000000000000")

	r.Send(abi.Message{Cancel: "f"})
	r.Run(host.WorkerConfig{Concurrency: 1, UntilIdle: true})
	assert.Equal(t, flow.StatusCancelled, r.Flow("f").Status)
	assert.EqualValues(t, 1, store.linePages.Load())
}
