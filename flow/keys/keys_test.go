package keys_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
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
	"github.com/wasmbus/wasmbus/internal/testing/rig/script"
	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/memory"
)

func TestMain(m *testing.M) { Main(m) }

// engines gives async the default policy, and other the one given.
func engines(other keys.Policy) Option {
	return func(s *Setup) {
		Flows(flow.Config{})(s)
		Keys(map[string]keys.Policy{"other": other})(s)
	}
}

var ordered = engines(keys.Policy{})

// of returns a message whose key is the first letter of its name.
func of(name string, traits ...Trait) abi.Message {
	return Job(name, append([]Trait{Async, Key(name[:1])}, traits...)...)
}

// handle runs a worker until n more queued messages have ended, well or for good.
func handle(r *Rig, n int, cfg host.WorkerConfig) {
	ended := make(chan struct{}, 10_000)
	defer r.Observe(func(e host.Event) {
		if e.Queued && (e.Kind == host.Handled || e.Kind == host.Failed && !e.WillRetry) {
			ended <- struct{}{}
		}
	})()
	cfg.SkipRetryDelays = true
	_, stop, done := r.Start(cfg)
	for range n {
		select {
		case <-ended:
		case <-r.Ctx.Done():
		}
	}
	stop()
	<-done
}

// ranOf returns the names of one key's runs.
func ranOf(r *Rig, key string) (names []string) {
	for _, run := range r.Runs() {
		if run.Name[:1] == key {
			names = append(names, run.Name)
		}
	}
	return names
}

func waiting(t *testing.T, r *Rig, transport string) (names []string) {
	t.Helper()
	for entry, err := range r.Keys.Waiting(r.Ctx, transport) {
		require.NoError(t, err)
		names = append(names, NameOf(entry.Envelope))
	}
	n, err := r.Keys.Count(r.Ctx, transport)
	require.NoError(t, err)
	require.Len(t, names, n)
	return names
}

func requireNothingLeft(t *testing.T, r *Rig) {
	t.Helper()
	require.NoError(t, r.Transact(r.Ctx, func(tr *host.Transition) error {
		left, err := tr.List(r.Ctx, ".keys", "", "", 10)
		require.Empty(t, left)
		return err
	}))
}

// watchOverlap returns the most handlers that have run at once: for any one key, and in all.
func watchOverlap(r *Rig, meanwhile func()) (perKey, inAll *atomic.Int32) {
	perKey, inAll = new(atomic.Int32), new(atomic.Int32)
	var mu sync.Mutex
	running := map[string]int32{}
	r.Intercept(func(ctx context.Context, call *host.Call, next func(context.Context, *host.Call) error) error {
		count := func(n int32) {
			mu.Lock()
			defer mu.Unlock()
			key := call.Envelope().Key
			running[key] += n
			running[""] += n
			perKey.Store(max(perKey.Load(), running[key]))
			inAll.Store(max(inAll.Load(), running[""]))
		}
		count(1)
		defer count(-1)
		meanwhile()
		return next(ctx, call)
	})
	return perKey, inAll
}

// meet returns a function whose first n calls wait for each other.
func meet(n int32) func() {
	var calls atomic.Int32
	all := make(chan struct{})
	return func() {
		if calls.Add(1) == n {
			close(all)
		}
		<-all
	}
}

func TestAKeysMessagesRunOneAtATimeInOrderAndKeysRunSideBySide(t *testing.T) {
	Everywhere(t, func(t *testing.T, r *Rig) {
		perKey, inAll := watchOverlap(r, meet(3))
		want := map[string][]string{}
		for i := range 8 {
			for _, key := range []string{"a", "b", "c"} {
				name := fmt.Sprint(key, i)
				r.Send(of(name, Fails(i%3)))
				want[key] = append(want[key], slices.Repeat([]string{name}, i%3+1)...)
			}
		}
		_, stopOther, _ := r.Start(host.WorkerConfig{SkipRetryDelays: true})
		r.Await(host.Handled, 24)
		stopOther()
		for key, names := range want {
			assert.Equal(t, names, ranOf(r, key), "a retry keeps its place")
		}
		assert.EqualValues(t, 1, perKey.Load())
		assert.EqualValues(t, 3, inAll.Load())
		requireNothingLeft(t, r)
	}, ordered)
}

