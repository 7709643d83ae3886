package memory

import (
	"context"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

// Claim implements [transport.Store].
func (s *Store) Claim(_ context.Context, c transport.Claim) (transport.Claimed, error) {
	now := s.lock()
	defer s.mu.Unlock()
	q := s.queue(c.Queue).advance(now)

	limited := c.Rate.Count > 0
	allowed, from := c.Max, now
	if limited {
		allowed, from = c.Rate.Allow(q.rateNext, now)
	}

	var got transport.Claimed
	for size := 0; len(got.Deliveries) < c.Max && (c.MaxBytes <= 0 || size <= c.MaxBytes); {
		m, ok := q.ready.Min()
		if !ok {
			break
		}
		if len(got.Deliveries) == allowed {
			got.Throttled = true
			break
		}
		got.Deliveries = append(got.Deliveries, q.lease(m, s.next(), now, c.Lease))
		size += len(m.data)
	}

	switch n := len(got.Deliveries); {
	case n > 0 && limited:
		q.rateNext = from.Add(time.Duration(n) * c.Rate.Interval())
	case n == 0 && got.Throttled:
		got.Next = from.Sub(now)
	case n == 0:
		got.Next = q.nextReady(now)
	}
	return got, nil
}

// Renew implements [transport.Store].
func (s *Store) Renew(_ context.Context, leases []transport.Lease, d time.Duration) []error {
	now := s.lock()
	defer s.mu.Unlock()
	errs := make([]error, len(leases))
	for i, l := range leases {
		m := s.held(l)
		if m == nil {
			errs[i] = transport.ErrLeaseLost
			continue
		}
		m.leave()
		m.until = now.Add(d)
		m.enter(s.queue(l.Queue).leased)
	}
	return errs
}

// held returns the lease's message, or nil if the lease was lost.
func (s *Store) held(l transport.Lease) *message {
	if m := s.queue(l.Queue).find(l.Key); m != nil && m.token != 0 && m.token == l.Token {
		return m
	}
	return nil
}
