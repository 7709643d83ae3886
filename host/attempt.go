package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/abi"
)

// Middleware wraps the handling of each attempt, inline or in a worker. It never
// writes to a store: it tells the [Attempt] what should follow.
//
// An error that it returns when no handler failed undoes the attempt, as Rollback
// does. If it returns nil without calling next, or in place of a handler's error,
// the message is done and its chain ends.
type Middleware func(ctx context.Context, a *Attempt, next Next) error

// Next runs the rest of the stack, and then the handlers.
type Next func(ctx context.Context, a *Attempt) error

func (s Stack) build() Next {
	next := func(ctx context.Context, a *Attempt) error { return a.handle(ctx, s.AllowNoHandler) }
	for _, middleware := range slices.Backward(s.Middleware) {
		inner := next
		next = func(ctx context.Context, a *Attempt) error {
			a.inner = ctx
			// Guarded at each level, so that the outer ones still retry and fire the hook.
			return guard(func() error { return middleware(ctx, a, inner) })
		}
	}
	return next
}

// An Attempt is one try at handling a message. Middleware proposes what follows it,
// and the bus decides by how it ends: after a success the next step, after a failure
// the retry, and the hook only if there is no retry. So each happens at most once,
// in any order of the middleware.
type Attempt struct {
	// Envelope is the message with its stamps. Do not change it.
	Envelope *abi.Envelope

	flow *flow
	job  *job
	// policy is the transport whose retry policy and failure transport apply.
	policy   *endpoint
	handlers []*Handler
	start    mark
	// inner is the context as far into the stack as the attempt got.
	inner context.Context

	results   []abi.Result
	succeeded bool
	failed    *HandlerFailedError

	step, hook *abi.Envelope
	retry      bool
	retryAfter time.Duration
}

// Transport returns the transport that the message came through, or "" if it is inline.
func (a *Attempt) Transport() string { return a.job.from }

// BatchHandler returns the name of a batch handler that takes the message, if any does.
func (a *Attempt) BatchHandler() (name string, ok bool) {
	for _, h := range a.handlers {
		if h.Batch != nil {
			return h.Name, true
		}
	}
	return "", false
}

// Continue proposes the next step. The bus gives it its id, cause and results and,
// unless it names one, this message's bus.
func (a *Attempt) Continue(step *abi.Envelope) { a.step = step }

// FireHook proposes the hook, which the bus stamps as it does a step.
func (a *Attempt) FireHook(hook *abi.Envelope) { a.hook = hook }

// Backoff returns the retry policy's wait before the next attempt, or false if no
// retry is left or no policy applies.
func (a *Attempt) Backoff() (time.Duration, bool) {
	if a.policy == nil || a.policy.Retry == nil {
		return 0, false
	}
	return a.policy.Retry.Wait(a.Envelope.Attempt-1, a.flow.bus.random.float())
}

// Retry proposes another attempt after wait. It does nothing for a message that is
// inline in a Dispatch, where no transport could run it again.
func (a *Attempt) Retry(wait time.Duration) {
	a.retry, a.retryAfter = a.policy != nil, max(wait, 0)
}

// Rollback drops the effects of the handlers that succeeded in this attempt, and
// the record that they did, so that a retry runs them again. Middleware that rolls
// back their work calls it.
func (a *Attempt) Rollback() {
	a.flow.rewind(a.start)
	a.results, a.succeeded = nil, false
}

// Errors returns the records of the attempt's failure with err, as an envelope keeps them.
func (a *Attempt) Errors(err error) []abi.Error {
	var records []abi.Error
	now := a.flow.bus.stampTime()
	for _, f := range a.failures(err) {
		if f.snooze == 0 && len(records) < maxErrors {
			records = append(records, f.record(a.Envelope.Attempt, now))
		}
	}
	return records
}

// failures lists the handlers' failures, and err too if middleware put it in their place.
func (a *Attempt) failures(err error) []*Failure {
	if a.failed != nil && errors.Is(err, a.failed) {
		return a.failed.Failures
	}
	own := FailureOf(err)
	a.settleSnooze(own)
	if a.failed == nil {
		return []*Failure{own}
	}
	return append(slices.Clip(a.failed.Failures), own)
}

// kept returns the results that go on with the message, its next step or its hook.
func (a *Attempt) kept() map[string]abi.Value {
	env := a.Envelope
	if env.As == "" {
		return env.Results
	}
	for _, r := range slices.Backward(a.results) {
		if r.Value != nil {
			kept := make(map[string]abi.Value, len(env.Results)+1)
			maps.Copy(kept, env.Results)
			kept[env.As] = r.Value
			return kept
		}
	}
	return env.Results
}

// unfinished returns the envelope to retry, snooze or park: this one, with what the
// attempt got done.
func (a *Attempt) unfinished(errs []abi.Error) *abi.Envelope {
	env := *a.Envelope
	env.Handled = slices.Clip(env.Handled)
	for _, r := range a.results {
		env.Handled = append(env.Handled, r.Handler)
	}
	env.Results = a.kept()
	env.Errors = remember(env.Errors, errs)
	return &env
}
