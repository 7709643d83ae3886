package nats

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// rescue queues again a message that the consumer has passed and holds no lease on, and
// so would never deliver. A server keeps a consumer's state apart from its stream, and
// after a crash the two can disagree.
func (q *queue) rescue(ctx context.Context, c *conn) (rescued bool, err error) {
	consumer, err := c.js.Consumer(ctx, q.stream, consumerName)
	if err != nil {
		return false, err
	}
	stream, err := c.js.Stream(ctx, q.stream)
	if err != nil {
		return false, err
	}
	first, err := stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(q.due))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	if info := consumer.CachedInfo(); err != nil || info.NumAckPending > 0 || first.Sequence > info.Delivered.Stream {
		return false, err
	}

	msg := &nats.Msg{Header: first.Header, Data: first.Data}
	d := deliveryOf(msg, &nats.MsgMetadata{Sequence: nats.SequencePair{Stream: first.Sequence}, Timestamp: first.Time, NumDelivered: 1})
	d.Expiries++ // it may have been handled, which its next holder must check
	again := q.copyOf(&lease{msg: msg, delivery: d})
	// With this id, workers that find it together make one copy.
	again.Header.Set(jetstream.MsgIDHeader, "wasmbus-rescue-"+first.Time.String())
	if err := c.request(ctx, []*nats.Msg{again})[0]; err != nil {
		return false, err
	}
	return stream.DeleteMsg(ctx, first.Sequence) == nil, nil // or else another worker has
}
