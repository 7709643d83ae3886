package testharness_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/testharness"
	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/memory"
)

func TestQueuedMessagesAreCountedAndListedInOrderDelayedOnesIncluded(t *testing.T) {
	t.Parallel()
	h := shop(t)
	h.Dispatch(Message{Type: "order.ship", Delay: time.Hour})
	dispatch(h, "order.place", "order.place", "mail.welcome")

	h.Queued("async").AssertCount(3)
	h.Queued("async").OfType("order.place").AssertCount(2)
	h.Queued("async").OfType("order.*").AssertCount(3)
	h.Queued("async").OfType("order.refund").AssertCount(0)
	h.Queued("async").AssertDelays(time.Hour, 0, 0)
	h.Queued("mail").AssertTypes("mail.welcome")
	envelopes := h.Queued("async").Envelopes()
	require.Len(t, envelopes, 3)
	assert.Equal(t, "order.ship", envelopes[0].Type)
}

func TestAStaleTypeCannotPassAsACountOfZero(t *testing.T) {
	t.Parallel()
	// A route's pattern takes the first, and a handler's pattern the last.
	for filter, want := range map[string]string{
		"order.plase": `unknown type "order.plase": no handler declares it and no route names it; did you mean "order.place"?`,
		"invoice.*":   `unknown type "invoice.*"`,
		"mail.welcom": `unknown type "mail.welcom"`,
		"":            "the pattern is empty",
	} {
		stops(t, want, func(h *Harness) { h.Queued("async").OfType(filter).AssertCount(0) })
	}
	stops(t, `unknown type "order.shp"`, func(h *Harness) { h.Handled().Where(Match{Chain: []Match{{Type: "order.shp"}}}) })
	stops(t, `unknown type "order.shp"`, func(h *Harness) { h.Dispatch(Message{Type: "order.place", OnFailure: &Message{Type: "order.shp"}}) })

	h := shop(t, testharness.WithTypes("invoice.send"))
	for _, filter := range []string{"audit.record", "invoice.send", "invoice.*", "mail.*"} {
		h.Queued("async").OfType(filter).AssertCount(0)
	}
}

func attach(t TB, clock *testharness.Clock, opts ...wasmbus.Option) *host.Bus {
	bus, err := wasmbus.New(t.Context(), append(opts, wasmbus.WithDSN("memory://"), wasmbus.WithClock(clock.Now),
		wasmbus.WithTransport(wasmbus.Transport{Name: "async"}), wasmbus.WithRoute("*", "async"),
		wasmbus.WithHandler(host.Func("place", "order.place", echo)))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = bus.Close() })
	return bus.Bus
}

func TestEveryHelperTellsNotRegisteredFromNotInMemory(t *testing.T) {
	t.Parallel()
	disk := wasmbus.WithTransport(wasmbus.Transport{Name: "disk", DSN: "sqlite://" + t.TempDir() + "/test.db"})
	now := wasmbus.WithTransport(wasmbus.Transport{Name: "now", DSN: "sync://"})
	for helper, use := range map[string]func(*Harness, string){
		"Transport":    func(h *Harness, name string) { h.Transport(name) },
		"Queued":       func(h *Harness, name string) { h.Queued(name) },
		"Consume":      func(h *Harness, name string) { h.Consume(name) },
		"ConsumeN":     func(h *Harness, name string) { h.ConsumeN(1, name) },
		"DeliverTwice": func(h *Harness, name string) { h.DeliverTwice(name, "*") },
	} {
		for name, want := range map[string]string{
			"asnyc": `transport "asnyc" is not registered; did you mean "async"?`,
			"disk":  `transport "disk" is not in-memory: its store is a *sqlite.`,
			"now":   `transport "now" is not in-memory: it is sync://`,
		} {
			s := spyOn(t, func(t TB) { use(testharness.Attach(t, attach(t, testharness.NewClock(time.Now()), disk, now)), name) })
			assert.Contains(t, s.report(), want, helper)
		}
	}

	failed := wasmbus.WithTransport(wasmbus.Transport{Name: "failed", DSN: "sqlite://" + t.TempDir() + "/test.db"})
	for _, use := range []func(*Harness){
		func(h *Harness) { h.Consume() }, func(h *Harness) { h.Parked() }, func(h *Harness) { h.RetryParked("*") },
	} {
		s := spyOn(t, func(t TB) { use(testharness.Attach(t, attach(t, testharness.NewClock(time.Now()), disk, failed))) })
		assert.Contains(t, s.report(), "is not in-memory")
	}
}

func TestAnAttachedBusIsConsumedOnTheClockThatItWasGiven(t *testing.T) {
	t.Parallel()
	clock := testharness.NewClock(time.Now())
	h := testharness.Attach(t, attach(t, clock), testharness.WithClock(clock))
	h.FailHandler("place", 1, nil)
	h.Dispatch(Message{Type: "order.place", Delay: time.Hour})
	assert.Zero(t, h.Consume())
	h.Advance(time.Hour)
	assert.Equal(t, testharness.Consumed{Deliveries: 2, Handled: 1}, h.Consume())
}

func TestAnAttachedBusSaysWhatTheHarnessCannotReach(t *testing.T) {
	t.Parallel()
	limited := wasmbus.WithTransport(wasmbus.Transport{Name: "slow", Rate: transport.Rate{Count: 1, Per: time.Hour}})
	for want, use := range map[string]func(*Harness){
		"does not have this bus's clock": func(h *Harness) { h.Advance(time.Second) },
		"cannot reach the state":         func(h *Harness) { h.State("place") },
		"cannot reach the network":       func(h *Harness) { h.AssertRequested(testharness.RequestMatch{}, 0) },
		"cannot reach the logs":          func(h *Harness) { h.AssertLogged(testharness.Log{}, 0) },
		`"slow" has a rate`:              func(h *Harness) { h.Consume() },
	} {
		s := spyOn(t, func(t TB) { use(testharness.Attach(t, attach(t, testharness.NewClock(time.Now()), limited))) })
		assert.Contains(t, s.report(), want)
	}
	s := spyOn(t, func(t TB) {
		testharness.Attach(t, attach(t, testharness.NewClock(time.Now())), testharness.WithSeed(1))
	})
	assert.Contains(t, s.report(), "WithSeed cannot change a bus that is already built")
}

func TestTheTransportListsFindsAndCountsWhatItHoldsEncoded(t *testing.T) {
	t.Parallel()
	h := shop(t)
	body := object{"n": 1}
	h.Dispatch(Message{Type: "order.place", Body: body, ID: "first"})
	body["n"] = 2
	dispatch(h, "order.ship")

	store := h.Transport("async").Store.(*memory.Store)
	counts, err := store.Count(t.Context(), "async")
	require.NoError(t, err)
	assert.Equal(t, 2, counts.Total())
	items, err := store.List(t.Context(), transport.Query{Queue: "async", ID: "first", Limit: 10})
	require.NoError(t, err)
	require.Len(t, items, 1)
	var stored abi.Envelope
	require.NoError(t, stored.UnmarshalCBOR(items[0].Data))
	assert.Equal(t, "order.place", stored.Type)
	h.Queued("async").Assert(Match{Body: object{"n": 1}}, Match{Type: "order.ship"})

	store.Commit(context.Background(), []transport.Settle{{Send: []transport.Message{{Queue: "async", Data: []byte("junk")}}}})
	h.ExpectFailure(Match{Kind: abi.KindUndecodable})
	assert.Equal(t, testharness.Consumed{Deliveries: 3, Handled: 2, Failed: 1}, h.Consume())
}
