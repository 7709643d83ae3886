package host

import (
	"context"
	"errors"

	"github.com/wasmbus/wasmbus/host/internal/settle"
	"github.com/wasmbus/wasmbus/host/internal/worker"
	"github.com/wasmbus/wasmbus/transport"
)

// A delivery is the source of a message that a worker holds, and the worker's task for it.
// Nobody waits for its outcome, so it waits out an outage, and its failures are logged.
type delivery struct {
	held    *worker.Delivery
	cfg     *WorkerConfig
	session session
	// message is what the stored bytes turned out to be.
	message received
	ack     settle.Ack
	// committed is set once some of the message's outcome is stored, by this delivery or
	// by another.
	committed bool
	// refusal is set from the time that a store refuses the outcome.
	refusal *refusal
}

// maxSkippedWaits is how often a test's worker runs a message again at once after an outage, so
// that no other message gets in between. An outage that lasts is then waited out as usual.
const maxSkippedWaits = 10

func newDelivery(p *processor, held *worker.Delivery) *delivery {
	d := &delivery{held: held, cfg: &p.cfg, ack: settle.Ack{From: held.Queue(), Lease: &held.Lease}}
	d.session = session{bus: p.bus, source: d, policy: noPolicy, drains: held.Queue().Store, expiries: held.Expiries, skipRetryDelays: p.cfg.SkipRetryDelays}
	return d
}

// Run implements worker.Task. It is the first half of [session.drive].
func (d *delivery) Run() {
	d.receive()
	d.tell(Received)
	d.session.begin(d.held.Context())
	d.releaseSlotForSettle()
	if len(d.session.current.tasks) > 0 {
		d.held.ExpectDeepSettle()
	}
}

// Finish implements worker.Task. It is the second half of [session.drive].
func (d *delivery) Finish() {
	if d.session.current == nil {
		return // an observer ended the goroutine, so the lease is left to expire
	}
	_, _ = d.session.finish(d.held.Context(), d.held.SettleContext()) // runAgain has dealt with any error
}

// releaseSlotForSettle lets others use the slot while the settle commits, unless the
// worker is to do one thing at a time.
func (d *delivery) releaseSlotForSettle() {
	if d.cfg.Concurrency > 1 {
		d.held.ReleaseSlotHolding(d.session.current.outputSize)
	}
}

func (d *delivery) start(ctx context.Context, r *run, forced *Failure) error {
	if d.message.kind == toHandle && (d.held.Expiries > 0 || r.conflicts > 0 || d.refusal != nil) {
		// Another delivery may have committed its state. If so, only its sends remain.
		sends, found, err := d.ack.Recorded(ctx, r.bus.top)
		if found || err != nil {
			r.plan.Handlers.Sends, d.committed = sends, found
			return publicError(err)
		}
	}
	if d.refusal != nil {
		return d.startAfterRefusal(ctx, r, forced)
	}
	return d.startMessage(ctx, r, forced)
}

func (d *delivery) abandon(r *run) error {
	if ctx := d.held.Context(); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if r.failed {
		return r.outage
	}
	return nil
}

func (d *delivery) idle(wait func()) { d.held.LendSlot(wait) }

func (d *delivery) attended() bool { return false }

func (d *delivery) mayLinger() bool { return !d.held.HasSlot() }

func (d *delivery) waitForStore(err error) bool { return d.held.WaitForStore(d.held.Context(), err) }

// commit ends in [delivery.Commit], which is called once for each store.
func (d *delivery) commit(ctx context.Context, r *run) error {
	d.releaseSlotForSettle()
	d.ack.Result, d.ack.MustRecord = r.result, r.anySucceeded && r.anyUnfinished || r.sentKey
	r.plan.Ack = &d.ack
	return r.plan.Commit(ctx, r.bus.top, d)
}

func (d *delivery) runAgain(ctx context.Context, r *run, err error) bool {
	d.held.ReleaseSlot()
	log := r.bus.log.With("type", d.message.env.Type, "id", d.message.env.ID)
	again := false
	switch conflict := settle.Conflict(err); {
	case errors.Is(err, transport.ErrLeaseLost) || errors.Is(context.Cause(ctx), transport.ErrLeaseLost):
		log.Warn("a lease was lost, so its outcome is dropped")
		d.tell(LeaseLost)
		return false
	case errors.Is(err, worker.ErrStopped) || errors.Is(err, errUnfinished):
		// Some of the settle may be stored. The lease is left to expire, as only that makes
		// the next worker look for an outcome record.
		return false
	case conflict != nil:
		d.tell(Conflict)
		d.forgetRefusal() // a refused run that was kept has read an old value
		again = r.afterConflict(ctx, conflict)
	case ctx.Err() != nil:
	case settle.Refused(err) && r.aborted == nil && d.message.kind == toHandle:
		again = d.afterRefusal(r, err)
	case r.engineFailed && d.markRejected(err):
		// Trying again would only repeat the handlers. The engine still waits for the message,
		// so a retry by hand goes on from here.
		again = true
	default:
		// A store was down, which is no fault of the message and costs it no retry.
		log.Debug("a message could not be run, and will be again", "error", err)
		skipWait := d.cfg.SkipRetryDelays && d.session.runs <= maxSkippedWaits
		again = skipWait || d.held.WaitOutOutage(err)
	}
	switch {
	case again:
		d.held.AcquireSlot()
	case d.session.mayHaveRecord:
		// The lease is left to expire, which makes the next worker look for the record first.
	default:
		d.held.GiveBack()
	}
	return again
}

// tell emits an event about the delivery, unless it is from one of the bus's own queues.
func (d *delivery) tell(kind EventKind) {
	if queue := d.held.Queue(); !queue.Own {
		d.session.bus.emit(Event{Kind: kind, Envelope: d.message.env, Transport: queue.Name, Queued: true})
	}
}
