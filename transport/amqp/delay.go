package amqp

import (
	"context"
	"errors"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A level is a broker queue in which every message waits equally long, so its head
// is always the first to leave. A delayed message goes to the longest level that
// fits in the time it has left, and so on until it is due. The level of no wait
// takes the last remainder.
//
// Workers do the moving. A TTL with dead-lettering could, but a message on its way
// is then in no count, and a move that fails is retried only minutes later.
type level struct {
	name string
	wait time.Duration
	next time.Time // nothing has to leave before this
}

const (
	// recheck is the longest that a level is left alone. Another worker may have been
	// holding its true head, and have died since.
	recheck = 5 * time.Second
	// One move takes at most this much from a level, so fresh messages get their turn.
	moveCount, moveBytes = 64, 4 << 20
)

func newLevels(prefix, queue string) []level {
	var levels []level
	for _, label := range []string{"0s", "250ms", "1s", "5s", "30s", "4m", "30m", "4h"} {
		wait, _ := time.ParseDuration(label)
		levels = append(levels, level{name: prefix + "-delay-" + label + "." + queue, wait: wait})
	}
	return levels
}

// route addresses a message that is due at a given time.
func (q *queue) route(msg amqp.Publishing, due, now time.Time) publication {
	for _, l := range slices.Backward(q.levels) {
		if leave := now.Add(l.wait); due.After(leave) {
			if l.wait == 0 {
				leave = due
			}
			// Rounding up keeps it from being early.
			msg.Headers[dueHeader] = due.Add(time.Millisecond - 1).UnixMilli()
			msg.Headers[leaveHeader] = leave.Add(time.Millisecond - 1).UnixMilli()
			return publication{l.name, msg}
		}
	}
	delete(msg.Headers, dueHeader)
	delete(msg.Headers, leaveHeader)
	return publication{q.due, msg}
}

func (q *queue) noteDelayed(due time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if due.After(q.lastDue) {
		q.lastDue = due
	}
}

func (q *queue) expectsDelayed() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lastDue.After(q.store.now())
}

// promote moves on the messages whose wait is over, and reports whether it left any.
func (q *queue) promote(ctx context.Context) (more bool, err error) {
	for i := range slices.Backward(q.levels) {
		if l := &q.levels[i]; !q.store.now().Before(l.next) {
			full, err := q.promoteLevel(ctx, l)
			if err != nil {
				return false, err
			}
			more = more || full
		}
	}
	return more, nil
}

func (q *queue) promoteLevel(ctx context.Context, l *level) (full bool, err error) {
	leaving, full, err := q.takeLeaving(l)
	if err != nil || len(leaving) == 0 {
		return false, err
	}
	pubs, now := make([]publication, len(leaving)), q.store.now()
	for i, d := range leaving {
		pubs[i] = q.route(copyOf(d), time.UnixMilli(number(d.Headers[dueHeader])), now)
	}
	// Cancelling would leave some of them in both places.
	var stay []uint64
	for i, failure := range q.store.publish(context.WithoutCancel(ctx), pubs) {
		if failure != nil {
			stay, err = append(stay, leaving[i].DeliveryTag), failure
		} else if err := leaving[i].Ack(false); err != nil {
			return false, err
		}
	}
	if err != nil {
		l.next = now.Add(time.Second)
		return false, errors.Join(err, q.requeue(l.name, stay...))
	}
	return full, nil
}

// takeLeaving takes messages from the head of a level, and notes when to look again.
func (q *queue) takeLeaving(l *level) (leaving []amqp.Delivery, full bool, err error) {
	now := q.store.now()
	// Even a get that finds nothing is written to disk, so count first, except on a
	// new channel, when the broker may be recovering.
	left := 1
	if !l.next.IsZero() {
		left, err = q.length(l.name)
	}
	for size := 0; left > 0 && err == nil; {
		if len(leaving) == moveCount || size >= moveBytes {
			return leaving, true, nil
		}
		d, ok, err := q.get(l.name)
		if err != nil {
			return nil, false, err
		} else if !ok {
			break
		}
		q.noteDelayed(time.UnixMilli(number(d.Headers[dueHeader])))
		if wait := time.UnixMilli(number(d.Headers[leaveHeader])).Sub(q.store.now()); wait > 0 {
			l.next = q.store.now().Add(min(wait, recheck))
			return leaving, false, q.requeue(l.name, d.DeliveryTag)
		}
		leaving, size, left = append(leaving, d), size+len(d.Body), int(d.MessageCount)
	}
	l.next = now.Add(min(l.wait, recheck))
	return leaving, false, err
}
