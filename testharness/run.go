package testharness

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// A flow counts as endless past this many deliveries, and ten for each message that was
// queued at the start.
const endlessAfter = 10_000

// Dispatch dispatches m. An inline message is handled before it returns. If m is refused,
// or anything fails for good, the test stops, unless [Harness.ExpectFailure] came first.
func (h *Harness) Dispatch(m abi.Message) abi.Receipt {
	h.t.Helper()
	h.checkMessage(m)
	from := h.record.position()
	receipt, err := h.bus.Dispatch(h.t.Context(), m)
	failed := h.failedSince(from)
	if err != nil && !handlersFailed(err) {
		if len(h.expected) == 0 {
			h.stop(fmt.Errorf("dispatching %s: %w", m.Type, err))
		}
		f, refused := host.FailureOf(err), ofMessage(m)
		refused.errors = []abi.Error{{Kind: f.Kind, Code: f.Code, Message: err.Error()}}
		failed = append(failed, refused)
	}
	if receipt.Duplicate {
		h.record.note("skipped", func() string { return m.Type + " is a duplicate of " + receipt.ID })
	}
	h.judge(failed)
	return receipt
}

// AssertResult asserts that a handler of an inline message returned want, which is compared
// as [Match.Body] is.
func (h *Harness) AssertResult(receipt abi.Receipt, want any, msgAndArgs ...any) bool {
	h.t.Helper()
	if len(receipt.Results) == 0 {
		return h.fail(errors.New("want a result, but no handler succeeded during the dispatch; a routed message has its result among the handled ones"), msgAndArgs...)
	}
	if diff := h.diffResults(orNull(want), receipt.Results); len(diff) > 0 {
		return h.fail(errors.New("the result differs"+indent(diff)), msgAndArgs...)
	}
	return true
}

// Consumed says what one [Harness.Consume] did.
type Consumed struct {
	// Deliveries counts the messages taken from a queue, each retry anew.
	Deliveries int
	// Handled counts the queued messages that succeeded, and not what they ran inline.
	Handled int
	// Failed counts the messages that failed for good, queued or inline.
	Failed int
	// Throttled is how long the transports' rate limits would have held it up.
	Throttled time.Duration
}

// Consume runs a worker on the transports, one message at a time, until nothing is due. With
// none named it takes all but the failure transports.
//
// Retries are due at once and rate limits hold nothing up, and neither moves the clock.
// Delayed and snoozed messages wait for [Harness.Advance]. A flow that never ends stops the
// test, and so does a failure for good, unless [Harness.ExpectFailure] came first.
func (h *Harness) Consume(transports ...string) Consumed {
	h.t.Helper()
	limit := endlessAfter
	for _, name := range h.consumable(transports) {
		counts, err := h.bus.Count(h.t.Context(), name)
		h.stop(err)
		limit += 10 * counts.Total()
	}
	c, failed := h.work(limit+1, transports)
	if c.Deliveries > limit {
		h.stop(fmt.Errorf("the flow is endless: it was still going after %d deliveries; if it is meant to be, consume with a limit", limit))
	}
	h.judge(failed)
	return c
}

// ConsumeN is [Harness.Consume] for at most limit deliveries. Each retry is one.
func (h *Harness) ConsumeN(limit int, transports ...string) Consumed {
	h.t.Helper()
	if limit < 1 {
		h.refuse("the limit is %d; it must be at least 1", limit)
	}
	c, failed := h.work(limit, transports)
	h.judge(failed)
	return c
}

func (h *Harness) consumable(names []string) []string {
	h.t.Helper()
	if len(names) == 0 {
		w, err := h.bus.NewWorker(host.WorkerConfig{})
		h.stop(err)
		names = w.Transports()
	}
	for _, name := range names {
		if h.Transport(name).Rate.Count > 0 {
			h.refuse("transport %q has a rate, which the harness cannot skip on a bus that the test built; leave it out, or use FromConfig", name)
		}
	}
	return names
}

