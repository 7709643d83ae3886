package testharness_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/testharness"
)

// history leaves something of every kind to assert on.
func history(h *Harness) {
	h.FailHandler("ship", 1, nil)
	h.FailHandler("refund", 1, &host.Failure{Err: errors.New("card expired"), Kind: abi.KindPermanent, Code: "card"})
	h.Dispatch(Message{Type: "order.refund", OnFailure: &Message{Type: "mail.sorry"}})
	h.Dispatch(Message{Type: "order.ship", Body: "parcel", As: "label", Chain: []Message{{Type: "order.count"}}})
	h.ExpectFailure(Match{Code: "card"})
	h.Consume()
	h.Dispatch(Message{
		Type: "order.place", ID: "A", Body: object{"id": 7, "items": []object{{"sku": "x", "n": 2}}}, Delay: time.Hour,
		Headers: map[string]string{"k": "v"}, Chain: []Message{{Type: "order.ship", Body: 1}}, OnFailure: &Message{Type: "order.refund"},
	})
}

func TestEachAssertionFailsWhenItShouldAndLetsTheTestGoOn(t *testing.T) {
	t.Parallel()
	queued := func(m Match) func(*Harness) bool { return func(h *Harness) bool { return h.Queued("async").Assert(m) } }
	parked := func(m Match) func(*Harness) bool { return func(h *Harness) bool { return h.Parked().Assert(m) } }
	handled := func(typ string, m Match) func(*Harness) bool {
		return func(h *Harness) bool { return h.Handled().OfType(typ).Where(m).AssertCount(testharness.AtLeastOne) }
	}
	logged := func(l testharness.Log, n int) func(*Harness) bool {
		return func(h *Harness) bool { return h.AssertLogged(l, n) }
	}
	config := writeConfig(t, shopConfig)
	for want, check := range map[string]func(*Harness) bool{
		"want 2 queued on \"async\", got 1\n  order.place {":         func(h *Harness) bool { return h.Queued("async").AssertCount(2) },
		`order 7: want 0 order.place queued on "async", got 1`:       func(h *Harness) bool { return h.Queued("async").OfType("order.place").AssertCount(0, "order %d", 7) },
		`100% sure: want 1 queued on "mail", got 0`:                  func(h *Harness) bool { return h.Queued("mail").AssertCount(1, "100% sure") },
		"want [order.ship] failed, got [order.refund, order.ship]":   func(h *Harness) bool { return h.Failed().AssertTypes("order.ship") },
		"1. want a message of type order.ship, got nothing":          func(h *Harness) bool { return h.Snoozed().AssertTypes("order.ship") },
		"1. want nothing, got order.refund, after shop/refund: card": func(h *Harness) bool { return h.Parked().Assert() },
		"want retried with the delays [1s], got [10s]":               func(h *Harness) bool { return h.Retried().AssertDelays(time.Second) },

		"type: want order.ship, got order.place":     queued(Match{Type: "order.ship"}),
		`id: want "B", got "A"`:                      queued(Match{ID: "B"}),
		`correlation: want "B", got "A"`:             queued(Match{Correlation: "B"}),
		`headers.k: want "w", got "v"`:               queued(Match{Headers: map[string]string{"k": "w"}}),
		`headers.j: want "", got nothing`:            queued(Match{Headers: map[string]string{"j": ""}}),
		"body.items: want nothing, got [":            queued(Match{Body: object{"id": 7}}),
		"body.items[0].n: want 3, got 2":             queued(Match{Body: testharness.Partial(object{"items": []object{{"n": 3}}})}),
		"body: want null, got {":                     queued(Match{Body: testharness.Null}),
		"chain: want [], got [order.ship]":           queued(Match{Chain: []Match{}}),
		"chain[0].body: want 2, got 1":               queued(Match{Chain: []Match{{Body: 2}}}),
		"on_failure: want nothing, got order.refund": queued(Match{NoHook: true}),
		"on_failure.type: want order.ship":           queued(Match{OnFailure: &Match{Type: "order.ship"}}),
		"delay: want 1m, got 1h":                     queued(Match{Delay: time.Minute}),
		"attempt: want 2, got 1":                     queued(Match{Attempt: 2}),
		"error: want one, got none":                  queued(Match{Kind: abi.KindError}),
		"result: want one, got no handler":           queued(Match{Result: 1}),
		"as it is not a hook":                        queued(Match{Failed: &Match{}}),

		`error: want text with "stolen", got "card expired"`: parked(Match{Error: "stolen"}),
		`kind: want "trap", got "permanent"`:                 parked(Match{Kind: abi.KindTrap}),
		`code: want "bank", got "card"`:                      parked(Match{Code: "bank"}),
		`transport: want "mail", got "async"`:                parked(Match{Transport: "mail"}),
		"handler: want shop/ship, got [shop/refund]":         parked(Match{Handler: "ship"}),

		`result: want "letter", got "parcel"`:        handled("order.ship", Match{Result: "letter"}),
		"handler: want shop/place, got [shop/ship]":  handled("order.ship", Match{Handler: "place"}),
		"on_failure: want *, got nothing":            handled("order.ship", Match{OnFailure: &Match{}}),
		`results.label: want "letter", got "parcel"`: handled("order.count", Match{Results: object{"label": "letter"}}),
		`failed.code: want "bank", got "card"`:       handled("mail.sorry", Match{Failed: &Match{Code: "bank"}}),

		"the result differs\n  result: want 2, got 1": func(h *Harness) bool { return h.AssertResult(h.Dispatch(Message{Type: "order.quote", Body: 1}), 2) },
		"no handler succeeded during the dispatch":    func(h *Harness) bool { return h.AssertResult(h.Dispatch(Message{Type: "order.ship"}), nil) },

		"differs at \"orders\"\n  value: want 2, got 1": func(h *Harness) bool { return h.State("shop").Assert("orders", 2) },
		"value: want nothing, got 1":                    func(h *Harness) bool { return h.State("shop").Assert("orders", nil) },
		`got nothing; the keys are ["orders"]`:          func(h *Harness) bool { return h.State("shop").Assert("order", testharness.Null) },

		`want 0 "count" logged, got 1`:               logged(testharness.Log{Text: "count"}, 0),
		`text: want text with "sum", got "counting"`: logged(testharness.Log{Text: "sum"}, 1),
		`level: want "warn", got "info"`:             logged(testharness.Log{Level: "warn"}, testharness.AtLeastOne),
		`fields.by: want "2", got "1"`:               logged(testharness.Log{Fields: map[string]string{"by": "2"}}, 1),
	} {
		s := spyOn(t, func(tb TB) {
			h := testharness.FromConfig(tb, config, shopHandlers())
			history(h)
			assert.False(t, check(h), want)
		})
		assert.Contains(t, s.report(), want)
		assert.False(t, s.stopped, want)
	}
}

