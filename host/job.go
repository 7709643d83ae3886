package host

import (
	"context"
	"errors"
	"time"

	"github.com/wasmbus/wasmbus/abi"
)

// A job is a message to handle now, and how it came to be handled.
type job struct {
	env *abi.Envelope
	// from is the transport that handlers match on, or "" for an inline message.
	from string
	// At most one of these is set. With none, it is a Dispatch's own message.
	queued   bool
	deferred bool
	nested   *nesting

	hook bool
	// batches lets it wait for other messages of a batch handler.
	batches bool
	// doomed fails it in place of its handlers. It still passes through the stack,
	// so its hook fires.
	doomed *Failure
	// depth counts the nested dispatches around it.
	depth int
	// receipt is filled in for a caller who waits.
	receipt *abi.Receipt
}

// policy returns the transport whose retry policy and failure transport apply to j,
// or nil if its failure goes to a caller.
func (f *flow) policy(j *job) *endpoint {
	if e := f.bus.endpoints[j.from]; e != nil && e.sync() && (e.Retry != nil || e.failure != nil) {
		return e
	}
	if j.nested != nil {
		return nil
	}
	return f.home
}

// run gives j its attempt, or its attempts on a sync transport, and adds to the flow
// what follows: the next step, a retry, or the parking and the hook.
func (f *flow) run(ctx context.Context, j job) {
	for {
		a := &Attempt{Envelope: j.env, flow: f, job: &j, policy: f.policy(&j), start: f.mark()}
		began := time.Now()
		err := a.run(ctx)
		if j.receipt != nil {
			j.receipt.Results = append(j.receipt.Results, a.results...)
		}
		event := Event{
			Envelope: j.env, Transport: j.from, Queued: j.queued, Nested: j.nested != nil,
			Results: a.results, Duration: time.Since(began),
		}
		if err == nil {
			a.succeed(event)
			return
		}
		again := a.fail(ctx, err, event)
		if again == nil {
			return
		}
		j.env = again
	}
}

func (a *Attempt) run(ctx context.Context) error {
	bus := a.flow.bus
	stack, err := bus.stack(a.Envelope.Bus)
	if err != nil {
		// Its sender has a bus that this process lacks. Another worker may have it.
		stack = bus.stacks[DefaultBus]
		if a.job.doomed == nil {
			a.job.doomed = &Failure{Kind: abi.KindNoHandler, Err: err}
		}
	}
	if a.job.doomed == nil {
		a.handlers = bus.match(a.Envelope, a.job.from)
	}
	if err = stack(ctx, a); err != nil && a.failed == nil {
		a.Rollback()
	}
	return err
}

func (a *Attempt) succeed(event Event) {
	f := a.flow
	event.Kind = Handled
	f.note(event)
	switch {
	case !a.succeeded:
	case a.step != nil:
		a.stampFrom(a.step, roleStep, "", 0)
		a.step.Results = a.kept()
		f.deferred = append(f.deferred, deferred{env: a.step, values: a.inner})
	case a.Envelope.HasSteps():
		f.bus.log.Warn("a chain ends early, as its bus has no chain middleware", "type", a.Envelope.Type, "id", a.Envelope.ID)
	}
}

// fail returns the envelope to try again at once, if there is one.
func (a *Attempt) fail(ctx context.Context, err error, event Event) *abi.Envelope {
	f, j := a.flow, a.job
	verdict := FailureOf(err)
	if a.settleSnooze(verdict); verdict.snooze > 0 {
		env := a.unfinished(nil)
		env.Snoozed += verdict.snooze
		if f.requeue(j.stored(env), verdict.snooze) == nil {
			event.Kind, event.Delay = Snoozed, verdict.snooze
			f.note(event)
			return nil
		}
	}

	f.failed = true
	event.Kind, event.Err, event.Errors = Failed, err, a.Errors(err)
	env := a.unfinished(event.Errors)
	if a.retry {
		next := *env
		next.Attempt++
		if a.policy.sync() && ctx.Err() == nil {
			event.WillRetry = true
			f.note(event)
			return &next
		}
		// A message that has outgrown its queue is parked, where there is room for it.
		if !a.policy.sync() && f.requeue(j.stored(&next), f.retryDelay(a.retryAfter)) == nil {
			event.WillRetry, event.Delay = true, a.retryAfter
			f.note(event)
			return nil
		}
	}
	f.note(event)
	a.giveUp(env, err)
	return nil
}

// giveUp parks env or reports its failure, and defers its hook.
func (a *Attempt) giveUp(env *abi.Envelope, err error) {
	f, j := a.flow, a.job
	// A nested message's end must outlast the attempt around it, which may well fail.
	into, outer := f, ""
	if j.nested != nil {
		into, outer = j.nested.aside, j.nested.outer
	}

	if a.hook != nil {
		a.stampFrom(a.hook, roleHook, outer, env.Replays)
		a.hook.Results = env.Results
		env.HookFired = true
		into.deferred = append(into.deferred, deferred{env: a.hook, values: a.inner, hook: true})
	}

	switch {
	case a.policy != nil && a.policy.failure != nil:
		if a.policy == f.home {
			env = j.stored(env)
		}
		into.park(env, a.policy)
		if j.receipt != nil {
			j.receipt.Parked = true
		}
	case j.nested != nil || f.home == nil:
		into.errs = append(into.errs, a.report(err))
	}
}

// report returns the error that a caller gets for the attempt.
func (a *Attempt) report(err error) error {
	switch {
	case a.job.hook:
		return &hookError{a.Envelope, a.failures(err)}
	case a.job.deferred:
		return &DeferredError{a.Envelope, a.failures(err)}
	case a.failed != nil && errors.Is(err, a.failed):
		return err
	}
	return &HandlerFailedError{a.Envelope, a.failures(err)}
}

// stored returns env as it waits in the delivery's transport. A message that ran
// inline is marked, so that it goes on matching the same handlers.
func (j *job) stored(env *abi.Envelope) *abi.Envelope {
	if j.queued {
		return env
	}
	marked := *env
	marked.Inline, marked.Via = true, j.from
	return &marked
}

func (f *flow) retryDelay(wait time.Duration) time.Duration {
	if f.seat != nil && f.seat.lane.worker.cfg.SkipRetryDelays {
		return 0
	}
	return wait
}
