package flow

import (
	"cmp"
	"strconv"

	"github.com/wasmbus/wasmbus/abi"
)

// newFailure returns the record of a step's failure. It is an envelope that has the hook to
// fire, and what that hook and the undos are told.
func newFailure(step *abi.Envelope, results map[string]abi.Value, errs []abi.Error) *abi.Envelope {
	failure := stub(step)
	failure.OnFailure, failure.Results = step.OnFailure, results
	failure.Failed = &abi.Failed{
		Message:  abi.FailedMessage{ID: step.ID, Type: step.Type, Body: step.Body, Headers: step.Headers},
		Errors:   errs,
		Attempts: step.Attempt,
	}
	return failure
}

// failStep fails b for a reason that no handler gave, and notes that in the history.
func (f *state) failStep(b *branch, step *abi.Envelope, cause abi.Error) error {
	cause.Attempt, cause.At = max(step.Attempt, 1), f.now()
	cause.Message = cut(cause.Message, maxErrorText)
	failure := newFailure(step, step.Results, []abi.Error{cause})
	f.note(b, Entry{Type: step.Type, ID: step.ID, Signal: step.Wait, Outcome: OutcomeFailed, Error: errorOf(failure.Failed)})
	return f.fail(b, failure)
}

// fail ends b as failed at its step, once its undos and its hook have run.
func (f *state) fail(b *branch, failure *abi.Envelope) error {
	if f.stops(b) {
		return f.cancelled(b, failure.Results)
	}
	if !b.Parked {
		if err := f.doom(b); err != nil {
			return err
		}
	}
	return f.cleanUp(b, StatusFailed, failure)
}

// cleanUp starts the undos and the hook of a branch that has failed or was cancelled.
func (f *state) cleanUp(b *branch, outcome Status, failure *abi.Envelope) error {
	b.Outcome, b.Error = outcome, errorOf(failure.Failed)
	if b.Path == "" {
		f.head.Results = failure.Results
	}
	if b.Reported {
		failure.OnFailure = nil
	}
	if err := f.setEnvelope(f.key("failure", b.Path), failure); err != nil {
		return err
	}
	if b.Reported && !b.Doomed {
		// Others of its group are still parked, and an undo would keep them from being retried.
		return f.end(b)
	}
	b.setPhase(undoing)
	if err := f.setWaiting(b, nil); err != nil {
		return err
	}
	return f.continueCleanup(b)
}

// continueCleanup starts b's next undo. After the last it fires the hook, and then ends b.
func (f *state) continueCleanup(b *branch) error {
	failure, err := f.needEnvelope(f.key("failure", b.Path))
	if err != nil {
		return err
	}
	if b.runsUndos() {
		if late, err := f.hasLate(b); late || err != nil {
			b.setPhase(draining)
			return err
		}
		step, err := f.takeUndo(b)
		if err != nil {
			return err
		}
		if step != nil {
			return f.startUndo(b, step, failure)
		}
	}
	if failure.OnFailure == nil {
		return f.end(b)
	}
	return f.startHook(b, failure)
}

// startHook takes the hook out of b's failure, so that it fires once, and starts it.
func (f *state) startHook(b *branch, failure *abi.Envelope) error {
	hook, err := abi.NewEnvelope(*failure.OnFailure)
	if err != nil {
		return err
	}
	failure.OnFailure = nil
	if err := f.setEnvelope(f.key("failure", b.Path), failure); err != nil {
		return err
	}
	b.setPhase(hooking)
	child := f.newCleanup(b, RoleHook)
	f.t.Stamp(hook, failure, "hook", b.Children)
	hook.Results, hook.Failed = failure.Results, failure.Failed
	return f.start(child, hook)
}

func (f *state) startUndo(b *branch, step, failure *abi.Envelope) error {
	undo, err := abi.NewEnvelope(*step.Undo)
	if err != nil {
		return err
	}
	p, err := f.placeOf(step)
	if err != nil {
		return err
	}
	b.Phase, b.Undone = undoing, true
	if b.Path == "" {
		f.head.Undone = true
	}
	child := f.newCleanup(b, RoleUndo)
	child.Sees = cmp.Or(p.Sees, child.Sees)
	f.t.Stamp(undo, step, "undo", 0)
	if undo.Body == nil {
		undo.Body = step.Body
	}
	undo.Results, undo.Failed = merged(failure.Results, step.Results), failure.Failed
	f.emit(Event{Kind: EventUndoing, Envelope: undo, Branch: child.Path})
	return f.start(child, undo)
}

// newCleanup makes the branch of an undo or a hook, which b then waits for.
func (f *state) newCleanup(b *branch, role Role) *branch {
	b.Children++
	child := f.newBranch(b, string(role)+strconv.Itoa(b.Children), role)
	b.Child, b.changed = child.Path, true
	return child
}
