package host

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/hotkey"
	"github.com/wasmbus/wasmbus/host/internal/settle"
	"github.com/wasmbus/wasmbus/transport"
)

// What the handlers of one run may dispatch, routed or not.
const (
	maxDeferred     = 100_000
	maxDeferredSize = 256 << 20
)

// errUnfinished stands for the result of a run whose handler ended its goroutine.
var errUnfinished = errors.New("a handler ended its goroutine")

// A run is all that happens up to one settle: a first message, and then whatever it
// defers, in order. It belongs to one goroutine at a time.
type run struct {
	*session

	// deferred holds the messages that go out after the current attempt.
	deferred     []deferred
	deferredSize int
	inlineCount  int
	// stateReads counts the handlers' reads. stateWrites holds their writes as they asked for
	// them, where the plan sums up the adds to a key.
	stateReads  int
	stateWrites []transport.Write

	// plan is what the settle will commit. tasks fill in its bookkeeping just before.
	plan  settle.Plan
	tasks []transitionTask
	keys  hotkey.Run
	// readAhead holds entries that engines have read before their transitions need them.
	readAhead []transport.Entry
	// events and afterCommit wait until the settle has committed.
	events      []Event
	afterCommit []func()
	// lateHooks holds the hooks that must wait for the settle, and have no queue to wait in.
	lateHooks []job

	// failures holds those that no transport took, for a caller.
	failures []error
	// failed is set if an attempt failed, and outage is a store's error that a handler was
	// given. With both, the failure may be the store's fault and not the message's.
	failed bool
	outage error
	// anySucceeded is set if a handler did, and anyUnfinished if a message was queued again
	// or given up on.
	anySucceeded, anyUnfinished bool
	// mustNotRepeat is set once a message that may change has a [Record]. Only a caller's run can.
	mustNotRepeat bool
	// sentKey is set if a message with a key goes out.
	sentKey bool
	// result says how far the run got with the delivered message.
	result settle.Result
	// overLimit, once set, discards the run for one in which the first message fails.
	overLimit *InvalidError
	// aborted is why the run cannot be settled at all.
	aborted error
	// engineFailed is set if the settle failed with an engine's own error, as for a damaged record.
	engineFailed bool
}

func (s *session) newRun() *run {
	return &run{session: s, plan: settle.Plan{Drains: s.drains}, keys: hotkey.Run{Table: &s.bus.hotKeys, Impatient: s.impatient}}
}

// runAll handles the first message and all that follows from it.
func (r *run) runAll(ctx context.Context, forced *Failure) {
	finished := false
	defer func() {
		if !finished {
			r.aborted = errUnfinished
			r.keys.Release()
		}
	}()
	err := r.source.start(ctx, r, forced)
	if err == nil {
		r.launchDeferred(ctx)
	}
	r.aborted = cmp.Or(r.aborted, err, r.source.abandon(r))
	finished = true
}

// discarded reports whether the run will not be settled. Its failures then say nothing
// about its messages, so it must go no further, least of all to a hook.
func (r *run) discarded() bool {
	return r.overLimit != nil || r.aborted != nil || r.source.abandon(r) != nil
}

// A deferred message waits for the attempt that it stems from to end.
type deferred struct {
	env *abi.Envelope
	// values is the context of that attempt. OnDispatch gets its values.
	values context.Context
	// kind is deferredJob or hookJob, and inHook is set on a hook and all that stems from one.
	kind   jobKind
	inHook bool
	// fixed is set if another run would defer the very same message. See [job.mayChange].
	fixed bool
	// after is set on a step whose predecessor belongs to an engine.
	after *Ending
}

// launchDeferred launches the deferred messages, and those that they defer in turn. It is
// a loop, so that a chain's length costs no stack.
func (r *run) launchDeferred(ctx context.Context) {
	for i := 0; i < len(r.deferred) && !r.discarded(); i++ {
		d := r.deferred[i]
		r.deferred[i] = deferred{} // lets the envelope be collected
		r.launch(ctx, d)
	}
}

// launch routes a deferred message. One that cannot go out fails for good like any
// other, so it is parked or reported, and its siblings go on.
func (r *run) launch(ctx context.Context, d deferred) {
	if d.inHook && r.source.attended() {
		// The caller may have given up, which is often why the hook fired.
		ctx = context.WithoutCancel(ctx)
	}
	values := withValues(ctx, d.values)
	j := job{env: d.env, kind: d.kind, inHook: d.inHook, mayChange: !d.fixed, depth: r.baseDepth}
	to, err := r.bus.admit(values, d.env, checkedBefore)
	if err == nil && !to.AtOnce() {
		if err = r.send(values, j.env, to, nil); err == nil {
			return
		}
	}
	// From here on the message is handled in this run, if only to fail.
	if d.after != nil && len(to) <= 1 {
		d.after.continueInline(d.env)
	}
	if err == nil {
		err = r.deliver(ctx, j, to)
	}
	if err != nil {
		j.forced = FailureOf(Permanent(err))
		r.handle(ctx, j)
	}
}

