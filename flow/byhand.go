package flow

import (
	"context"
	"errors"
	"strconv"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// ErrUndone keeps a parked step from running again, so that a refunded order cannot ship.
// [host.Selection.ForceRetry] runs the step all the same.
var ErrUndone = errors.New("its flow has been undone or cancelled, so it runs again only by force, and then alone")

// park notes that b's message has gone to a failure transport.
func (f *state) park(b *branch, end *host.Ending) {
	env := end.Envelope
	b.Parked, b.Replays = true, env.Replays
	f.pin(b, pin{&Parked{
		Type: env.Type, ID: env.ID, Branch: b.Path, Role: b.Role, Error: errorOf(newFailure(env, nil, end.Errors).Failed),
	}})
}

// Retry implements [host.Engine]. It reopens the branch of a parked message.
func (e *Engine) Retry(ctx context.Context, t *host.Transition, env *abi.Envelope, force bool) error {
	return e.change(ctx, t, env, func(f *state, b *branch, p place) error {
		if !b.isParkedAt(p) {
			return nil // its flow still waits for it, or else a worker will drop it as a repeat
		}
		return f.retry(b, env, force)
	})
}

// retry brings back b, whose parked message is env. If it must use force, it changes env.
func (f *state) retry(b *branch, env *abi.Envelope, force bool) error {
	undone, err := f.isUndone(b)
	if err != nil {
		return err
	}
	if undone && !force {
		return ErrUndone
	}
	b.Parked, b.Replays, b.changed = false, env.Replays, true
	f.t.Delete(f.key("pin", b.Path))
	if undone && b.Role != RoleForced {
		// The step gets a branch of its own, with nothing before or after it.
		b.Children++
		alone := f.newBranch(b, string(RoleForced)+strconv.Itoa(b.Children), RoleForced)
		f.detach(alone)
		env.Chain, env.Resume, env.Then, env.OnFailure, env.Undo = nil, nil, nil, nil, nil
		f.stamp(env, alone.place)
		return nil
	}
	b.Reported = false
	return f.reopen(b, queued)
}

// isUndone reports whether an undo has been queued that covers b's steps.
func (f *state) isUndone(b *branch) (undone bool, err error) {
	if b.Cleanup {
		return false, nil
	}
	for b.Path != "" && !b.Undone {
		if b, err = f.parentOf(b); err != nil {
			return false, err
		}
	}
	return b.Undone || f.head.Undone, nil
}

// reopen puts a branch that failed back in a phase, and with it the groups that it failed.
func (f *state) reopen(b *branch, to phase) error {
	hadEnded := b.Phase == ended
	b.Phase, b.Outcome, b.Error, b.Child = to, "", nil, ""
	b.Reopened, b.changed = true, true
	switch {
	case b.Detached:
		f.detach(b)
		return nil
	case !hadEnded:
		return nil // its hook is still running, so nothing has counted it yet
	case b.Path == "":
		f.reopenFlow()
		return nil
	case b.Role != RoleBranch:
		f.detach(b) // an undo or a hook, which the flow did not wait for
		return nil
	}

	parent, err := f.parentOf(b)
	if err != nil {
		return err
	}
	if parent.Group != b.group() {
		f.detach(b) // the chain has gone on
		return nil
	}
	if parent.Phase != joining {
		parent.Reported = parent.Reported || parent.Phase != draining // its hook comes after that
		if err := f.reopen(parent, joining); err != nil {
			return err
		}
	}
	return f.reportToGroup(b)
}

// detach lets b run with nothing waiting for it. Its pin keeps the flow until it ends.
func (f *state) detach(b *branch) {
	b.Detached, b.changed = true, true
	f.pin(b, pin{})
	if b.isLate() {
		f.setLate(b, true)
	}
}

// Remove implements [host.Engine]. A flow never waits for a message that is gone.
func (e *Engine) Remove(ctx context.Context, t *host.Transition, env *abi.Envelope) error {
	if _, err := e.placeOf(env); err != nil {
		return nil // it can be removed, although its flow cannot be told
	}
	return e.change(ctx, t, env, func(f *state, b *branch, p place) error {
		parked := !env.ParkedAt.IsZero()
		switch {
		case parked && env.Replays < b.Replays:
			return nil // it is a copy of a message that has been retried since
		case b.isAt(p) && f.stops(b):
			return f.cancelled(b, env.Results)
		case b.isAt(p):
			return f.failStep(b, env, abi.Error{Kind: abi.KindPermanent, Code: "removed", Message: "its message was removed"})
		case b.isParkedAt(p) && parked:
			return f.giveUp(b)
		}
		return nil
	})
}

// giveUp notes that b's parked message has been removed.
func (f *state) giveUp(b *branch) error {
	b.Parked, b.changed = false, true
	if b.Detached && b.Phase != ended {
		f.detach(b) // its undos or its hook are still running
	} else {
		f.unpin(b)
	}
	if err := f.doom(b); err != nil {
		return err
	}
	return f.resumeUndos(b)
}