func TestValuesAreComparedExactly(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é", 5000)
	config := writeConfig(t, shopConfig)
	for _, c := range []struct {
		want, got any
		diff      string
	}{
		{want: 25000, got: 25000.0},
		{want: math.NaN(), got: float32(math.NaN())},
		{want: testharness.Null, got: nil},
		{want: object{"a": 1, "b": 2}, got: struct {
			B int `json:"b"`
			A int `json:"a"`
		}{2, 1}},
		{want: testharness.Partial(object{"a": object{"b": 1}}), got: object{"a": object{"b": 1, "c": 2}, "d": 3}},
		{uint64(math.MaxUint64), uint64(math.MaxUint64 - 1), "want 18446744073709551615, got 18446744073709551614"},
		{1<<53 + 1, float64(1 << 53), "want 9007199254740993"},
		{"1", 1, `want "1", got 1`},
		{[]byte("a"), "a", `want {"$bytes":"YQ=="}, got "a"`},
		{testharness.Partial([]int{1}), []int{1, 2}, "want [1], got [1,2]"},
		{testharness.Partial(object{"a": nil}), object{}, "result.a: want null, got nothing"},
		{long + "a", long + "b", `ééa", got …éé`},
	} {
		s := spyOn(t, func(t TB) {
			h := testharness.FromConfig(t, config, shopHandlers())
			h.AssertResult(h.Dispatch(Message{Type: "order.quote", Body: c.got}), c.want)
		})
		assert.Equal(t, c.diff != "", s.Failed(), s.report())
		assert.Contains(t, s.report(), c.diff)
		assert.Less(t, len(s.report()), 600)
	}
}

func TestOnlyATestThatFailsLogsItsTrace(t *testing.T) {
	t.Parallel()
	config := writeConfig(t, shopConfig)
	run := func(count int) *spy {
		return spyOn(t, func(t TB) {
			h := testharness.FromConfig(t, config, shopHandlers())
			h.FailHandler("place", 1, nil)
			h.Dispatch(Message{Type: "order.place", Body: 7, Delay: time.Minute})
			h.Advance(time.Minute)
			h.Consume()
			h.Handled().AssertCount(count)
		})
	}
	assert.Empty(t, run(1).logs)
	logs := run(2).logs
	require.Len(t, logs, 1)
	assert.Equal(t, `trace:
sent     order.place 7 to async, due in 1m
clock    +1m, to 2025-01-01T00:01:00Z
inject   shop/place on order.place
failed   order.place on attempt 1, to be retried in 10s: shop/place: injected failure
run      shop/place on order.place 7
handled  order.place → 7
FAIL     want 2 handled, got 1`, logs[0])
}
