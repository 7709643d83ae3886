package host

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// A message whose lease keeps expiring may be what kills its workers.
const (
	// suspectAfter expiries, it runs with nothing else in flight.
	suspectAfter = 2
	// abandonAfter expiries, five of them alone, it is parked.
	abandonAfter = suspectAfter + 5
)

func suspect(d *transport.Delivery) bool {
	return d.Expiries >= suspectAfter && d.Expiries < abandonAfter
}

// receive returns a delivery's envelope, and how its flows start.
func (s *session) receive(ctx context.Context, d *transport.Delivery) (*abi.Envelope, startFunc) {
	env, err := s.bus.decode(s.home, d.Data, d.Foreign)
	if err == nil && env.Raw != nil {
		err = errStillRaw
	}
	if err != nil {
		return env, func(f *flow, _ *Failure) error { f.reject(env, err); return nil }
	}
	if d.Foreign != nil && (env.Delay > 0 || env.Unique != nil) {
		// Its producer could not apply these stamps, so it is sent again, properly.
		if !d.Foreign.SentAt.IsZero() {
			env.Delay = max(0, env.Delay-s.bus.now().Sub(env.SentAt))
		}
		return env, func(f *flow, _ *Failure) error {
			if err := f.sendAll(env, []*endpoint{s.home}, nil); err != nil {
				f.reject(env, err)
			}
			return nil
		}
	}

	if !env.ParkedAt.IsZero() {
		revive(env) // a worker was told to consume a failure transport
	}
	s.origin = env.Origin
	j := job{env: env, from: cameThrough(env, cmp.Or(env.Origin, s.home.Name)), queued: true}
	if d.Expiries >= abandonAfter {
		s.queueOnly = true // this process must outlive it, whatever its hook does
		j.doomed = &Failure{Kind: abi.KindAbandoned, Err: fmt.Errorf(
			"its lease expired %d times, the last %d with nothing else in flight; it may be killing its workers",
			d.Expiries, d.Expiries-suspectAfter)}
	}
	return env, func(f *flow, doomed *Failure) error {
		j := j
		j.batches = s.seat != nil && s.contended == nil && !suspect(d)
		if doomed != nil {
			j.doomed = doomed
		}
		f.run(ctx, j)
		return nil
	}
}

// cameThrough returns the transport that handlers match a waiting message on.
func cameThrough(env *abi.Envelope, transport string) string {
	if env.Inline {
		return env.Via
	}
	return transport
}

// reject parks what cannot be a message. No middleware sees it.
func (f *flow) reject(env *abi.Envelope, cause error) {
	failure := &Failure{Kind: abi.KindUndecodable, Err: cause}
	parked := *env
	errs := []abi.Error{failure.record(env.Attempt, f.bus.stampTime())}
	parked.Errors = remember(env.Errors, errs)
	f.note(Event{Kind: Failed, Envelope: env, Transport: f.home.Name, Queued: true, Err: failure, Errors: errs})
	if f.home.failure != nil {
		f.park(&parked, f.home)
	}
}

// revive gives a parked envelope a fresh retry budget. It keeps its chain, its hook
// and its records of success.
func revive(env *abi.Envelope) {
	env.Replays++
	env.Attempt, env.Snoozed, env.ParkedAt = 1, 0, time.Time{}
}
