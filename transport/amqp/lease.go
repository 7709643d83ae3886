package amqp

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wasmbus/wasmbus/transport"
)

// A lease is an unacked message. The broker takes it back only when its channel
// closes, so the store itself ends one that is not renewed.
type lease struct {
	ch  *amqp.Channel
	msg amqp.Delivery

	// Guarded by the queue's mu:
	ends     time.Time
	settling bool // a commit has it, and it must not expire meanwhile
}

func (l *lease) overdue(now time.Time) bool { return !l.settling && now.After(l.ends) }

func (q *queue) hold(l *lease, d time.Duration) (token uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	token, l.ends = rand.Uint64(), time.Now().Add(d)
	q.leases[token] = l
	return token
}

// withLease calls f with the queue's mu held, if the lease still holds.
func (s *store) withLease(held transport.Lease, f func(*queue, *lease) error) error {
	q, err := s.queue(held.Queue)
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	// After a freeze, the client may not yet have noticed that the broker dropped it.
	l := q.leases[held.Token]
	if l == nil || l.ch.IsClosed() || l.overdue(time.Now()) {
		return transport.ErrLeaseLost
	}
	return f(q, l)
}

func (s *store) Renew(_ context.Context, held []transport.Lease, d time.Duration) []error {
	errs := make([]error, len(held))
	for i := range held {
		errs[i] = s.describe(s.withLease(held[i], func(_ *queue, l *lease) error {
			l.ends = time.Now().Add(d)
			return nil
		}))
	}
	return errs
}

func (q *queue) hasOverdue() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	for _, l := range q.leases {
		if l.overdue(now) {
			return true
		}
	}
	return false
}

// expire forgets the leases that went with a channel, and requeues the overdue ones.
func (q *queue) expire() error {
	var tags []uint64
	now := time.Now()
	q.mu.Lock()
	for token, l := range q.leases {
		if l.ch != q.ch {
			delete(q.leases, token)
		} else if l.overdue(now) {
			delete(q.leases, token)
			tags = append(tags, l.msg.DeliveryTag)
		}
	}
	q.mu.Unlock()
	if len(tags) == 0 {
		return nil
	}
	slices.Sort(tags)
	return q.requeue(q.due, tags...)
}
