package host

import (
	"cmp"
	"slices"
	"time"
)

// A batch gathers the messages of one batch handler. Its first member makes the
// call for all of them, on its own goroutine and in its own slot.
type batch struct {
	members []*member
	due     time.Time
	timer   *time.Timer
}

type member struct {
	delivery *delivery
	call     *Call
	// leads holds the whole batch, for its first member.
	leads    []*member
	answered bool
}

// batch waits, with no slot, until call has been part of a batch. It reports whether
// the handler answered for it; if not, the message must run alone.
func (d *delivery) batch(call *Call) (answered bool) {
	w, m := d.lane.worker, &member{delivery: d, call: call}
	d.stand()
	d.await(func() { w.join(m) })
	if m.leads == nil {
		return m.answered
	}

	calls := make([]*Call, len(m.leads))
	for i, other := range m.leads {
		calls[i] = other.call
	}
	// No member's context will do: its lease and its transaction are not the others'.
	err := guard(func() error { return call.handler.HandleBatch(w.working, calls) })
	if err != nil && len(calls) == 1 {
		call.err, err = err, nil // it has run alone
	}
	for _, other := range m.leads {
		other.answered = err == nil
	}
	w.post(func() {
		for _, other := range m.leads[1:] {
			other.delivery.lane.resume = append(other.delivery.lane.resume, other.delivery)
		}
	})
	return m.answered
}

func (s *scheduler) join(m *member) {
	h := m.call.handler
	i := slices.IndexFunc(s.batches, func(b *batch) bool { return b.members[0].call.handler == h })
	if i < 0 {
		wait := cmp.Or(h.Batch.Wait, defaultBatchWait)
		b := &batch{due: s.bus.now().Add(wait)}
		b.timer = s.after(wait, func() { s.expire(b) })
		i, s.batches = len(s.batches), append(s.batches, b)
	}
	b := s.batches[i]
	b.members = append(b.members, m)
	m.delivery.lane.batched++
	s.progress()
	if len(b.members) == h.Batch.Size {
		s.flush(b)
	}
}

// expire flushes b if its wait is over by the bus's clock, which a test may hold still.
func (s *scheduler) expire(b *batch) {
	if !slices.Contains(s.batches, b) {
		return
	}
	if left := b.due.Sub(s.bus.now()); left > 0 {
		b.timer.Reset(left)
		return
	}
	s.flush(b)
}

func (s *scheduler) flush(b *batch) {
	b.timer.Stop()
	s.batches = slices.DeleteFunc(s.batches, func(other *batch) bool { return other == b })
	for _, m := range b.members {
		m.delivery.lane.batched--
	}
	first := b.members[0]
	first.leads = b.members
	first.delivery.lane.resume = append(first.delivery.lane.resume, first.delivery)
}

func (s *scheduler) flushAll() {
	for len(s.batches) > 0 {
		s.flush(s.batches[0])
	}
}
