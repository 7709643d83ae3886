// Package groupcommit shares a store's commits between callers. A batch is whatever
// gathered during the last commit, so there is no timer, and a lone settle waits
// for nothing.
package groupcommit

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

const (
	maxSettles = 1024
	maxBytes   = 16 << 20
	// A queue is behind while it has this many settles to commit.
	behindAt = 256
	// These bound the deadline of a commit, on a store that has no time-outs of its own.
	minTimeout = 30 * time.Second
	maxTimeout = 16 * time.Minute
)

// A Queue commits settles in the order given. It runs a goroutine only while it has some.
type Queue struct {
	store transport.Store
	// timeout is the next commit's deadline, or 0 for none. It and timedOutAt belong to the
	// goroutine that commits.
	timeout    time.Duration
	timedOutAt time.Time

	// hasAcks is set if a worker has added a settle since the last batch was taken.
	hasAcks atomic.Bool
	// uncommitted counts the settles that wait, and those of the commit under way.
	uncommitted atomic.Int64

	mu      sync.Mutex
	waiting []*batch
	running bool
	// lastSize is the size of the last batch, and so a guess at that of the next.
	lastSize int
	// takers is replaced on each change, so it can be read after the lock is released.
	takers []*Taker
}

type batch struct {
	settles []transport.Settle
	bytes   int
	results []transport.Result
	done    chan struct{}
}

// New returns the queue of a store.
func New(store transport.Store) *Queue {
	if store.Features().Timeouts {
		return &Queue{store: store}
	}
	return &Queue{store: store, timeout: minTimeout}
}

// Commit returns the result of s. If ctx ends first, s may still commit.
func (q *Queue) Commit(ctx context.Context, s transport.Settle) transport.Result {
	if err := ctx.Err(); err != nil {
		return transport.Result{Err: err}
	}
	b, i := q.add(s)
	select {
	case <-b.done:
		return b.results[i]
	case <-ctx.Done():
		return transport.Result{Err: ctx.Err()}
	}
}

// Start queues s, and returns what waits for its result. A caller with many settles
// starts them all first, so that they keep their order and share commits.
func (q *Queue) Start(s transport.Settle) (wait func() transport.Result) {
	b, i := q.add(s)
	return func() transport.Result {
		<-b.done
		return b.results[i]
	}
}

// Behind reports whether a new settle would wait for many others.
func (q *Queue) Behind() bool { return q.uncommitted.Load() >= behindAt }

func (q *Queue) add(s transport.Settle) (*batch, int) {
	size := 0
	for i := range s.Send {
		size += len(s.Send[i].Data)
	}
	for i := range s.Writes {
		size += len(s.Writes[i].Data)
	}

	if s.Lease != nil {
		q.hasAcks.Store(true)
	}
	q.uncommitted.Add(1)

	q.mu.Lock()
	defer q.mu.Unlock()
	if n := len(q.waiting); n == 0 || len(q.waiting[n-1].settles) == maxSettles || q.waiting[n-1].bytes+size > maxBytes {
		q.waiting = append(q.waiting, &batch{settles: make([]transport.Settle, 0, q.lastSize), done: make(chan struct{})})
	}
	b := q.waiting[len(q.waiting)-1]
	b.settles, b.bytes = append(b.settles, s), b.bytes+size
	if !q.running {
		q.running = true
		go q.run()
	}
	return b, len(b.settles) - 1
}

func (q *Queue) run() {
	for b := q.next(); b != nil; b = q.next() {
		b.results = q.commit(b.settles)
		if got := len(b.results); got != len(b.settles) {
			b.results = make([]transport.Result, len(b.settles))
			for i := range b.results {
				b.results[i].Err = fmt.Errorf("the store gave %d results for %d settles", got, len(b.settles))
			}
		}
		q.uncommitted.Add(-int64(len(b.settles)))
		close(b.done)
	}
}

// commit cannot tell a store that is slow from one that has stopped answering. So each
// commit that runs out of time doubles the deadline for a while, and a large settle gets
// through on a later try.
func (q *Queue) commit(settles []transport.Settle) []transport.Result {
	if q.timeout == 0 {
		return q.commitAndClaim(context.Background(), settles)
	}
	if time.Since(q.timedOutAt) > q.timeout {
		q.timeout = minTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), q.timeout)
	defer cancel()
	results := q.commitAndClaim(ctx, settles)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		q.timeout, q.timedOutAt = min(2*q.timeout, maxTimeout), time.Now()
	}
	return results
}

func (q *Queue) next() *batch {
	// Handlers that are ready to run get to add their settles first. Senders gain nothing by
	// that, as those that were just answered are best left to work during the commit.
	if q.hasAcks.Swap(false) {
		runtime.Gosched()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.running = len(q.waiting) > 0; !q.running {
		return nil
	}
	b := q.waiting[0]
	q.waiting[0], q.waiting, q.lastSize = nil, q.waiting[1:], len(b.settles)
	return b
}
