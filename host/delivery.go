package host

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

// A delivery is a message that a worker holds. Once started it always has one goroutine
// to itself, which runs the methods in this file.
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

	session            session
	start              startFunc
	ack                ack
	conflicts, outages int

	// These belong to the scheduler's goroutine.
	renewed, started time.Time
}

// begin runs the delivery's handlers, on one of the crew's goroutines. A new one then
// waits for the settle: thousands may be doing that, and it takes little stack.
func (d *delivery) begin() {
	settle := refuse(errUnsettled) // stands if a handler ends its goroutine
	defer func() { go d.finish(settle) }()

	d.session = session{bus: d.lane.worker.bus, home: d.lane.endpoint, seat: d}
	d.ack = ack{from: d.lane.endpoint, lease: &d.Lease}
	d.ack.env, d.start = d.session.receive(d.ctx, &d.Delivery)
	d.tell(Received)
	settle = d.play()
}

// finish settles the delivery, and plays it again for as long as that is called for.
func (d *delivery) finish(settle func() error) {
	w := d.lane.worker
	defer w.post(func() { w.release(d) })
	defer d.cancel(nil)
	defer d.stand()
	for err := settle(); err != nil && d.again(err); err = settle() {
		d.sit()
		settle = d.play()
	}
}

// again deals with a flow that did not settle, and reports whether to play another.
func (d *delivery) again(err error) bool {
	d.stand()
	w, env := d.lane.worker, d.ack.env
	switch conflict := conflictOf(err); {
	case errors.Is(err, transport.ErrLeaseLost) || errors.Is(context.Cause(d.ctx), transport.ErrLeaseLost):
		w.bus.log.Warn("a lease was lost, so its outcome is dropped", "type", env.Type, "id", env.ID)
		d.tell(LeaseLost)
		return false
	case errors.Is(err, errUnsettled):
		return false // some of it may be stored, which only an expired lease makes the next holder check
	case conflict != nil:
		d.tell(Conflict)
		if d.conflicts++; d.conflicts < maxConflicts && d.session.contend(d.ctx, conflict, d.conflicts) {
			return true
		}
	case d.ctx.Err() == nil:
		// A store was down, which is no fault of the message and costs it no retry.
		w.bus.log.Error("a message could not be run, and will be again", "type", env.Type, "id", env.ID, "error", err)
		if d.outages++; sleep(w.taking, backoff(d.outages)) {
			return true
		}
	}
	d.giveBack()
	return false
}

// play runs one flow, and returns what settles it. Others use the slot while the settle
// commits, unless the worker is to do one thing at a time.
func (d *delivery) play() (settle func() error) {
	w := d.lane.worker
	if d.Expiries > 0 || d.conflicts > 0 {
		followUps, found, err := d.session.recorded(d.ctx, &d.ack)
		if err != nil {
			return refuse(err)
		}
		if found {
			d.stand()
			return func() error { return followUps.commit(w.working, &d.ack, d.commit) }
		}
	}

	f, err := d.session.play(d.ctx, d.start)
	if err != nil {
		return refuse(err)
	}
	if w.cfg.Concurrency > 1 {
		d.stand()
	}
	interrupted := context.Cause(d.ctx)
	return func() error {
		defer f.keys.Release()
		if interrupted != nil {
			return interrupted
		}
		if f.failed && f.outage != nil {
			return f.outage
		}
		if err := f.settle(w.working, &d.ack, d.commit); err != nil {
			return err
		}
		f.publish()
		return nil
	}
}

// refuse stands for the settle of a flow that has none.
func refuse(err error) (settle func() error) { return func() error { return err } }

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

func (d *delivery) tell(kind EventKind) {
	d.lane.worker.bus.emit(Event{Kind: kind, Envelope: d.ack.env, Transport: d.lane.Name, Queued: true})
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
