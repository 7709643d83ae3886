package testharness_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/testharness"
	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/memory"
)

type (
	FlowMatch = testharness.FlowMatch
	waiting   = []testharness.WaitingMatch
	entries   = []testharness.EntryMatch
)

var orderFlow = Message{
	Flow: "order/7", Type: "order.place", Body: 7, As: "placed", Undo: &Message{Type: "order.refund"},
	Chain: []Message{
		{Wait: "packed/7", Timeout: 72 * time.Hour, As: "packed"},
		{Type: "order.ship", Body: object{"by": "van", "boxes": 2}},
	},
	OnFailure: &Message{Type: "mail.sorry"},
}

// startOrder runs the flow up to its wait.
func startOrder(h *Harness) {
	h.Dispatch(orderFlow)
	h.Consume()
}

func TestASignalLetsAFlowGoOn(t *testing.T) {
	h := shop(t)
	startOrder(h)
	h.Advance(time.Hour)
	h.AssertFlow(FlowMatch{Status: flow.StatusWaiting, Waiting: waiting{{For: flow.ForSignal, Signal: "packed/7", Left: 71 * time.Hour}}})

	assert.Equal(t, abi.SignalDelivered, h.Signal("packed/7", object{"boxes": 2}))
	h.Consume()
	h.AssertFlow(FlowMatch{
		Name: "order/7", Type: "order.*", Status: flow.StatusDone, Waiting: waiting{},
		Result: testharness.Partial(object{"by": "van"}), Results: object{"placed": 7, "packed": object{"boxes": 2}},
		History: entries{{Type: "order.place", Attempt: 1, Result: 7}, {Type: abi.TypeWait, Signal: "packed/7"}, {Type: "order.ship"}},
	})
	h.Handled().Where(Match{Flow: "order/7"}).AssertTypes("order.place", "order.ship")
	assert.Contains(t, h.Trace(), "flow     order/7 waits up to 3d for packed/7")
	assert.Contains(t, h.Trace(), "signal   packed/7: delivered")
}

func TestTheClockEndsAWait(t *testing.T) {
	h := shop(t)
	startOrder(h)
	h.Advance(72*time.Hour - time.Second)
	h.Consume()
	assert.Equal(t, flow.StatusWaiting, h.Flow("order/7").Status)

	h.Advance(time.Second)
	assert.Equal(t, testharness.Consumed{Deliveries: 2, Handled: 2}, h.Consume(), "the undo and the hook, and not the timer")
	h.AssertFlow(FlowMatch{
		Status: flow.StatusFailed, Failed: &Match{Type: abi.TypeWait, Kind: abi.KindExpired},
		History: entries{
			{Outcome: flow.OutcomeDone}, {Outcome: flow.OutcomeExpired, Kind: abi.KindExpired},
			{Type: "order.refund", Role: flow.RoleUndo}, {Type: "mail.sorry", Role: flow.RoleHook},
		},
	})
}

func TestACancelUndoesAFlow(t *testing.T) {
	h := shop(t)
	startOrder(h)
	assert.Equal(t, abi.CancelCancelling, h.Cancel("order/7"))
	h.AssertFlow(FlowMatch{Status: flow.StatusCancelling})
	h.Consume()
	h.AssertFlow(FlowMatch{Status: flow.StatusCancelled})
	h.Handled().Assert(Match{Type: "order.place"}, Match{Type: "order.refund", Body: 7}, Match{Failed: &Match{Type: abi.TypeCancel}})
	assert.Equal(t, abi.CancelEnded, h.Cancel("order/7"))
}

func TestAGroupWaitsForItsOpenBranches(t *testing.T) {
	h := shop(t)
	h.Dispatch(Message{Parallel: []Message{{Type: "order.place"}, {Type: "order.place"}, {Type: "order.ship", Delay: time.Hour}}})
	h.Consume()
	h.AssertFlow(FlowMatch{Type: abi.TypeGroup, Waiting: waiting{{Branches: 3, Open: 1}, {For: flow.ForDelay, Type: "order.ship", Left: time.Hour}}})
}

func TestAHistoryIsReadPastItsFirstPage(t *testing.T) {
	h := shop(t)
	receipt := h.Dispatch(Message{Parallel: slices.Repeat([]Message{{Type: "order.place"}}, flow.MaxLimit)})
	h.Consume()
	all := h.History(receipt.Flow)
	require.Len(t, all, flow.MaxLimit+1)
	assert.Equal(t, abi.TypeGroup, all[flow.MaxLimit].Type)
}

