package amqp

import (
	"cmp"
	"context"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

// catchUp is how long an empty claim goes on moving delayed messages in search of
// a due one.
const catchUp = 2 * time.Second

func (s *store) Claim(ctx context.Context, claim transport.Claim) (claimed transport.Claimed, err error) {
	q, err := s.queue(claim.Queue)
	for start, more := time.Now(), true; more && err == nil && len(claimed.Deliveries) == 0; {
		if time.Since(start) > catchUp {
			return transport.Claimed{Next: time.Millisecond}, nil
		}
		err = q.use(ctx, func() error {
			var promoteErr, takeErr error
			more, promoteErr = q.promote(ctx)
			if claimed.Deliveries, takeErr = q.take(ctx, claim); len(claimed.Deliveries) > 0 {
				return nil
			}
			return cmp.Or(promoteErr, takeErr)
		})
	}
	return claimed, s.describe(err)
}

// take uses basic.get. A consumer would be faster, but it cannot tell that a queue
// is empty, and what it prefetches goes back with a delivery counted.
func (q *queue) take(ctx context.Context, claim transport.Claim) ([]transport.Delivery, error) {
	var taken []*lease
	for size := 0; len(taken) < claim.Max && (claim.MaxBytes <= 0 || size < claim.MaxBytes) && ctx.Err() == nil; {
		d, ok, err := q.get(q.due)
		if err != nil {
			return nil, err // the channel has closed, which gives back the others
		}
		if ok {
			taken, size = append(taken, &lease{ch: q.ch, msg: d}), size+len(d.Body)
		}
		if d.MessageCount == 0 {
			break
		}
	}
	deliveries := make([]transport.Delivery, len(taken))
	for i, l := range taken {
		deliveries[i] = delivery(l.msg)
		deliveries[i].Lease.Queue = q.name
		deliveries[i].Lease.Token = q.hold(l, claim.Lease)
	}
	return deliveries, ctx.Err()
}
