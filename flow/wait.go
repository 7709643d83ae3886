package flow

import (
	"context"
	"fmt"
	"slices"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// maxWaiters is how many waits one signal may have at once. They all go on in one commit.
const maxWaiters = 1000

// openWait makes b wait for a signal, unless that has been sent already.
func (f *state) openWait(b *branch, wait *abi.Envelope) error {
	name := wait.Wait
	refuse := func(code, format string, args ...any) error {
		return f.failStep(b, wait, abi.Error{Kind: abi.KindPermanent, Code: code, Message: fmt.Sprintf(format, args...)})
	}
	had, err := f.t.Get(f.ctx, f.key("had", b.Path+" "+name))
	if err != nil {
		return err
	}
	if had != nil {
		return refuse(abi.CodeInvalid, "this branch has had the signal %q already; give each turn of a loop a name of its own", name)
	}
	wait.SentAt = f.now()
	var signal keptSignal
	if sent, err := f.get(key("signal", name), &signal); err != nil {
		return err
	} else if sent {
		return f.signalled(b, wait, signal.Body)
	}

	var waiters []place
	if _, err := f.get(key("waiters", name), &waiters); err != nil {
		return err
	}
	if len(waiters) >= maxWaiters {
		return refuse(abi.CodeLimit, "the signal %q has the limit of %d waits already", name, maxWaiters)
	}
	f.set(key("waiters", name), append(waiters, b.address()))
	if err := f.setEnvelope(f.key("held", b.Path), wait); err != nil {
		return err
	}
	until := wait.SentAt.Add(wait.Timeout)
	f.setTimeout(b, until)
	f.emit(Event{Kind: EventWaiting, Envelope: wait, Branch: b.Path})
	b.setPhase(waiting)
	return f.setWaiting(b, &Waiting{For: ForSignal, Signal: name, Since: wait.SentAt, Until: until})
}

// address returns just enough of b's place to find a branch that has a record.
func (b *branch) address() place { return place{Flow: b.Flow, Run: b.Run, Path: b.Path, Step: b.Step} }

func (b *branch) waitsAt(p place) bool { return b.Phase == waiting && b.Step == p.Step }

// signal keeps a signal, and lets every wait for it go on.
func (e *Engine) signal(ctx context.Context, t *host.Transition, env *abi.Envelope, receipt *abi.Receipt) error {
	name := env.Signal
	if earlier, err := t.Get(ctx, key("signal", name)); earlier != nil || err != nil {
		receipt.Signal = abi.SignalDuplicate
		return err
	}
	t.Set(key("signal", name), encode(keptSignal{env.Body}), e.cfg.Keep)

	// Even an empty list is read, so that a wait which opens meanwhile is a conflict.
	var waiters []place
	if open, err := get(ctx, t, key("waiters", name), &waiters); !open {
		receipt.Signal = abi.SignalKept
		return err
	}
	receipt.Signal = abi.SignalDelivered
	t.Delete(key("waiters", name))
	for _, p := range waiters {
		err := e.changeAt(ctx, t, p, func(f *state, b *branch) error {
			if !b.waitsAt(p) {
				return nil
			}
			wait, err := f.needEnvelope(f.key("held", b.Path))
			if err != nil {
				return err
			}
			return f.signalled(b, wait, env.Body)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// signalled goes on from a wait with its signal's body.
func (f *state) signalled(b *branch, wait *abi.Envelope, body abi.Value) error {
	f.set(f.key("had", b.Path+" "+wait.Wait), true)
	if err := f.countRun(b.place, wait, 1); err != nil {
		return err
	}
	f.note(b, Entry{Type: abi.TypeWait, ID: wait.ID, Signal: wait.Wait, Outcome: OutcomeDone, Duration: f.now().Sub(wait.SentAt), Result: body})
	f.emit(Event{Kind: EventSignalled, Envelope: wait, Branch: b.Path})
	return f.proceed(b, wait, body)
}

// closeWait takes b off the list of its signal's waits, and returns the wait.
func (f *state) closeWait(b *branch) (*abi.Envelope, error) {
	k := key("waiters", b.Waiting.Signal)
	var waiters []place
	if _, err := f.get(k, &waiters); err != nil {
		return nil, err
	}
	waiters = slices.DeleteFunc(waiters, func(p place) bool { return p == b.address() })
	if len(waiters) == 0 {
		f.t.Delete(k)
	} else {
		f.set(k, waiters)
	}
	return f.needEnvelope(f.key("held", b.Path))
}

// timeOut ends b's wait, which has had no signal.
func (f *state) timeOut(b *branch) error {
	wait, err := f.closeWait(b)
	if err != nil {
		return err
	}
	if f.stops(b) {
		return f.cancelled(b, wait.Results)
	}
	f.emit(Event{Kind: EventTimedOut, Envelope: wait, Branch: b.Path})
	entry := Entry{Type: abi.TypeWait, ID: wait.ID, Signal: wait.Wait, Outcome: OutcomeExpired, Duration: f.now().Sub(wait.SentAt)}
	if wait.Optional {
		f.note(b, entry)
		if _, stale := wait.Results[wait.As]; stale { // from an earlier turn of a loop
			wait.Results = merged(wait.Results, nil)
			delete(wait.Results, wait.As)
		}
		return f.proceed(b, wait, nil)
	}
	failure := newFailure(wait, wait.Results, []abi.Error{{
		Kind: abi.KindExpired, Attempt: 1, At: f.now(), Message: fmt.Sprintf("the signal %q did not come within %v", wait.Wait, wait.Timeout),
	}})
	entry.Error = errorOf(failure.Failed)
	f.note(b, entry)
	return f.fail(b, failure)
}

// OpenWaits counts the waits that have had neither their signal nor their timeout.
func (e *Engine) OpenWaits(ctx context.Context) (n int, err error) {
	err = e.bus.Transact(ctx, func(t *host.Transition) error {
		return each(ctx, t, key("waiters", ""), pageSize, func(_ string, waiters *[]place) bool {
			n += len(*waiters)
			return true
		})
	})
	return n, err
}