func TestAKeyIsHeldThroughInlineStepsAndNotThroughRoutedOnes(t *testing.T) {
	Everywhere(t, func(t *testing.T, r *Rig) {
		r.Send(of("a1", Then(Job("a-inline", Fails(2)), Job("a-routed", To("sink")))), of("a2"))
		handle(r, 3, host.WorkerConfig{})
		assert.Equal(t, "a1 a-inline a-inline a-inline a2", r.Ran())
		step := r.Queue("sink")[0]
		assert.Empty(t, step.Key)
		assert.Equal(t, abi.Version, step.Format())
		requireNothingLeft(t, r)
	}, ordered)
}

func TestADropAndACancelFreeTheKey(t *testing.T) {
	Everywhere(t, func(t *testing.T, r *Rig) {
		r.Send(of("a1", To("lossy"), Fatal), of("a2", To("lossy")), of("b1", Named("f")), of("b2"), abi.Message{Cancel: "f"})
		handle(r, 3, host.WorkerConfig{})
		assert.Equal(t, []string{"a1", "a2"}, ranOf(r, "a"))
		assert.Equal(t, []string{"b2"}, ranOf(r, "b"))
		assert.Equal(t, flow.StatusCancelled, r.Flow("f").Status)
		requireNothingLeft(t, r)
	}, ordered)
}

func TestASnoozeKeepsItsPlaceAndADelayedMessageTakesOneWhenDue(t *testing.T) {
	const brief = 100 * time.Millisecond
	Everywhere(t, func(t *testing.T, r *Rig) {
		delayed := func(m *abi.Message) { m.Delay = brief }
		var want []string
		var late []abi.Message
		for i := range 10 {
			want = append(want, fmt.Sprint("a-late", i))
			late = append(late, of(want[i], delayed))
		}
		r.Send(append(late, of("a1", Do(script.Action{Snooze: 1, SnoozeUntil: r.Now().UnixMilli() + 1})), of("a2"))...)
		r.Start(host.WorkerConfig{})
		r.Await(host.Snoozed, 1)
		for len(r.Events(host.Handled)) < 12 && r.Ctx.Err() == nil {
			r.Advance(brief) // again and again, as a delay starts only once the outbox has passed it on
			time.Sleep(10 * time.Millisecond)
		}
		assert.Equal(t, append([]string{"a1", "a2"}, want...), slices.Compact(ranOf(r, "a")))
		requireNothingLeft(t, r)
	}, ordered)
}

func TestADelayedMessageThatIsDueIsNotOvertakenWhileNoWorkerRuns(t *testing.T) {
	Local(t, func(t *testing.T, r *Rig) {
		after := func(d time.Duration) Trait { return func(m *abi.Message) { m.Delay = d } }
		r.Send(of("a3", after(time.Hour)), of("a1", after(time.Second)), of("a-removed", Type("job.x"), after(time.Second)))
		_, err := r.Remove(r.Ctx, "async", host.Filter{Type: "job.x"}, nil)
		require.NoError(t, err)
		r.Advance(time.Minute)
		r.Send(of("a2"))
		r.Settle()
		r.Advance(time.Hour)
		r.Settle()
		assert.Equal(t, "a1 a2 a3", r.Ran())
		requireNothingLeft(t, r)
	}, ordered)
}

func TestAStepThatASyncTransportParkedHoldsItsKeyAndCanBeRetried(t *testing.T) {
	Local(t, func(t *testing.T, r *Rig) {
		r.Send(Job("-", Do(script.Action{Set: "broken"})))
		r.Send(of("a1", Then(Job("a-step", To("now-park"), Do(script.Action{FailIf: "broken"})))), of("a2"))
		r.Settle()
		r.Send(Job("-", Do(script.Action{Delete: "broken"})))
		assert.Equal(t, 1, r.Replay())
		r.Settle()
		assert.Equal(t, []string{"a1", "a-step", "a-step", "a2"}, ranOf(r, "a"))
		requireNothingLeft(t, r)
	}, ordered)
}

func TestAParkedMessageHoldsItsKeyUntilItIsRetriedOrRemoved(t *testing.T) {
	Everywhere(t, func(t *testing.T, r *Rig) {
		r.Send(Job("-", Do(script.Action{Set: "broken"})))
		broken := Do(script.Action{FailIf: "broken", Permanent: true})
		r.Send(of("a1", broken), of("a2"), of("a3"), of("b1", Type("job.b"), broken), of("b2"))
		handle(r, 2, host.WorkerConfig{})
		r.Run(host.WorkerConfig{Drain: true})
		assert.Equal(t, []string{"a2", "a3", "b2"}, waiting(t, r, "async"))
		held, err := r.Keys.Held(r.Ctx)
		require.NoError(t, err)
		require.Len(t, held, 2)
		assert.Equal(t, keys.Status{Transport: "async", Key: "a", Held: true, Type: "job", ID: r.Envelope("a1").ID, Since: r.Now(), Backlog: 2}, held[0])

		r.Send(Job("-", Do(script.Action{Delete: "broken"})), of("a4"))
		_, err = r.Remove(r.Ctx, "failed", host.Filter{Type: "job.b"}, nil)
		require.NoError(t, err)
		assert.Equal(t, 1, r.Replay())
		handle(r, 5, host.WorkerConfig{})
		assert.Equal(t, []string{"a1", "a1", "a2", "a3", "a4"}, ranOf(r, "a"))
		assert.Equal(t, []string{"b1", "b2"}, ranOf(r, "b"))
		requireNothingLeft(t, r)
	}, ordered)
}

