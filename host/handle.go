package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/wasmbus/wasmbus/abi"
)

// An Interceptor wraps each handler's run on each message, inside all middleware.
type Interceptor func(ctx context.Context, call *Call, next func(context.Context, *Call) error) error

// Intercept adds an interceptor, inside those already there, until remove is called.
func (b *Bus) Intercept(i Interceptor) (remove func()) { return b.interceptors.add(i) }

// handle is the bottom of every stack. It runs each handler that has not succeeded yet.
func (a *Attempt) handle(ctx context.Context, allowNoHandler bool) error {
	a.inner, a.failed = ctx, nil
	var failures []*Failure
	switch {
	case a.job.doomed != nil:
		failures = append(failures, a.job.doomed)
	case len(a.handlers) == 0 && !allowNoHandler:
		failures = append(failures, a.noHandler())
	default:
		for _, h := range a.handlers {
			if a.done(h) {
				continue
			}
			if failure := a.call(ctx, h); failure != nil {
				failures = append(failures, failure)
			}
		}
	}
	if a.succeeded = len(failures) == 0; a.succeeded {
		return nil
	}
	a.failed = &HandlerFailedError{Envelope: a.Envelope, Failures: failures}
	return a.failed
}

func (a *Attempt) done(h *Handler) bool {
	return slices.Contains(a.Envelope.Handled, h.Name) ||
		slices.ContainsFunc(a.results, func(r abi.Result) bool { return r.Handler == h.Name })
}

func (a *Attempt) noHandler() *Failure {
	where := fmt.Sprintf("on bus %q", cmp.Or(a.Envelope.Bus, DefaultBus))
	if a.Transport() != "" {
		where += fmt.Sprintf(" from transport %q", a.Transport())
	}
	return &Failure{Kind: abi.KindNoHandler, Err: fmt.Errorf("no handler takes %q %s", a.Envelope.Type, where)}
}

// call runs one handler, and keeps its effects only if it succeeds.
func (a *Attempt) call(ctx context.Context, h *Handler) *Failure {
	call, start := &Call{attempt: a, handler: h, ctx: ctx}, a.flow.mark()
	run := invoke
	for _, intercept := range slices.Backward(a.flow.bus.interceptors.all()) {
		next := run
		run = func(ctx context.Context, call *Call) error { return (*intercept)(ctx, call, next) }
	}
	err := guard(func() error { return run(ctx, call) })
	if err == nil {
		a.results = append(a.results, abi.Result{Handler: h.Name, Value: call.result})
		return nil
	}
	a.flow.rewind(start)
	failure := FailureOf(err)
	failure.Handler = h.Name
	a.settleSnooze(failure)
	return failure
}

func invoke(ctx context.Context, call *Call) error {
	h, f := call.handler, call.attempt.flow
	if call.ctx = ctx; h.Batch == nil {
		return cmp.Or(h.Handle(ctx, call), call.err)
	}
	if call.attempt.job.batches && h.Batch.Size > 1 {
		start := f.mark()
		f.keys.Release()        // those who wait for them would hold up the batch
		f.keys.Impatient = true // the settles that it might wait for could be in this batch
		answered := f.seat.batch(call)
		f.keys.Impatient = false
		if answered {
			return call.err
		}
		f.rewind(start)
		*call = Call{attempt: call.attempt, handler: h, ctx: ctx}
	}
	return cmp.Or(h.HandleBatch(ctx, []*Call{call}), call.err)
}
