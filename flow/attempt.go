package flow

import (
	"cmp"
	"context"
	"slices"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// Before implements [host.Engine]. It lets an attempt start only if the message is its
// branch's current step, and the flow has not been cancelled.
func (e *Engine) Before(ctx context.Context, begin *host.Beginning) error {
	env := begin.Envelope
	return begin.Transact(ctx, func(t *host.Transition) error {
		found := false
		err := e.change(ctx, t, env, func(f *state, b *branch, p place) error {
			found = true
			// The branch's record says nothing yet of a step that follows another inline.
			if !begin.Inline {
				if err := f.checkCurrent(b, p, env); err != nil {
					return err
				}
			}
			if f.stops(b) {
				return host.ErrSkip
			}
			if env.Undo != nil && !begin.Forced {
				// This commits before the handler starts, so that no crash can hide a run from a cancel.
				if err := f.countRun(p, env, 1); err != nil {
					return err
				}
			}
			var err error
			begin.Results, err = f.resultsSeen(p)
			return err
		})
		if err == nil && !found {
			return host.ErrSkip
		}
		return err
	})
}

// checkCurrent returns [host.ErrSkip] for a repeat. A parked message that comes straight from
// its failure transport reopens its branch, as a retry by hand would have.
func (f *state) checkCurrent(b *branch, p place, env *abi.Envelope) error {
	switch {
	case b.isAt(p):
		return nil
	case b.isParkedAt(p) && env.Replays > b.Replays:
		return f.retry(b, env, false)
	}
	return host.ErrSkip
}

// isAt reports whether the message at p is the one that b waits for.
func (b *branch) isAt(p place) bool {
	return b.Step == p.Step && (b.Phase == queued || b.Phase == advancing)
}

func (b *branch) isParkedAt(p place) bool { return b.Step == p.Step && b.Parked }

// After implements [host.Engine]. It gives the next step its place. The engine fires a flow's
// hook itself, after the undos.
func (e *Engine) After(end *host.Ending) {
	end.Hook = nil
	p, err := e.placeOf(end.Envelope)
	if end.Step == nil || err != nil { // Before has reported a damaged place
		return
	}
	if p.Role == RoleForced {
		end.Step = nil
		return
	}
	p.Step++
	p.Transport = cmp.Or(end.Envelope.Origin, end.Queue)
	e.stamp(end.Step, p)
	end.Step.Failed = end.Envelope.Failed
}

// Record implements [host.Engine]. It moves the branch on by how the attempt ended.
func (e *Engine) Record(ctx context.Context, t *host.Transition, end *host.Ending) error {
	env := end.Envelope
	if _, err := e.placeOf(env); err != nil {
		return nil // Before has failed it, so it is parked with that reason
	}
	end.Dropped, end.Overtaken = true, len(end.Results) > 0 // which stands if the flow is gone
	return e.change(ctx, t, env, func(f *state, b *branch, p place) error {
		if !b.isAt(p) {
			// A repeat is dropped. A parked message that may not run again goes back where it was.
			end.Dropped = !b.isParkedAt(p) || env.Replays <= b.Replays || !end.Parked
			return nil
		}
		end.Overtaken = false
		if end.Skipped && !f.stops(b) {
			return nil // it was a repeat when it was skipped, and the branch has been reopened since
		}
		b.Transport, b.changed = cmp.Or(env.Origin, end.Queue), true
		if err := f.updateUndo(p, end); err != nil {
			return err
		}
		if end.Skipped {
			return f.cancelled(b, env.Results)
		}
		f.noteAttempt(b, end)
		return f.afterAttempt(b, end)
	})
}

func (f *state) afterAttempt(b *branch, end *host.Ending) error {
	env := end.Envelope
	switch {
	case end.Completed && end.Step != nil:
		// The step is on its way: to Send if it is routed, and to Record if it ran inline.
		b.Step, b.Replays = b.Step+1, 0
		b.setPhase(advancing)
		return f.setWaiting(b, nil)
	case end.WillRetry && !end.Requeued:
		return nil // a sync transport has tried it again in this delivery, and that attempt decides
	case f.stops(b):
		return f.cancelled(b, end.Kept)
	case end.Completed && (!end.HasSteps || b.Role == RoleForced):
		return f.succeed(b, lastResult(end), end.Kept)
	case end.Completed:
		return f.failStep(b, env, abi.Error{Kind: abi.KindPermanent, Message: "its steps cannot follow, as its bus has no chain middleware"})
	case end.Kind == host.Handled:
		return f.failStep(b, env, abi.Error{Kind: abi.KindPermanent, Message: "middleware ended it before its handlers had succeeded"})
	}
	return f.afterFailure(b, end)
}

// afterFailure follows an attempt that failed or was snoozed.
func (f *state) afterFailure(b *branch, end *host.Ending) error {
	end.Dropped = false
	switch {
	case end.Requeued && end.Kind == host.Snoozed:
		return f.requeued(b, end, ForDelay)
	case end.Requeued:
		return f.requeued(b, end, ForRetry)
	case end.Parked:
		f.park(b, end)
	}
	return f.fail(b, newFailure(end.Envelope, end.Kept, end.Errors))
}

func (f *state) requeued(b *branch, end *host.Ending, reason Reason) error {
	b.Transport = end.Queue
	b.setPhase(queued)
	return f.waitInQueue(b, end.Envelope, reason, end.RequeueDelay, end.Kept)
}

// lastResult returns the result of the last handler that gave one.
func lastResult(end *host.Ending) abi.Value {
	for _, r := range slices.Backward(end.Results) {
		if r.Value != nil {
			return r.Value
		}
	}
	if env := end.Envelope; len(env.Handled) > 0 && env.As != "" {
		return end.Kept[env.As] // from a handler that succeeded in an earlier attempt
	}
	return nil
}