func TestAKeyThatContinuesLetsTheNextGoPastAParkedMessage(t *testing.T) {
	Everywhere(t, func(t *testing.T, r *Rig) {
		r.Send(of("a1", To("other"), Fatal), of("a2", To("other")))
		handle(r, 2, host.WorkerConfig{})
		requireNothingLeft(t, r)
		r.Send(of("a3", To("other")))
		assert.Equal(t, 1, r.Replay())
		r.Send(of("a4", To("other")))
		handle(r, 3, host.WorkerConfig{})
		assert.Equal(t, "a1 a2 a3 a1 a4", r.Ran())
	}, engines(keys.Policy{ContinueOnParked: true}))
}

func TestAKeysConcurrencyIsACapAcrossWorkers(t *testing.T) {
	Everywhere(t, func(t *testing.T, r *Rig) {
		perKey, _ := watchOverlap(r, meet(3))
		for i := range 20 {
			r.Send(of(fmt.Sprint("a", i), To("other")))
		}
		assert.Len(t, waiting(t, r, "other"), 17)
		r.Start(host.WorkerConfig{Concurrency: 2})
		r.Start(host.WorkerConfig{Concurrency: 2})
		r.Await(host.Handled, 20)
		assert.EqualValues(t, 3, perKey.Load())
		requireNothingLeft(t, r)
	}, engines(keys.Policy{Concurrency: 3}))
}

func TestAKeysRateSpacesItsMessages(t *testing.T) {
	Local(t, func(t *testing.T, r *Rig) {
		r.Send(of("a1", To("other")), of("a2", To("other")), of("b1", To("other")))
		r.Advance(time.Hour) // a backlog earns no burst
		r.Settle()
		assert.Equal(t, "a1 b1", r.Ran())
		r.Advance(time.Second)
		r.Settle()
		r.Send(of("a3", To("other"))) // nor does a line that has run empty
		r.Advance(999 * time.Millisecond)
		r.Settle()
		assert.Equal(t, "a1 b1 a2", r.Ran())
		r.Advance(time.Millisecond)
		r.Settle()
		assert.Equal(t, "a1 b1 a2 a3", r.Ran())
		r.Advance(time.Second)
		requireNothingLeft(t, r)
	}, engines(keys.Policy{Rate: transport.Rate{Count: 1, Per: time.Second}}))
}

func TestAKeysRateHoldsAcrossWorkers(t *testing.T) {
	const interval, tick = 200 * time.Millisecond, 10 * time.Millisecond
	Everywhere(t, func(t *testing.T, r *Rig) {
		r.Start(host.WorkerConfig{})
		r.Start(host.WorkerConfig{})
		start := time.Now()
		r.Send(slices.Repeat([]abi.Message{of("a", To("other"))}, 4)...)
		for len(r.Events(host.Handled)) < 4 && r.Ctx.Err() == nil {
			time.Sleep(tick)
			r.Advance(tick) // so the rig's clock is never ahead of a server's
		}
		assert.Len(t, r.Runs(), 4)
		assert.GreaterOrEqual(t, time.Since(start), 3*interval-5*tick)
	}, engines(keys.Policy{Concurrency: 4, Rate: transport.Rate{Count: 1, Per: interval}}))
}

func TestAQuietKeyIsNotBehindABusyOne(t *testing.T) {
	Everywhere(t, func(t *testing.T, r *Rig) {
		r.Send(append(slices.Repeat([]abi.Message{of("a")}, 1500), of("b"))...)
		assert.Len(t, waiting(t, r, "async"), 1499)
		handle(r, 2, host.WorkerConfig{Concurrency: 1, Limit: 2})
		assert.Equal(t, "a b", r.Ran())
	}, ordered)
}

// storeTx sends straight to the store, as a caller's transaction does.
type storeTx struct{}

