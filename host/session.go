package host

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/wasmbus/wasmbus/host/internal/topology"
	"github.com/wasmbus/wasmbus/host/internal/worker"
	"github.com/wasmbus/wasmbus/transport"
)

// maxConflicts ends the runs of a message that may be conflicting with itself.
const maxConflicts = 100

// A source is what a session works for. To follow a call of one of its methods, go to:
//
//   - [delivery], for a message that a worker holds. It has them all.
//   - [routedDispatch] and [inlineDispatch], for Dispatch, and [replay], for a message that is
//     retried or removed by hand. Each has start, and takes the rest from [caller], as the
//     lesser sources do.
type source interface {
	// start gives a new run its first work. If forced is not nil, the first message must
	// fail with it, and run no handler.
	start(ctx context.Context, r *run, forced *Failure) error
	// abandon returns why r must go no further and must not be settled, or nil.
	abandon(r *run) error
	// idle runs wait, which blocks.
	idle(wait func())
	// waitForStore pauses after a store failed with err, and reports whether to try it again.
	waitForStore(err error) bool
	// commit stores r's plan.
	commit(ctx context.Context, r *run) error
	// runAgain reports whether a run that did not settle, because of err, gets another.
	runAgain(ctx context.Context, r *run, err error) bool
	// attended reports whether someone is waiting to be told of failures.
	attended() bool
	// mayLinger reports whether a short wait for a read would delay only this session's commit.
	mayLinger() bool
}

// A session is what the runs for one Dispatch or one delivery have in common.
type session struct {
	bus    *Bus
	source source
	// policy is that of the delivered message's transport, or noPolicy.
	policy *policy
	// current is the latest run.
	current *run

	// origin is where the delivered message was first parked from, if it was taken from a
	// failure transport.
	origin string
	// drains is the store of the delivery that waits for this session, if one does.
	drains *topology.Store
	// expiries counts the delivered message's leases that ran out.
	expiries int
	// mayHaveRecord is set once a handler has made or taken a [Record].
	mayHaveRecord bool
	// queueOnly makes messages wait in the policy's queue that would otherwise run inline.
	queueOnly bool
	// skipRetryDelays is WorkerConfig.SkipRetryDelays.
	skipRetryDelays bool
	// baseDepth is the Call.Depth of the nested message whose hook this session runs, if any.
	baseDepth int
	// impatient runs never wait their turn for a state key, as its holder may wait for them.
	impatient bool

	runs, conflicts int
	// conflicted is set by any conflict, even one that only transitions are done again for.
	conflicted bool
	// contended holds the keys that were conflicted on, or that a transition expects to be.
	contended map[transport.Key]bool
	// nestedFailures holds the nested messages whose hooks and parkings are already settled.
	nestedFailures map[string]bool
}

func (b *Bus) newSession(src source) *session { return &session{bus: b, source: src, policy: noPolicy} }

// drive runs the session's message and settles it, again after each conflict. It returns
// the last run, and an error if that run did not settle.
func (s *session) drive(ctx context.Context) (*run, error) {
	s.begin(ctx)
	return s.finish(ctx, ctx)
}

// begin makes a new run, and takes it as far as its settle. A run that passes a limit is
// discarded for one in which the first message fails for good.
func (s *session) begin(ctx context.Context) {
	var forced *Failure
	for {
		r := s.newRun()
		s.current = r
		s.runs++
		r.runAll(ctx, forced)
		if r.aborted != nil || r.overLimit == nil {
			return
		}
		if forced != nil {
			r.aborted = r.overLimit
			return
		}
		r.keys.Release()
		forced = FailureOf(r.overLimit)
		s.queueOnly = true // Queue the hook. Run inline, it could pass the limit again.
	}
}

// finish settles the current run under settleCtx, and begins another under ctx for as
// long as the source asks for that.
func (s *session) finish(ctx, settleCtx context.Context) (*run, error) {
	for {
		r := s.current
		err := r.settle(settleCtx)
		if err == nil {
			r.publish()
			return r, nil
		}
		if !s.source.runAgain(ctx, r, err) {
			return r, err
		}
		s.begin(ctx)
	}
}

// afterConflict prepares the run after a conflict, and reports whether there should be one.
func (s *session) afterConflict(ctx context.Context, conflict *transport.ConflictError) bool {
	s.conflicts++
	s.bus.logConflict(conflict)
	return s.conflicts < maxConflicts && s.contend(ctx, conflict, s.conflicts)
}

// contend makes later reads of the conflict's keys take turns, and pauses if this is not
// among the first conflicts in a row. It reports false if ctx has ended.
func (s *session) contend(ctx context.Context, conflict *transport.ConflictError, inARow int) bool {
	s.conflicted = true
	if s.contended == nil {
		s.contended = map[transport.Key]bool{}
	}
	for _, key := range conflict.Keys {
		s.contended[key] = true
	}
	if inARow < 3 {
		return ctx.Err() == nil
	}
	// Taking turns has not helped, so the other writer is in another process.
	return worker.Sleep(ctx, rand.N(time.Duration(min(inARow, maxConflicts))*time.Millisecond))
}

// conflictLogInterval is the least time between two warnings of a conflict.
const conflictLogInterval = time.Minute

// A conflictLog limits how often conflicts are logged.
type conflictLog struct {
	// next is the Unix time in nanoseconds before which none is, and count is how many
	// there have been since the last that was.
	next, count atomic.Int64
}

// logConflict warns that handlers run again, which repeats their calls to the outside.
func (b *Bus) logConflict(conflict *transport.ConflictError) {
	for _, key := range conflict.Keys {
		if isOwnScope(key.Scope) {
			continue
		}
		b.conflictLog.count.Add(1)
		now, next := time.Now(), b.conflictLog.next.Load()
		if now.UnixNano() >= next && b.conflictLog.next.CompareAndSwap(next, now.Add(conflictLogInterval).UnixNano()) {
			b.log.Warn("state conflict: the handlers run again", "plugin", key.Scope, "key", key.Name, "conflicts", b.conflictLog.count.Swap(0))
		}
		return
	}
}
