package amqp

import (
	"cmp"
	"context"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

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

func (q *queue) take(ctx context.Context, claim transport.Claim) ([]transport.Delivery, error) {
	var taken []amqp.Delivery
	room := claim.MaxBytes
	if room <= 0 {
		room = math.MaxInt
	}
	for left := 1; left > 0 && len(taken) < claim.Max && room > 0 && ctx.Err() == nil; {
		// After an error the channel has closed, which puts back all that was taken.
		head, ok, err := q.get(q.due)
		if err != nil {
			return nil, err
		} else if !ok {
			break
		}
		taken, room, left = append(taken, head), room-len(head.Body), int(head.MessageCount)
		// Leaving most to the other workers makes it all but certain that the burst
		// is filled. One that is not can miss a delivery on its way, which then counts.
		rest, err := q.burst(q.due, min(claim.Max-len(taken), left/4), room)
		if err != nil {
			return nil, err
		}
		for _, d := range rest {
			taken, room = append(taken, d), room-len(d.Body)
		}
	}
	deliveries := make([]transport.Delivery, len(taken))
	for i, d := range taken {
		deliveries[i] = delivery(d)
		deliveries[i].Lease.Queue = q.name
		deliveries[i].Lease.Token = q.hold(&lease{ch: q.ch, msg: d}, claim.Lease)
	}
	return deliveries, ctx.Err()
}