func (storeTx) Send(ctx context.Context, s transport.Store, messages []transport.Message) transport.Result {
	return s.Commit(ctx, []transport.Settle{{Send: messages}})[0]
}

func TestMessagesSentInTransactionsKeepTheirOrder(t *testing.T) {
	test := func(t *testing.T, r *Rig) {
		want := map[string][]string{}
		for i := range 90 {
			name := fmt.Sprintf("%c%d", 'a'+i%3, i)
			want[name[:1]] = append(want[name[:1]], name)
			_, err := r.DispatchTx(r.Ctx, storeTx{}, of(name))
			require.NoError(t, err)
			if i == 30 { // the rest arrive while workers read
				n, err := r.Keys.Count(r.Ctx, "async")
				require.NoError(t, err)
				assert.Equal(t, 31, n)
				for range 3 {
					r.Start(host.WorkerConfig{})
				}
			}
		}
		r.Await(host.Handled, 90)
		for key, names := range want {
			assert.Equal(t, names, ranOf(r, key))
		}
	}
	t.Run("one store", func(t *testing.T) { Databases(t, test, ordered) })
	t.Run("state elsewhere", func(t *testing.T) {
		Local(t, test, ordered, func(s *Setup) { s.State = s.Rig.OpenStore("memory") })
	})
}

// brokerLike says of JSON that another producer sent it, as a broker's store does.
type brokerLike struct{ *memory.Store }

func (s brokerLike) Claim(ctx context.Context, c transport.Claim) (transport.Claimed, error) {
	got, err := s.Store.Claim(ctx, c)
	for i, d := range got.Deliveries {
		if d.Data[0] == '{' {
			got.Deliveries[i].Foreign = &transport.Foreign{ID: d.Lease.Key, Whole: true}
		}
	}
	return got, err
}

func TestAnotherProducersMessageWithAKeyIsParkedAndARetryPutsItInLine(t *testing.T) {
	r := New(t, ordered, func(s *Setup) {
		s.Wrap(func(store transport.Store) transport.Store { return brokerLike{store.(*memory.Store)} })
	})
	foreign := transport.Message{Queue: "async", Data: []byte(`{"type": "job", "id": "theirs", "key": "a"}`)}
	require.NoError(t, storeTx{}.Send(r.Ctx, r.Store, []transport.Message{foreign}).Err)
	r.Settle()
	assert.Empty(t, r.Runs())
	assert.Contains(t, r.Parked().Errors[0].Message, "its order cannot be kept")

	r.Send(of("a1"))
	assert.Equal(t, 1, r.Replay())
	assert.Len(t, r.Queue("async"), 1)
	assert.Len(t, waiting(t, r, "async"), 1)
}

func TestNothingOvertakesAMessageThatAnotherWorkerHoldsInTheEntrance(t *testing.T) {
	Local(t, func(t *testing.T, r *Rig) {
		for _, name := range []string{"a1", "a2"} {
			_, err := r.DispatchTx(r.Ctx, storeTx{}, of(name))
			require.NoError(t, err)
		}
		got, err := r.Store.Claim(r.Ctx, transport.Claim{Queue: "wasmbus.entrance.async", Max: 1, Lease: time.Minute})
		require.NoError(t, err)
		require.Len(t, got.Deliveries, 1)
		r.Run(host.WorkerConfig{TimeLimit: 200 * time.Millisecond})
		assert.Empty(t, r.Ran())
		r.Advance(2 * time.Minute)
		r.Settle()
		assert.Equal(t, "a1 a2", r.Ran())
	}, ordered)
}

func TestARepeatOfAMessageWhoseTurnIsOverDoesNotRun(t *testing.T) {
	Local(t, func(t *testing.T, r *Rig) {
		r.Send(of("a1"), of("a2"), of("a3"))
		repeat := r.Queue("async")[0]
		repeat.Replays = 1 // a retry by hand earns no exception
		data, err := repeat.AppendCBOR(nil)
		require.NoError(t, err)
		require.NoError(t, storeTx{}.Send(r.Ctx, r.Store, []transport.Message{{Queue: "async", Data: data}}).Err)
		r.Settle()
		assert.Equal(t, "a1 a2 a3", r.Ran())
		requireNothingLeft(t, r)
	}, ordered, func(s *Setup) { s.State = s.Rig.OpenStore("memory") })
}

