package flow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/transport"
)

const (
	// stopPage is how many waiting branches one timer ends.
	stopPage = 1000
	// clockMargin allows for workers' clocks that differ. A message that is due within it may
	// be running already.
	clockMargin = time.Second
)

// cancel marks a flow as cancelled. Each branch then ends as soon as no handler of it can be
// running: a waiting one at once, and any other before or after its next attempt.
func (e *Engine) cancel(ctx context.Context, t *host.Transition, env *abi.Envelope, receipt *abi.Receipt) error {
	f, err := e.load(ctx, t, env.Cancel)
	if f == nil {
		receipt.Cancel = abi.CancelUnknown
		return err
	}
	receipt.Flow = f.head.Name
	main := &f.head.Main
	switch {
	case f.head.Status == StatusCancelling:
		receipt.Cancel = abi.CancelCancelling
	case main.Outcome == StatusFailed:
		receipt.Cancel = abi.CancelEnded
		err = f.cancelFailed()
	case main.Outcome != "":
		receipt.Cancel = abi.CancelEnded
	default:
		receipt.Cancel = abi.CancelCancelling
		err = f.beginCancel(env)
	}
	f.save()
	return err
}

func (f *state) beginCancel(cancel *abi.Envelope) error {
	main := &f.head.Main
	f.head.Undone = true
	f.setStatus(StatusCancelling)
	f.note(main, Entry{Type: abi.TypeCancel, ID: cancel.ID, Outcome: OutcomeDone, Result: cancel.Body})
	f.emit(Event{Kind: EventCancelling, Envelope: cancel})
	if err := f.stopSoon(); err != nil || main.Phase != waiting {
		return err
	}
	return f.stopWaiting(main)
}

// cancelFailed gives up on a flow that has failed, so that no retry by hand brings it back.
func (f *state) cancelFailed() error {
	main := &f.head.Main
	f.head.Undone, main.Doomed, main.changed = true, true, true
	if err := f.stopSoon(); err != nil {
		return err
	}
	return f.resumeUndos(main)
}

// stopSoon sets the timer that ends the waiting branches, if there may be any. They are listed
// after this commit, when none can be added.
func (f *state) stopSoon() error {
	main := &f.head.Main
	late, err := f.hasLate(main)
	if late || main.Phase == joining || main.Phase == queued && main.Waiting != nil {
		f.setTimer(0, timer{Task: stopTask, Place: main.address()})
	}
	return err
}

// stops reports whether b may start no further step.
func (f *state) stops(b *branch) bool {
	return f.head.Undone && !b.Cleanup && b.Role != RoleForced
}

// cancelled ends a branch that was stopped, with the results that it had by then. Once that is
// the main branch, every other has ended, and the undos begin.
func (f *state) cancelled(b *branch, results map[string]abi.Value) error {
	if b.Path != "" {
		b.Outcome = StatusCancelled
		return f.end(b)
	}
	failure, err := f.getEnvelope(f.key("first"))
	if err != nil {
		return err
	}
	if failure == nil {
		failure = stub(&abi.Envelope{ID: f.head.ID})
	}
	failure.Results = results
	failure.Failed = &abi.Failed{
		Message: abi.FailedMessage{ID: f.head.ID, Type: abi.TypeCancel, Body: failure.Body},
		Errors:  []abi.Error{{Kind: abi.KindCancelled, Message: "the flow was cancelled", At: f.now()}},
	}
	failure.Body, b.Reported = nil, false
	return f.cleanUp(b, StatusCancelled, failure)
}

// keepFirstHook stores the hook that a cancel fires, with the body of the flow's first message.
func (f *state) keepFirstHook(env *abi.Envelope) error {
	first := stub(env)
	first.Body, first.OnFailure = env.Body, env.OnFailure
	if len(env.Resume) > 0 { // a chain became a flow inside a step's own chain
		first.OnFailure = env.Resume[0].OnFailure
	}
	if first.OnFailure == nil {
		return nil
	}
	return f.setEnvelope(f.key("first"), first)
}

