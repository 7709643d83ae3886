package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/settle"
	"github.com/wasmbus/wasmbus/host/internal/topology"
)

// A receivedKind says what a worker must do with a stored message.
type receivedKind int

const (
	toHandle  receivedKind = iota // run its handlers
	toReject                      // park it, as it cannot be handled
	toResend                      // send it again, as its producer could not apply its stamps
	toForward                     // pass it on from the outbox
	toFire                        // give it to the engine whose timer it is
)

// received is a stored message, decoded.
type received struct {
	kind receivedKind
	// env has only a type, for the log, if the message is from a queue of the bus's own.
	env *abi.Envelope
	// rejection says why it is toReject.
	rejection error
	// forced, if set, fails a message that is toHandle.
	forced *Failure
}

var (
	// errStillRaw is why a parked envelope of undecodable bytes fails when a worker takes it.
	errStillRaw = errors.New("it holds bytes that did not decode; retry it by hand once they can")
	errNoEngine = errors.New("it is part of a flow or has a key, and this worker runs no engine for that")
	// Several workers claim from a queue at once, so by now its order is lost.
	errKeyOutOfOrder = errors.New("it has a key, and another producer put it straight in the queue, where its order cannot be kept; " +
		"send it through wasmbus, or on PostgreSQL run `wasmbus migrate` and use the dispatch function; a retry by hand puts it at the end of its key's line")
)

// receive decodes the delivered message, and decides what to do with it.
func (d *delivery) receive() {
	s, queue := &d.session, d.held.Queue()
	if queue.Own {
		d.message = received{kind: toFire, env: &abi.Envelope{Type: queue.Name}}
		if queue == s.bus.top.Outbox {
			d.message.kind = toForward
		}
		return
	}

	s.policy = s.bus.policies[queue.Name]
	env, err := d.decode()
	switch {
	case err != nil:
	case env.Raw != nil:
		err = errStillRaw
	case needsEngine(env) && !s.bus.engineTakes(env):
		err = errNoEngine
	case env.Key != "" && d.held.Foreign != nil:
		err = errKeyOutOfOrder
	}
	if err != nil {
		d.message = received{kind: toReject, env: env, rejection: err}
		return
	}

	unapplied := d.held.Foreign != nil && (env.Delay > 0 || env.Unique != nil)
	if unapplied || s.bus.awaitedEngine(env) >= 0 && env.ParkedAt.IsZero() {
		d.message = received{kind: toResend, env: env}
		return
	}
	if !env.ParkedAt.IsZero() {
		revive(env) // this worker was told to consume a failure transport
	}
	s.origin, d.ack.Envelope = env.Origin, env
	d.message = received{kind: toHandle, env: env, forced: d.reasonNotToRun(env)}
}

// decode also reads another producer's message afresh that was parked as undecodable and
// has been retried by hand, as the config may now give it what it lacked. A move can store one in
// that form too.
func (d *delivery) decode() (*abi.Envelope, error) {
	bus, queue := d.session.bus, d.held.Queue()
	env, err := bus.decode(queue, d.held.Data, d.held.Foreign)
	foreign := keptForeign(env)
	if err != nil || foreign == nil || !env.ParkedAt.IsZero() {
		return env, err
	}
	adopted, err := bus.adopt(queue, env.Raw, foreign)
	if err != nil {
		return env, err
	}
	d.held.Foreign = foreign
	return adopted, nil
}

// reasonNotToRun returns the failure of a message that must not reach its handlers.
func (d *delivery) reasonNotToRun(env *abi.Envelope) *Failure {
	if runsAlone, abandoned := d.held.Abandoned(); abandoned {
		d.session.queueOnly = true // this process must outlive the message, whatever its hook does
		return &Failure{Kind: abi.KindAbandoned, Err: fmt.Errorf(
			"its lease expired %d times, the last %d with nothing else in flight; it may be killing its workers",
			d.held.Expiries, runsAlone)}
	}
	started := env.Attempt > 1 || env.Snoozed > 0 || d.held.Expiries > 0
	if env.Expires > 0 && !started && d.session.bus.now().Sub(env.SentAt) > env.Expires {
		return &Failure{Kind: abi.KindExpired, Err: fmt.Errorf("it did not start within %v of being sent", env.Expires)}
	}
	return nil
}

