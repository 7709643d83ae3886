package host

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// A delivery is a message that a worker holds. Once started it has a goroutine of
// its own, which runs the methods in this file.
type delivery struct {
	transport.Delivery
	lane *lane

	// ctx ends when the lease is lost or the grace period is over.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// seated says that it holds a slot.
	seated bool
	// granted gets a value when a slot that it asked for is its own.
	granted chan struct{}

	// These belong to the scheduler's goroutine.
	renewed, started time.Time
}

// work takes the delivery from its first slot to its settle.
func (d *delivery) work() {
	w := d.lane.worker
	s := &session{bus: w.bus, home: d.lane.endpoint, seat: d}
	env, start := s.receive(d.ctx, &d.Delivery)
	d.tell(Received, env)

	a := &ack{from: s.home, lease: &d.Lease, env: env}
	for conflicts, outages := 0, 0; ; d.sit() {
		err := d.runOnce(s, a, start, d.Expiries > 0 || conflicts > 0)
		conflict := conflictOf(err)
		switch {
		case err == nil:
			return
		case errors.Is(err, transport.ErrLeaseLost) || errors.Is(context.Cause(d.ctx), transport.ErrLeaseLost):
			w.bus.log.Warn("a lease was lost, so its outcome is dropped", "type", env.Type, "id", env.ID)
			d.tell(LeaseLost, env)
			return
		case errors.Is(err, errUnsettled):
			return // some of it may be stored, which only an expired lease makes the next holder check
		case conflict != nil:
			d.tell(Conflict, env)
			if conflicts++; conflicts < maxConflicts && s.contend(d.ctx, conflict, conflicts) {
				continue
			}
		case d.ctx.Err() == nil:
			// A store was down, which is no fault of the message and costs it no retry.
			w.bus.log.Error("a message could not be run, and will be again", "type", env.Type, "id", env.ID, "error", err)
			if outages++; sleep(w.taking, backoff(outages)) {
				continue
			}
		}
		d.giveBack()
		return
	}
}

// runOnce plays one flow and settles it. Others use the slot while the settle commits,
// unless the worker is to do one thing at a time.
func (d *delivery) runOnce(s *session, a *ack, start startFunc, repeat bool) error {
	w := d.lane.worker
	defer d.stand()
	if repeat {
		followUps, found, err := s.recorded(d.ctx, a)
		if err != nil {
			return err
		}
		if found {
			d.stand()
			return followUps.commit(w.working, a, d.commit)
		}
	}

	f, err := s.play(d.ctx, start)
	if err != nil {
		return err
	}
	defer f.keys.Release()
	if d.ctx.Err() != nil {
		return context.Cause(d.ctx)
	}
	if f.failed && f.outage != nil {
		return f.outage
	}
	if w.cfg.Concurrency > 1 {
		d.stand()
	}
	if err := f.settle(w.working, a, d.commit); err != nil {
		return err
	}
	f.publish()
	return nil
}

var errUnsettled = errors.New("the worker stopped before its store came back")

// commit outlasts an outage. While it waits, the worker takes nothing new.
func (d *delivery) commit(ctx context.Context, p *part) error {
	w := d.lane.worker
	for tries := 1; ; tries++ {
		err := commitOnce(ctx, p)
		if _, unknown := errors.AsType[*StoreError](err); !unknown {
			return err
		}
		if tries == 1 {
			w.post(func() { w.stall(err) })
			defer w.post(w.unstall)
		}
		if !sleep(ctx, backoff(tries)) {
			return errUnsettled
		}
	}
}

// giveBack tries once. If it fails, the lease expires to the same effect.
func (d *delivery) giveBack() {
	p := &part{store: d.lane.store, Settle: transport.Settle{Lease: &d.Lease, GiveBack: true}}
	if err := commitOnce(d.lane.worker.leaving, p); err != nil {
		d.lane.worker.bus.log.Debug("a message could not be given back", "error", err)
	}
}

func (d *delivery) tell(kind EventKind, env *abi.Envelope) {
	d.lane.worker.bus.emit(Event{Kind: kind, Envelope: env, Transport: d.lane.Name, Queued: true})
}

// stand gives up the delivery's slot and its place in its lane, if it has them.
func (d *delivery) stand() {
	if d.seated {
		d.seated = false
		d.lane.worker.post(func() { d.lane.worker.vacate(d) })
	}
}

// sit waits for a slot and a place in the lane.
func (d *delivery) sit() { d.await(func() { d.lane.resume = append(d.lane.resume, d) }) }

// idle lends the slot during wait. The delivery keeps its place in its lane, so the
// slot goes to another transport, not to a message that would wait for the same thing.
func (d *delivery) idle(wait func()) {
	if !d.seated {
		wait()
		return
	}
	w := d.lane.worker
	d.seated = false
	w.post(func() { w.free++ })
	defer d.await(func() { w.returning = append(w.returning, d) })
	wait()
}

// await has the scheduler run ask, and waits for the slot that follows from it.
func (d *delivery) await(ask func()) {
	if d.granted == nil {
		d.granted = make(chan struct{}, 1)
	}
	d.lane.worker.post(ask)
	select {
	case <-d.granted:
	case <-d.lane.worker.leaving.Done():
	}
	d.seated = true
}

// backoff is the wait before try n+1 at a store that is down.
func backoff(n int) time.Duration {
	wait := min(25*time.Millisecond<<min(n, 8), 3*time.Second)
	return wait/2 + rand.N(wait/2)
}
