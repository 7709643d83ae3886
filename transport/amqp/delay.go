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
	// moveBytes is about the most that one move takes from a level.
	moveBytes = 4 << 20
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
			return publication{q, l.name, msg}
		}
	}
	delete(msg.Headers, dueHeader)
	delete(msg.Headers, leaveHeader)
	return publication{q, q.due, msg}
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
			left, err := q.promoteLevel(ctx, l)
			if err != nil {
				return false, err
			}
			more = more || left
		}
	}
	return more, nil
}

func (q *queue) promoteLevel(ctx context.Context, l *level) (more bool, err error) {
	leaving, more, err := q.takeLeaving(l)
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
	return more, nil
}

// takeLeaving takes messages from the head of a level, and notes when to look again.
// It takes those behind a head that is leaving too: routing one early does no harm.
func (q *queue) takeLeaving(l *level) (leaving []amqp.Delivery, more bool, err error) {
	idleUntil := q.store.now().Add(min(l.wait, recheck))
	// Even a get that finds nothing is written to disk, so count first, except on a
	// new channel, when the broker may be recovering.
	if !l.next.IsZero() {
		if n, err := q.length(l.name); err != nil || n == 0 {
			l.next = idleUntil
			return nil, false, err
		}
	}
	head, ok, err := q.get(l.name)
	if err != nil || !ok {
		l.next = idleUntil
		return nil, false, err
	}
	q.noteDelayed(time.UnixMilli(number(head.Headers[dueHeader])))
	now := q.store.now()
	if wait := time.UnixMilli(number(head.Headers[leaveHeader])).Sub(now); wait > 0 {
		l.next = now.Add(min(wait, recheck))
		return nil, false, q.requeue(l.name, head.DeliveryTag)
	}
	rest, err := q.burst(l.name, int(head.MessageCount), moveBytes)
	return append([]amqp.Delivery{head}, rest...), int(head.MessageCount) > len(rest), err
}
