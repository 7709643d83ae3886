package host

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

// maxConflicts ends the runs of a message that may be conflicting with itself.
const maxConflicts = 100

// A startFunc adds a session's first job to a flow. doomed, if not nil, is the
// failure that the job must get in place of its handlers.
type startFunc func(f *flow, doomed *Failure) error

// play runs one flow to its end, short of the settle. A flow that passes a limit is
// discarded for one in which the first message fails for good.
func (s *session) play(ctx context.Context, start startFunc) (*flow, error) {
	var doomed *Failure
	for {
		f := s.newFlow()
		err := start(f, doomed)
		if err == nil {
			f.drain(ctx)
		}
		if err == nil && f.overflow == nil {
			return f, nil
		}
		f.keys.Release()
		switch {
		case err != nil:
			return nil, err
		case doomed != nil:
			return nil, f.overflow
		}
		doomed = FailureOf(f.overflow)
		s.queueOnly = true // or its hook might pass the limit too
	}
}

// complete plays and settles a flow that has no delivery, again after each conflict.
// Its error holds the flow's failures and, if it was not settled, the reason.
func (s *session) complete(ctx context.Context, start startFunc) (settled bool, err error) {
	for conflicts := 1; ; conflicts++ {
		f, err := s.play(ctx, start)
		if err != nil {
			return false, err
		}
		// Handlers have run, so their effects are stored even if the caller has gone.
		err = f.settle(context.WithoutCancel(ctx), nil, commitOnce)
		f.keys.Release()
		if err == nil {
			f.publish()
			return true, join(append(f.errs, f.runAfterwards(ctx))...)
		}
		conflict := conflictOf(err)
		if conflict == nil {
			return false, join(append(f.errs, err)...)
		}
		if conflicts == maxConflicts || !s.contend(ctx, conflict, conflicts) {
			return false, &StoreError{fmt.Sprintf("writing state, after %d runs", conflicts), err}
		}
	}
}

// runAfterwards runs the hooks that waited for the flow's settle.
func (f *flow) runAfterwards(ctx context.Context) error {
	if len(f.afterwards) == 0 {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	_, err := f.complete(ctx, func(next *flow, doomed *Failure) error {
		next.keys.Impatient = f.keys.Impatient
		for _, j := range f.afterwards {
			j.doomed = doomed
			next.run(ctx, j)
		}
		return nil
	})
	return err
}

// join is errors.Join, but leaves a lone error as it is.
func join(errs ...error) error {
	if errs = slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil }); len(errs) == 1 {
		return errs[0]
	}
	return errors.Join(errs...)
}

// contend prepares the run after a conflict, and reports false if ctx has ended.
func (s *session) contend(ctx context.Context, conflict *transport.ConflictError, conflicts int) bool {
	if s.contended == nil {
		s.contended = map[transport.Key]bool{}
	}
	for _, key := range conflict.Keys {
		s.contended[key] = true
	}
	if conflicts < 3 {
		return ctx.Err() == nil
	}
	// Taking turns has not helped, so the other writer is in another process.
	return sleep(ctx, rand.N(time.Duration(conflicts)*time.Millisecond))
}
