package host

import (
	"cmp"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// reparkDelay keeps a worker that consumes a failure transport from spinning on a
// message that fails again.
const reparkDelay = time.Hour

// A send is a message that waits for its flow's settle.
type send struct {
	to  *endpoint
	msg transport.Message
	// env and receipt are set on a first send, as opposed to a retry or a parking.
	env     *abi.Envelope
	receipt *abi.Receipt
	// duplicate is set when its unique key turned out to be taken.
	duplicate bool
}

// newSend encodes env for a queue. It fails if the queue's store cannot take it.
func newSend(to *endpoint, env *abi.Envelope, delay time.Duration) (send, error) {
	data, err := env.AppendCBOR(make([]byte, 0, len(env.Body)+256))
	if err != nil {
		return send{}, invalidField("", err)
	}
	s := send{to: to, msg: transport.Message{Queue: to.Name, Data: data, Delay: delay, ID: env.ID, Type: env.Type}}
	if limit := to.store.features.MaxSize; limit > 0 && len(data) > limit {
		return send{}, tooLarge(len(data), limit)
	}
	return s, nil
}

// sendAll sends env to each queue among to, or to none.
func (f *flow) sendAll(env *abi.Envelope, to []*endpoint, receipt *abi.Receipt) error {
	first := len(f.sends)
	for _, e := range to {
		if e.sync() {
			continue
		}
		s, err := newSend(e, env, env.Delay)
		if err != nil {
			f.sends = f.sends[:first]
			return err
		}
		if s.env, s.receipt = env, receipt; env.Unique != nil {
			s.msg.Unique, s.msg.UniqueFor = env.Unique.Key, env.Unique.For
		}
		f.sends = append(f.sends, s)
	}
	for _, s := range f.sends[first:] {
		f.note(Event{Kind: Sent, Envelope: env, Transport: s.to.Name, Delay: env.Delay})
	}
	return nil
}

// requeue puts env in the delivery's transport, to run after delay.
func (f *flow) requeue(env *abi.Envelope, delay time.Duration) error {
	waiting := *env
	waiting.Origin = cmp.Or(env.Origin, f.origin)
	s, err := newSend(f.home, &waiting, delay)
	if err == nil {
		f.sends = append(f.sends, s)
	}
	return err
}

// park puts env in the failure transport of the transport that it failed on.
func (f *flow) park(env *abi.Envelope, failedOn *endpoint) {
	parked := *env
	if failedOn == f.home {
		parked.Origin = cmp.Or(parked.Origin, f.origin)
	}
	parked.Origin, parked.ParkedAt = cmp.Or(parked.Origin, failedOn.Name), f.bus.stampTime()
	var delay time.Duration
	if failedOn.failure == f.home {
		delay = reparkDelay
	}
	s, err := newSend(failedOn.failure, &parked, delay)
	if err != nil {
		// With nothing to store in its place, the message must not be acked.
		f.overflow = invalidField("", err)
		return
	}
	f.sends = append(f.sends, s)
	f.note(Event{Kind: Parked, Envelope: &parked, Transport: s.to.Name})
}

// confirm records the result of the commit that held sends, in their order.
func confirm(sends []*send, result transport.Result) {
	for i, s := range sends {
		first, duplicate := result.Duplicates[i]
		s.duplicate = duplicate
		switch {
		case s.receipt == nil:
		case !duplicate:
			s.receipt.ID, s.receipt.Duplicate = s.msg.ID, false
			s.receipt.Transports = append(s.receipt.Transports, s.to.Name)
		case len(s.receipt.Transports) == 0:
			s.receipt.ID, s.receipt.Duplicate = first, true
		}
	}
}

type sentTo struct {
	env       *abi.Envelope
	transport string
}

// duplicates returns the sends that a unique key skipped.
func (f *flow) duplicates() (skipped map[sentTo]bool) {
	for _, s := range f.sends {
		if s.duplicate {
			if skipped == nil {
				skipped = map[sentTo]bool{}
			}
			skipped[sentTo{s.env, s.to.Name}] = true
		}
	}
	return skipped
}