func (h *Harness) work(limit int, transports []string) (c Consumed, failed []subject) {
	h.t.Helper()
	from := h.record.position()
	h.stop(h.bus.Work(h.t.Context(), host.WorkerConfig{
		Transports: h.consumable(transports), Concurrency: 1, UntilIdle: true, Limit: limit, SkipRetryDelays: true,
	}))
	h.stop(h.t.Context().Err())
	for _, e := range h.record.since(from) {
		switch {
		case e.Kind == host.Received:
			c.Deliveries++
			if r := h.rates[e.Transport]; r != nil {
				c.Throttled += r.wait(h.clock.Now())
			}
		case e.Kind == host.Handled && e.Queued:
			c.Handled++
		}
	}
	failed = h.failedSince(from)
	c.Failed = len(failed)
	return c, failed
}

// RetryParked sends parked messages back to where they failed, as `wasmbus failed retry`
// does, and returns how many. It takes those of a type or pattern, or all given "*". The
// test stops if there are none.
func (h *Harness) RetryParked(pattern string) (moved int) {
	h.t.Helper()
	h.checkFilter(pattern)
	from := h.record.position()
	for _, name := range h.bus.FailureTransports() {
		n, err := h.bus.Retry(h.t.Context(), h.Transport(name).Name, host.Filter{Type: pattern}, nil)
		h.stop(err)
		moved += n
	}
	if moved == 0 {
		h.stop(fmt.Errorf("no message of type %s is parked, so there is nothing to retry", pattern))
	}
	h.judge(h.failedSince(from))
	return moved
}

// ExpectFailure makes the next Dispatch, Consume or RetryParked pass only if a
// message that fits m fails for good in it, or is refused. Any failure for good that fits no
// expectation still stops the test. The zero Match fits them all.
func (h *Harness) ExpectFailure(m Match) {
	h.t.Helper()
	h.checkMatch(m)
	h.expected = append(h.expected, m)
}

// failedSince leaves out a nested message's failure, which its caller got and may have
// dealt with, unless it was parked.
func (h *Harness) failedSince(position int) (failed []subject) {
	for _, e := range h.record.since(position) {
		if e.Kind == host.Failed && !e.WillRetry && (!e.Nested || h.parks(e.Transport)) {
			failed = append(failed, ofEvent(e))
		}
	}
	return failed
}

func (h *Harness) parks(name string) bool {
	return slices.ContainsFunc(h.bus.Transports(), func(t host.Transport) bool { return t.Name == name && t.FailureTransport != "" })
}

// judge stops the test unless the failures of an action are those that it expected.
func (h *Harness) judge(failed []subject) {
	h.t.Helper()
	expected := h.expected
	h.expected = nil
	// A missing stub is the cause of whatever else went wrong.
	h.stop(h.network.unanswered())

	met := make([]bool, len(expected))
	var surprises []string
	for _, s := range failed {
		var diffs []string
		fits := false
		for i, m := range expected {
			diff := h.diff(m, s)
			if diffs = append(diffs, diff...); len(diff) == 0 {
				met[i], fits = true, true
			}
		}
		if len(diffs) > 0 {
			diffs = []string{"which is not the failure expected:" + indent(diffs)}
		}
		if !fits {
			surprises = append(surprises, fmt.Sprintf("%s failed for good on attempt %d:%s",
				s.env.Type, max(s.env.Attempt, 1), indent(append(describeErrors(s.errors), diffs...))))
		}
	}
	if len(surprises) > 0 {
		h.stop(errors.New(strings.Join(firstFew(surprises), "\n")))
	}
	if i := slices.Index(met, false); i >= 0 {
		h.stop(fmt.Errorf("want %s to fail for good, but none did", expected[i].describe("a message")))
	}
}

func describeErrors(errs []abi.Error) (lines []string) {
	for _, e := range errs {
		line := describeError(e)
		if trace := strings.TrimSpace(e.Trace); trace != "" {
			line += indent([]string{trace})
		}
		lines = append(lines, line)
	}
	return lines
}

// handlersFailed reports whether a dispatch's error is one that its events tell of too.
func handlersFailed(err error) bool {
	_, first := errors.AsType[*host.HandlerFailedError](err)
	_, later := errors.AsType[*host.DeferredError](err)
	return first || later
}
