// Package transport is the contract between a bus and the stores that keep its
// queues. A store carries bytes, and knows nothing of chains, hooks or retries.
//
// Each subpackage is one store, and registers its DSN schemes when imported.
// transporttest checks an implementation.
package transport

import (
	"context"
	"errors"
	"time"
)

// A Store keeps any number of named queues, each created on first use. Its methods
// are safe for concurrent use, and reconnect on their own after an outage.
//
// A store whose [Features] say so also implements [Lister], [Finder] or [StateStore].
type Store interface {
	Features() Features

	// Claim leases due messages: those due longest first, and those due at the
	// same time in the order sent. It does not wait for any.
	Claim(ctx context.Context, c Claim) (Claimed, error)

	// Renew makes each lease last d from now, and returns an error for each:
	// nil, ErrLeaseLost, or any other if the store cannot tell.
	Renew(ctx context.Context, leases []Lease, d time.Duration) []error

	// Commit applies the settles in order, each checked against those before it,
	// and returns a result for each. One that is refused does not affect the
	// others. A result without an error is durable.
	Commit(ctx context.Context, settles []Settle) []Result

	// Count says what a queue holds.
	Count(ctx context.Context, queue string) (Counts, error)

	// Watch calls wake soon after any process sends to the queue or gives a message
	// back, until stop is called. It is a hint: it may be spurious, and callers
	// poll as well. wake must not block or call the store.
	Watch(queue string, wake func()) (stop func())

	// Ping returns an error if the store cannot be reached now.
	Ping(ctx context.Context) error

	Close() error
}

// A CommitClaimer is a [Store] that can claim within a commit. A worker then has the next step of
// a chain as soon as the step before it has settled.
type CommitClaimer interface {
	// CommitAndClaim is Commit, and then in the same transaction each claim, which has no Rate. It
	// returns the deliveries of each claim, or nil if it made none of them, as it may choose to.
	// It need not wake the watchers of a queue in which it leaves nothing that it sent.
	CommitAndClaim(ctx context.Context, settles []Settle, claims []Claim) ([]Result, [][]Delivery)
}

// Features declares what a store can do beyond queueing.
type Features struct {
	// Atomic means that a settle is all or nothing, and refused if its lease was
	// lost. Without it, sends are confirmed before the ack, and a stale lease may
	// go unnoticed.
	Atomic bool
	List   bool // it is a Lister
	Find   bool // it is a Finder, and honours Query.MaxBytes
	State  bool // it is a StateStore, and honours Settle.Reads and Settle.Writes
	Guess  bool // it honours Read.Guess
	Unique bool // it honours Message.Unique
	Rate   bool // it honours Claim.Rate, across all its clients
	// Timeouts means that each call fails by itself once the server stops making
	// progress. Callers then set no deadline, which would cut off a call that is
	// large and slow but getting on.
	Timeouts bool
	// MaxSize is the most bytes of Message.Data that it takes, or 0 for no limit
	// that matters.
	MaxSize int
}

// ErrLeaseLost means that the message was settled, or claimed again after the lease
// expired. A lease that has expired with nobody claiming the message may still work.
var ErrLeaseLost = errors.New("the lease was lost")

// A Claim asks for messages from one queue.
type Claim struct {
	Queue string
	Max   int
	// MaxBytes, if above 0, ends the claim with the message that passes it.
	MaxBytes int
	Lease    time.Duration
	// Rate, if not zero, limits how fast the queue's messages are claimed.
	Rate Rate
}

// Claimed is the answer to a [Claim].
type Claimed struct {
	Deliveries []Delivery
	// Throttled means that due messages were left because of the rate.
	Throttled bool
	// Next, on a claim that got nothing, is how long until one could get more: a
	// delay ends, a lease expires or the rate allows it. It is 0 when unknown.
	Next time.Duration
}

// A Delivery is a leased message.
type Delivery struct {
	Lease Lease
	Data  []byte
	// Expiries counts the earlier leases that ended with no settle and no give-back.
	Expiries int
	// Foreign is set when the message was not written through Commit.
	Foreign *Foreign
}

// A Lease is the right to settle one message. Only its store reads Key and Token.
type Lease struct {
	Queue string
	// Key names the stored message, and is never used for another.
	Key string
	// Token differs for each claim of that message.
	Token uint64
}

// Foreign describes JSON that another producer put in a queue.
type Foreign struct {
	// ID is the same on each delivery, or empty if the store has nothing that is.
	ID string
	// Type is what the producer gave in a header or field, if anything.
	Type    string
	Headers map[string]string
	// Correlation is the producer's own name for the exchange that this is part of, if any.
	Correlation string
	// SentAt is zero when unknown.
	SentAt time.Time
	// Whole means that the data is a whole message, and not only its body.
	Whole bool
}

// Counts is what a queue holds. A message whose lease has expired is ready.
type Counts struct {
	Ready, Delayed, Leased int
	// Oldest is how long the first ready message has been due. It is 0 when there
	// is none, or the store cannot tell.
	Oldest time.Duration
}

// Total is the number of messages in the queue.
func (c Counts) Total() int { return c.Ready + c.Delayed + c.Leased }
