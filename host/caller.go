package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wasmbus/wasmbus/host/internal/settle"
)

// A caller is code that waits for its session to end, and is then given the errors. It has
// all the methods of a [source] but start, which each kind of call adds.
type caller struct{}

func (caller) abandon(*run) error { return nil }
func (caller) idle(wait func())   { wait() }
func (caller) attended() bool     { return true }
func (caller) mayLinger() bool    { return false }

func (caller) waitForStore(error) bool { return false }

func (caller) commit(ctx context.Context, r *run) error {
	return r.plan.Commit(ctx, r.bus.top, settle.Once{})
}

func (caller) runAgain(ctx context.Context, r *run, err error) bool {
	conflict := settle.Conflict(err)
	return conflict != nil && !r.mustNotRepeat && r.afterConflict(ctx, conflict)
}

// driveForCaller drives a session that runs handlers, and then the hooks that waited for
// its settle. The error holds the handlers' failures and, if it did not settle, the reason.
func (s *session) driveForCaller(ctx context.Context) (settled bool, err error) {
	s.begin(ctx)
	// Handlers have run, so their effects are stored even if the caller has gone.
	r, err := s.finish(ctx, context.WithoutCancel(ctx))
	switch {
	case err == nil:
		r.forwardOutbox(ctx)
		if len(r.failures)+len(r.lateHooks) == 0 {
			return true, nil
		}
		return true, joinErrors(append(r.failures, r.runLateHooks(ctx))...)
	case r.aborted != nil:
		return false, err
	case settle.Conflict(err) != nil && r.mustNotRepeat:
		return false, &StoreError{"writing state after an inline message's SQL had committed, which another run could repeat (route that message to a transport)", err}
	case settle.Conflict(err) != nil:
		return false, &StoreError{fmt.Sprintf("writing state, after %d runs", s.conflicts), err}
	}
	return false, joinErrors(append(r.failures, err)...)
}

// forwardOutbox passes on what the run's transitions sent to other stores, so that it is
// there when the caller looks. If that fails, a worker does it.
func (r *run) forwardOutbox(ctx context.Context) {
	if !r.plan.UsedOutbox(r.bus.top) {
		return
	}
	if err := r.bus.Forward(ctx); err != nil {
		r.bus.log.Warn("a message is stored, but a worker must pass it on to its transport", "error", err)
	}
}

// lateHooks is the source of the hooks that waited for an earlier run's settle.
type lateHooks struct {
	caller
	jobs []job
}

func (h lateHooks) start(ctx context.Context, r *run, forced *Failure) error {
	for _, j := range h.jobs {
		j.forced = forced
		r.handle(ctx, j)
	}
	return nil
}

func (r *run) runLateHooks(ctx context.Context) error {
	if len(r.lateHooks) == 0 {
		return nil
	}
	next := *r.session
	next.source, next.conflicts = lateHooks{jobs: r.lateHooks}, 0
	_, err := next.driveForCaller(context.WithoutCancel(ctx))
	return err
}

// joinErrors is errors.Join, but leaves a lone error as it is.
func joinErrors(errs ...error) error {
	errs = slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil })
	if len(errs) == 1 {
		return errs[0]
	}
	return errors.Join(errs...)
}