// startMessage gives a run its first work, by what the message is.
func (d *delivery) startMessage(ctx context.Context, r *run, forced *Failure) error {
	env, queue := d.message.env, d.held.Queue()
	switch d.message.kind {
	case toReject:
		r.reject(env, d.message.rejection)
	case toResend:
		d.resend(ctx, r)
	case toForward:
		return d.forward(r)
	case toFire:
		r.tasks = append(r.tasks, timerTask(d.held.Data))
	case toHandle:
		j := job{env: env, kind: queuedJob, from: cameThrough(env, cmp.Or(env.Origin, queue.Name)), forced: cmp.Or(forced, d.message.forced)}
		if r.conflicts == 0 && !d.held.Suspect() {
			j.batchWith = d.held
		}
		r.handle(ctx, j)
	}
	return nil
}

// forward sends on the messages that are packed in one from the outbox.
func (d *delivery) forward(r *run) error {
	sends, err := settle.Unpack(r.bus.top, d.held.Queue(), d.held.Data)
	if err == nil {
		r.plan.Handlers.Sends = sends
		return nil
	}
	err = fmt.Errorf("a message in the outbox is damaged: %w", err)
	if !d.markRejected(err) {
		return err
	}
	r.reject(d.message.env, err)
	return nil
}

// resend sends the delivered message again, with those stamps that its store has not applied.
func (d *delivery) resend(ctx context.Context, r *run) {
	env := *d.message.env
	if d.held.Foreign == nil {
		env.Delay, env.Unique = 0, nil
	}
	r.resend(ctx, &env, d.held.Queue())
}

// withDelayLeft returns env with its delay shortened by the time since it was sent.
func (b *Bus) withDelayLeft(env *abi.Envelope) *abi.Envelope {
	left := *env
	left.Delay = min(env.Delay, max(0, env.Delay-b.now().Sub(env.SentAt)))
	return &left
}

// resend sends a message properly that was put straight into a queue, by another producer or
// in a caller's transaction. Neither can write the bus's state.
func (r *run) resend(ctx context.Context, env *abi.Envelope, to *topology.Transport) {
	left := r.bus.withDelayLeft(env)
	if first := r.bus.awaitedEngine(env); first >= 0 {
		r.tasks = append(r.tasks, &sendTask{values: ctx, env: env, to: route{to}, waited: env.Delay - left.Delay, firstEngine: first})
	} else if err := r.sendPlain(left, route{to}, nil); err != nil {
		r.reject(env, err)
	}
}

// cameThrough returns the transport that handlers match a waiting message on.
func cameThrough(env *abi.Envelope, transport string) string {
	if env.Inline {
		return env.Via
	}
	return transport
}

// markRejected makes the delivered message one to park as it came. It reports false if there
// is no failure transport to park it in.
func (d *delivery) markRejected(cause error) bool {
	s, env, queue := &d.session, d.message.env, d.held.Queue()
	if queue.Own && queue.Failure != nil {
		// These bytes are no envelope. Kept as Raw, they go back unchanged on a retry by hand.
		env = &abi.Envelope{Type: queue.Name, Raw: append([]byte{}, d.held.Data...)}
		s.bus.stampFirst(env)
		s.policy = &policy{name: queue.Name, parkIn: queue.Failure}
	}
	if s.policy.parkIn == nil {
		return false
	}
	d.forgetRefusal()
	d.message = received{kind: toReject, env: env, rejection: cause}
	return true
}

// reject parks what cannot be a message. No middleware sees it.
func (r *run) reject(env *abi.Envelope, cause error) {
	rejected, event := r.rejected(env, cause)
	r.note(event)
	if r.policy.parkIn != nil {
		r.park(rejected, r.policy)
	}
	if env.Turn != nil && r.bus.keepsKeys {
		r.tasks = append(r.tasks, rejectedTurn{&Ending{Event: event, Parked: r.policy.parkIn != nil}})
	}
}

// rejected returns env with the record of its rejection, and the event of that.
func (r *run) rejected(env *abi.Envelope, cause error) (*abi.Envelope, Event) {
	failure := &Failure{Kind: abi.KindUndecodable, Err: cause}
	errs := []abi.Error{failure.record(env.Attempt, r.bus.stampTime())}
	rejected := *env
	rejected.Errors = appendErrors(env.Errors, errs)
	return &rejected, Event{Kind: Failed, Envelope: env, Transport: r.policy.name, Queued: true, Err: failure, Errors: errs}
}

// revive gives a parked envelope a fresh retry budget, and no time by which it must start.
// It keeps its chain, its hook and its records of success.
func revive(env *abi.Envelope) {
	env.Replays++
	env.Recording = nil
	env.Attempt, env.Snoozed, env.Expires, env.ParkedAt = 1, 0, 0, time.Time{}
}