// stopBranches ends a page of a cancelled flow's waiting branches, and sets a timer for the next.
func (e *Engine) stopBranches(ctx context.Context, t *host.Transition, due timer) error {
	page, err := t.List(ctx, scope, key("run", due.Place.Run, "waiting", "").Name, due.After, stopPage)
	if err != nil {
		return err
	}
	waits := make([]Waiting, len(page))
	for i, kv := range page {
		if err := decode(kv.Value, &waits[i]); err != nil {
			return damaged(kv.Name, err)
		}
	}
	// Each removal is a settle of its own, so they come before this one reads a key.
	if err := e.removeQueued(ctx, due.Place.Run, waits); err != nil {
		return err
	}
	return e.changeAt(ctx, t, due.Place, func(f *state, _ *branch) error {
		for _, w := range waits {
			b, err := f.branchAt(place{Path: w.Branch})
			if err != nil {
				return err
			}
			if b.Waiting != nil && f.stops(b) {
				if err := f.stopWaiting(b); err != nil {
					return err
				}
			}
		}
		if len(page) == stopPage {
			due.After = page[len(page)-1].Name
			f.setTimer(0, due)
		}
		return nil
	})
}

// removeQueued removes the messages that branches wait for, where their store can list them
// and no worker holds them. [Engine.Remove] then ends those branches.
func (e *Engine) removeQueued(ctx context.Context, run string, waits []Waiting) error {
	ids := map[string][]string{} // by transport, as finding any number of them takes one scan
	for _, w := range waits {
		if w.For != ForSignal {
			ids[w.Transport] = append(ids[w.Transport], w.ID)
		}
	}
	if err := e.removeFromLines(ctx, run, waits); err != nil {
		return err
	}
	stopped := func(entry host.Entry) bool { return isStopped(entry.Envelope, run) }
	for _, name := range slices.Sorted(maps.Keys(ids)) {
		found, err := e.bus.Select(ctx, host.Selector{Transports: []string{name}, IDs: ids[name], Match: stopped})
		if err == nil {
			_, err = found.Remove(ctx, nil)
		}
		if _, cannotList := errors.AsType[*host.InvalidError](err); err != nil && !cannotList && !errors.Is(err, transport.ErrLeaseLost) {
			return err
		}
	}
	return nil
}

// removeFromLines removes the messages that wait behind others of their key. That key may be
// held for days, and the flow's undos should not be.
func (e *Engine) removeFromLines(ctx context.Context, run string, waits []Waiting) error {
	stopped := func(env *abi.Envelope) bool { return isStopped(env, run) }
	type line struct{ transport, key string }
	var lines []line
	ids := map[line][]string{}
	for _, w := range waits {
		if w.Key == "" || w.For == ForRetry || w.Until.After(e.now()) {
			continue
		}
		l := line{w.Transport, w.Key}
		if ids[l] == nil {
			lines = append(lines, l)
		}
		ids[l] = append(ids[l], w.ID)
	}
	for _, l := range lines {
		if _, err := e.bus.RemoveWaiting(ctx, l.transport, l.key, ids[l], stopped); err != nil {
			return err
		}
	}
	return nil
}

// isStopped reports whether env is a message that the cancel of a run keeps from starting.
func isStopped(env *abi.Envelope, run string) bool {
	p, err := decodePlace(env)
	return err == nil && p.Run == run && !p.Cleanup && p.Role != RoleForced
}

// stopWaiting ends a branch that waits for a signal, or for a message that is not due yet.
// That message is dropped as a repeat when it does fall due.
func (f *state) stopWaiting(b *branch) error {
	if b.Phase == waiting {
		wait, err := f.closeWait(b)
		if err != nil {
			return err
		}
		f.note(b, Entry{Type: abi.TypeWait, ID: wait.ID, Signal: wait.Wait, Outcome: OutcomeCancelled, Duration: f.now().Sub(wait.SentAt)})
		return f.cancelled(b, wait.Results)
	}
	if b.Waiting.Until.Sub(f.now()) <= clockMargin {
		return nil // its next attempt ends it
	}
	held, err := f.getEnvelope(f.key("held", b.Path))
	if err != nil {
		return err
	}
	if held == nil {
		return f.cancelled(b, nil)
	}
	return f.cancelled(b, held.Results)
}