// deliver sends j's message to the queues on its route, and handles it for the rest. It
// returns an error, having done neither, if a queue cannot take it.
func (r *run) deliver(ctx context.Context, j job, to route) error {
	if err := r.send(ctx, j.env, to, j.receipt); err != nil {
		return err
	}
	if len(to) == 0 {
		r.handleInline(ctx, j)
	}
	for _, t := range to {
		if t.Sync() {
			j.from = t.Name
			r.handleInline(ctx, j)
		}
	}
	return nil
}

// handleInline handles j within this run, unless there is a reason for it to wait.
func (r *run) handleInline(ctx context.Context, j job) {
	// A failure that came after a state read stands only once the settle has checked that
	// read. Until then its hook must not run.
	reads, _ := r.plan.Handlers.State.Reads()
	hookMustWait := j.kind == hookJob && reads > 0
	if (r.queueOnly || hookMustWait) && r.policy.queue != nil {
		if s, err := r.requeued(j.stored(j.env), 0); err == nil {
			r.plan.Handlers.Sends = append(r.plan.Handlers.Sends, s)
			return
		}
	}
	if hookMustWait && r.source.attended() {
		r.lateHooks = append(r.lateHooks, j)
		return
	}
	if j.kind != dispatchedJob {
		r.inlineCount++
		if r.inlineCount > MaxInline {
			r.overLimit = cmp.Or(r.overLimit, overLimit("", "more than the limit of %d messages ran inline; route some of them", MaxInline))
			return
		}
	}
	r.handle(ctx, j)
}

// A checkpoint is a point in a run's effects to go back to.
type checkpoint struct{ deferred, deferredSize, reads, writes, events int }

func (r *run) checkpoint() checkpoint {
	return checkpoint{len(r.deferred), r.deferredSize, r.stateReads, len(r.stateWrites), len(r.events)}
}

// rewind drops the effects since a checkpoint. Those of nested messages go too, so those
// messages no longer count as handled.
func (r *run) rewind(to checkpoint) {
	r.deferred, r.deferredSize = r.deferred[:to.deferred], to.deferredSize
	r.plan.Handlers.State.Rewind(to.writes)
	r.stateWrites = r.stateWrites[:to.writes]
	kept := slices.DeleteFunc(r.events[to.events:], func(e Event) bool { return e.Kind == Handled })
	r.events = r.events[:to.events+len(kept)]
}

// noteOutage records that a handler is being given a store's error, and returns that
// error. A handler that ran out of time has met no outage, nor has one that was refused.
func (r *run) noteOutage(ctx context.Context, err error) error {
	if isStoreError(err) && !settle.Refused(err) && ctx.Err() == nil {
		r.outage = err
	}
	return err
}

// outputSize is about how many bytes the run holds until it has settled.
func (r *run) outputSize() int {
	_, size := r.plan.Handlers.State.Writes()
	for i := range r.events {
		for _, result := range r.events[i].Results {
			size += len(result.Value)
		}
	}
	encoded := 0
	for i := range r.plan.Handlers.Sends {
		encoded += len(r.plan.Handlers.Sends[i].Message.Data)
	}
	// What an engine will send is not encoded yet, and a retry was never deferred.
	return size + max(encoded, r.deferredSize)
}

// settle commits the run. If only the bus's own bookkeeping conflicts, only that is done
// again, for as long as it takes: each such conflict means that another settle got through.
func (r *run) settle(ctx context.Context) error {
	defer r.keys.Release()
	if r.aborted != nil {
		return r.aborted
	}
	for conflicts := 1; ; conflicts++ {
		t, err := r.planTransitions(ctx)
		if err == nil {
			err = publicError(r.source.commit(ctx, r))
		}
		if err == nil {
			if t != nil {
				r.events, r.afterCommit = append(r.events, t.events...), t.afterCommit
			}
			return nil
		}
		conflict := settle.Conflict(err)
		if conflict == nil || !r.plan.OnlyTransitions(conflict) {
			return err
		}
		if !r.contend(ctx, conflict, conflicts) {
			return ctx.Err()
		}
	}
}

// planTransitions is runTransitions, again for as long as the source waits for a store that
// is down. Failing the settle instead would run the handlers again.
func (r *run) planTransitions(ctx context.Context) (*Transition, error) {
	for {
		t, err := r.runTransitions(ctx)
		if !isStoreError(err) {
			r.engineFailed = err != nil && settle.Conflict(err) == nil && ctx.Err() == nil
			return t, err
		}
		r.keys.Release()
		if settle.Refused(err) || !r.source.waitForStore(err) {
			return t, err
		}
	}
}

// withValues returns ctx with the values of another context, which may have ended.
func withValues(ctx, values context.Context) context.Context {
	if values == nil {
		return ctx
	}
	return valuesContext{ctx, context.WithoutCancel(values)}
}

type valuesContext struct {
	context.Context
	values context.Context
}

func (c valuesContext) Value(key any) any { return c.values.Value(key) }