func TestARepeatOfAFlowsMessageDoesNotEndATurnThatHasGoneOnWithoutIt(t *testing.T) {
	for name, c := range map[string]struct {
		first abi.Message
		ran   string
	}{
		"an inline step waits for its retry": {of("a1", Then(Job("step", Fails(1)))), "a1 step step a2"},
		"an inline step is parked":           {of("a1", Then(Job("step", Fatal))), "a1 step"},
		"it is parked itself":                {of("a1", Fatal), "a1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := New(t, ordered, func(s *Setup) { s.State = s.Rig.OpenStore("memory") })
			c.first.Flow = "f"
			r.Send(c.first, of("a2"))
			data, err := r.Queue("async")[0].AppendCBOR(nil)
			require.NoError(t, err)
			require.NoError(t, storeTx{}.Send(r.Ctx, r.Store, []transport.Message{{Queue: "async", Data: data}}).Err)
			r.Settle()
			assert.Equal(t, c.ran, r.Ran())
			assert.True(t, r.Flow("f").Status.Over())
		})
	}
}

func TestAMessageThatUniqueSkipsTakesNoPlace(t *testing.T) {
	Everywhere(t, func(t *testing.T, r *Rig) {
		unique := func(m *abi.Message) { m.Unique = &abi.Unique{Key: "u", For: time.Hour} }
		r.Send(of("a1"))
		first := r.Send(of("a2", unique))
		assert.Equal(t, []string{"async"}, first.Transports)
		assert.Equal(t, abi.Receipt{ID: first.ID, Duplicate: true}, r.Send(of("a3", unique)))
		assert.Equal(t, []string{"a2"}, waiting(t, r, "async"))
	}, ordered)
}

func TestPurgingWaitingMessagesKeepsTheOrderOfTheRest(t *testing.T) {
	Databases(t, func(t *testing.T, r *Rig) {
		r.Send(of("a1"), of("a2", Type("job.x"), Named("f")), of("a3"), of("a4", Type("job.x")), of("a5"), of("a6", Type("job.x")))
		selection, err := r.Keys.Select(r.Ctx, keys.Query{Transport: "async", Key: "a", Type: "job.x"})
		require.NoError(t, err)
		n, err := selection.Purge(r.Ctx, nil)
		require.NoError(t, err)
		again, err := selection.Purge(r.Ctx, nil)
		require.NoError(t, err)
		assert.Zero(t, again)
		assert.Equal(t, 3, n)
		assert.Equal(t, []string{"a3", "a5"}, waiting(t, r, "async"))
		assert.Equal(t, flow.StatusFailed, r.Flow("f").Status)
		r.Settle()
		assert.Equal(t, "a1 a3 a5", r.Ran())
		requireNothingLeft(t, r)
	}, ordered)
}

func TestMessagesInTheEntranceAreListedAndPurged(t *testing.T) {
	Databases(t, func(t *testing.T, r *Rig) {
		r.Send(of("a1"), of("a2"))
		for _, name := range []string{"a3", "b1", "a4"} {
			_, err := r.DispatchTx(r.Ctx, storeTx{}, of(name))
			require.NoError(t, err)
		}
		var listed []string
		for after, more := "", true; more; { // a page of one, to try each kind of cursor
			more = false
			for entry, err := range r.Keys.List(r.Ctx, keys.Query{Transport: "async", Key: "a"}, after) {
				require.NoError(t, err)
				listed = append(listed, fmt.Sprint(NameOf(entry.Envelope), " ", entry.Transport, " ", entry.Waiting))
				after, more = entry.Cursor, true
				break
			}
		}
		assert.Equal(t, []string{"a1 async false", "a2 async true", "a3 async true", "a4 async true"}, listed)

		selection, err := r.Keys.Select(r.Ctx, keys.Query{Transport: "async", Key: "a"})
		require.NoError(t, err)
		assert.Equal(t, []int{4, 3}, []int{selection.Count, selection.Waiting})
		n, err := selection.Purge(r.Ctx, nil)
		require.NoError(t, err)
		assert.Equal(t, 4, n)
		r.Run(host.WorkerConfig{Drain: true})
		assert.Equal(t, "b1", r.Ran())
		requireNothingLeft(t, r)
	}, ordered)
}

func TestRefusals(t *testing.T) {
	refused := func(r *Rig, m abi.Message, want string) {
		t.Helper()
		_, err := r.Dispatch(r.Ctx, m)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, r.Queue("async"))
	}
	refused(New(t, ordered), Job("a", Key("k")), "key: job runs at once")
	refused(New(t, ordered), Job("a", Async, Then(Job("b", Key("k"), To("now")))), "chain[0].key")
	refused(New(t, Keys(nil), func(s *Setup) { s.State = nil }), of("a"), "key: no store keeps state")
	refused(New(t), of("a"), "key: this bus keeps no keys")
}