func TestAFlowThatDiffersSaysHow(t *testing.T) {
	config := writeConfig(t, shopConfig)
	for want, m := range map[string]FlowMatch{
		`status: want "done", got "waiting"`:                  {Status: flow.StatusDone},
		"type: want order.ship, got order.place":              {Name: "order/7", Type: "order.ship"},
		"result: want one, got none, as the flow is not over": {Result: testharness.Null},
		"failed: want wasmbus.wait, got nothing":              {Failed: &Match{Type: abi.TypeWait}},
		"waiting: want 0, got 1\n    the signal":              {Waiting: waiting{}},
		`waiting[0].signal: want "paid/7", got "packed/7"`:    {Waiting: waiting{{Signal: "paid/7"}}},
		`waiting[0].for: want "retry"`:                        {Waiting: waiting{{For: flow.ForRetry}}},
		"waiting[0].left: want 1h, got 3d":                    {Waiting: waiting{{Left: time.Hour}}},
		"waiting[0].type: want order.ship, got nothing":       {Waiting: waiting{{Type: "order.ship"}}},
		"waiting[0].open: want 2, got 0":                      {Waiting: waiting{{Open: 2}}},
		"history: want 2, got 1\n    order.place: done":       {History: entries{{}, {}}},
		"history[0].type: want order.ship":                    {History: entries{{Type: "order.ship"}}},
		`history[0].outcome: want "retry", got "done"`:        {History: entries{{Outcome: flow.OutcomeRetry}}},
		`history[0].role: want "undo"`:                        {History: entries{{Role: flow.RoleUndo}}},
		"history[0].result: want 8, got 7":                    {History: entries{{Result: 8}}},
		"history[0].error: want one, got none":                {History: entries{{Code: "card"}}},
	} {
		s := spyOn(t, func(t TB) {
			h := testharness.FromConfig(t, config, shopHandlers())
			startOrder(h)
			h.AssertFlow(m)
		})
		assert.Contains(t, s.report(), `the flow "order/7" is waiting, for the signal "packed/7" (3d left)`)
		assert.Contains(t, s.report(), want)
		assert.False(t, s.stopped, want)
	}
}

func TestAFlowThatIsNotThereStopsTheTest(t *testing.T) {
	for want, do := range map[string]func(*Harness){
		`there is no flow "order/8"; did you mean "order/7"?`: func(h *Harness) { h.AssertFlow(FlowMatch{Name: "order/8"}) },
		`there is no flow "order7"`:                           func(h *Harness) { h.Cancel("order7") },
		"want exactly 1 flow of type order.ship":              func(h *Harness) { h.AssertFlow(FlowMatch{Type: "order.ship"}) },
		`a flow has no status "ok"`:                           func(h *Harness) { h.AssertFlow(FlowMatch{Status: "ok"}) },
		`unknown type "order.shpi"`:                           func(h *Harness) { h.AssertFlow(FlowMatch{History: entries{{Type: "order.shpi"}}}) },
		`want exactly 1 flow, as no name is given, got ["a", "order`: func(h *Harness) {
			h.Dispatch(Message{Flow: "a", Type: "order.place"})
			h.AssertFlow(FlowMatch{})
		},
	} {
		stops(t, want, func(h *Harness) {
			startOrder(h)
			do(h)
		})
	}
}

func TestAnAttachedBusNeedsItsFlowEngine(t *testing.T) {
	store, engine := memory.New(transport.Options{}), flow.New(flow.Config{})
	bus, err := host.New(host.Config{Transports: []host.Transport{{Name: "async", Store: store}}, State: store, Engines: []host.Engine{engine}})
	require.NoError(t, err)

	h := testharness.Attach(t, bus, testharness.WithFlows(engine))
	h.Dispatch(Message{Flow: "f", Wait: "go", Timeout: time.Hour})
	h.AssertFlow(FlowMatch{Name: "f", Status: flow.StatusWaiting})

	s := spyOn(t, func(t TB) { testharness.Attach(t, bus).Flow("f") })
	assert.Contains(t, s.report(), "attach the bus WithFlows")
}
