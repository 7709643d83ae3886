package worker

import (
	"context"
	"errors"
	"time"

	"github.com/wasmbus/wasmbus/host/internal/crew"
	"github.com/wasmbus/wasmbus/host/internal/settle"
	"github.com/wasmbus/wasmbus/host/internal/topology"
	"github.com/wasmbus/wasmbus/transport"
)

// A message whose lease keeps expiring may be what kills its workers.
const (
	// suspectAfter expiries, it runs with nothing else in flight.
	suspectAfter = 2
	// abandonAfter expiries, five of them alone, it should not run at all.
	abandonAfter = suspectAfter + 5
)

// ErrStopped means that the worker stopped while a settle was waiting for its store.
var ErrStopped = errors.New("the worker stopped before its store came back")

// A Delivery is a message that a worker holds. Its methods are for its [Task].
type Delivery struct {
	transport.Delivery
	lane *lane

	ctx    context.Context
	cancel context.CancelCauseFunc

	// These belong to the task's goroutine. granted gets a value when a slot that the
	// task asked for is its own.
	hasSlot bool
	granted chan struct{}
	// waits counts the pauses for a store, which grow.
	waits      int
	deepSettle bool

	// These belong to the scheduler's goroutine.
	renewed, started time.Time
	goneEarly        bool
	stall            stall
	output           int
}

// run runs the task's handlers, on one of the crew's goroutines. A new goroutine then
// waits for the settle: thousands may be doing that, and it takes little stack.
func (d *Delivery) run() {
	task := d.lane.scheduler.processor.NewTask(d)
	defer func() { go d.finish(task) }()
	task.Run()
}

// ExpectDeepSettle says that the task's Finish will need more stack than a new goroutine has.
func (d *Delivery) ExpectDeepSettle() { d.deepSettle = true }

func (d *Delivery) finish(task Task) {
	if d.deepSettle {
		crew.GrowStack()
	}
	s := d.lane.scheduler
	defer s.post(func() { s.forget(d) })
	defer d.cancel(nil)
	defer d.ReleaseSlot()
	task.Finish()
}

// Queue returns the transport that the message was claimed from.
func (d *Delivery) Queue() *topology.Transport { return d.lane.Transport }

// Context is for the handlers. It ends when the lease is lost, with that as its cause,
// or when the grace period is over.
func (d *Delivery) Context() context.Context { return d.ctx }

// SettleContext ends only when the grace period is over. An ack ends the lease, so a
// settle must not depend on it.
func (d *Delivery) SettleContext() context.Context { return d.lane.scheduler.working }

// Suspect reports whether the message runs alone, as its lease has expired too often.
func (d *Delivery) Suspect() bool { return d.Expiries >= suspectAfter && d.Expiries < abandonAfter }

// Abandoned reports whether the message has had all its chances, and how many of them it
// had with nothing else in flight.
func (d *Delivery) Abandoned() (runsAlone int, abandoned bool) {
	return d.Expiries - suspectAfter, d.Expiries >= abandonAfter
}

// GiveBack makes the message due again. It tries once: if that fails, the lease expires
// to the same effect.
func (d *Delivery) GiveBack() {
	s := d.lane.scheduler
	if err := settle.GiveBack(d.lane.Transport, &d.Lease).Commit(s.waiting); err != nil {
		s.cfg.Log.Debug("a message could not be given back", "error", err)
	}
}

// HasSlot reports whether the delivery holds one of the worker's slots.
func (d *Delivery) HasSlot() bool { return d.hasSlot }

// ReleaseSlot gives up the delivery's slot and its place in its lane, if it has them.
func (d *Delivery) ReleaseSlot() {
	if d.hasSlot {
		d.hasSlot = false
		d.lane.scheduler.post(func() { d.lane.scheduler.freeSlot(d) })
	}
}

// AcquireSlot waits for a slot and a place in the lane.
func (d *Delivery) AcquireSlot() { d.awaitSlot(d.resume) }

// LendSlot frees the slot during wait. The delivery keeps its place in its lane, so the
// slot goes to another transport, not to a message that would wait for the same thing.
func (d *Delivery) LendSlot(wait func()) {
	if !d.hasSlot {
		wait()
		return
	}
	s := d.lane.scheduler
	d.hasSlot = false
	s.post(func() { s.freeSlots++ })
	defer d.awaitSlot(func() { s.lenders = append(s.lenders, d) })
	wait()
}

// resume puts d in line for a slot. It runs on the scheduler's goroutine.
func (d *Delivery) resume() { d.lane.resuming = append(d.lane.resuming, d) }

// awaitSlot has the scheduler run ask, and waits for the slot that follows from it.
func (d *Delivery) awaitSlot(ask func()) {
	if d.granted == nil {
		d.granted = make(chan struct{}, 1)
	}
	d.lane.scheduler.post(ask)
	select {
	case <-d.granted:
	case <-d.lane.scheduler.waiting.Done():
	}
	d.hasSlot = true
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
