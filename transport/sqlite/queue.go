package sqlite

import (
	"fmt"
	"strconv"
)

// numberBits is how much of a key is the message's number in its queue.
const (
	numberBits = 46
	maxNumber  = 1<<numberBits - 1
	maxQueues  = 1<<(63-numberBits) - 1
)

// A queue is a row of wasmbus_queues. One that has never had a message has id 0.
type queue struct {
	name                                           string
	id, sent, size, givenBack, lastToken, rateNext int64
}

// Every key of the queue is from first to last.
func (q *queue) first() int64 { return q.id << numberBits }
func (q *queue) last() int64  { return q.first() + maxNumber }

// parseKey returns 0, which is no message's, for a key that is not of this queue.
func (q *queue) parseKey(text string) int64 {
	key, err := strconv.ParseInt(text, 10, 64)
	if err != nil || key>>numberBits != q.id {
		return 0
	}
	return key
}

func formatKey(key int64) string { return strconv.FormatInt(key, 10) }

func (s session) queue(name string) (*queue, error) {
	q := &queue{name: name}
	_, err := s.row(`SELECT id, sent, size, given_back, last_token, rate_next FROM wasmbus_queues WHERE name = ?`,
		args{name}, &q.id, &q.sent, &q.size, &q.givenBack, &q.lastToken, &q.rateNext)
	return q, err
}

// newKey numbers the queue's next message, and creates the queue for its first.
func (s session) newKey(q *queue) (int64, error) {
	if q.id == 0 {
		if _, err := s.row(`INSERT INTO wasmbus_queues (name) VALUES (?) RETURNING id`, args{q.name}, &q.id); err != nil {
			return 0, err
		}
	}
	if q.id > maxQueues || q.sent == maxNumber {
		return 0, fmt.Errorf("queue %q passes a file's limit of %d queues or %d messages to each; use another file",
			q.name, maxQueues, int64(maxNumber))
	}
	q.sent++
	q.size++
	return q.first() + q.sent, nil
}

func (s session) save(q *queue) error {
	return s.exec(`UPDATE wasmbus_queues SET sent = ?, size = ?, given_back = ?, last_token = ?, rate_next = ? WHERE id = ?`,
		q.sent, q.size, q.givenBack, q.lastToken, q.rateNext, q.id)
}

// A queueSet loads each queue of a transaction once.
type queueSet map[string]*queue

func (set queueSet) get(s session, name string) (q *queue, err error) {
	if q = set[name]; q == nil {
		q, err = s.queue(name)
		set[name] = q
	}
	return q, err
}
