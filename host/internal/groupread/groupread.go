// Package groupread shares a store's reads of state between callers, as groupcommit shares its
// commits. A batch is whatever gathered during the last read, so a lone Get waits for nothing.
// A caller never joins a read that has begun, and so sees every commit that came before its call.
package groupread

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

const (
	maxKeys = 1024
	// timeout ends a read from a store that has stopped answering.
	timeout = 30 * time.Second
	// maxLinger is how long a batch waits to grow. See [Reader.GetUnhurried].
	maxLinger = 8 * time.Millisecond
)

// A Reader reads single keys. It runs a goroutine only while callers wait.
type Reader struct {
	store transport.StateStore
	// many is nil if the store reads only one key at a time.
	many   transport.StateBatcher
	behind func() bool

	mu      sync.Mutex
	waiting []*batch
	reading bool
}

type batch struct {
	keys    []transport.Key
	entries []transport.Entry
	err     error
	done    chan struct{}
	// hurry gets a value once the batch is full, or has a caller that must not be kept waiting.
	hurry chan struct{}
}

// New returns the reader of a store. behind reports whether that is behind with its commits.
func New(store transport.StateStore, behind func() bool) *Reader {
	many, _ := store.(transport.StateBatcher)
	return &Reader{store: store, many: many, behind: behind}
}

// Get is the store's GetState, with a time limit.
func (r *Reader) Get(ctx context.Context, key transport.Key) (transport.Entry, error) {
	return only(r.get(ctx, []transport.Key{key}, true))
}

// GetUnhurried is Get for a caller that holds no slot or lock, and goes on to commit. While the
// store is behind, that commit would have to wait anyway. So the read lingers for others to join
// it, as a few large reads leave the store more time than many small ones.
func (r *Reader) GetUnhurried(ctx context.Context, key transport.Key) (transport.Entry, error) {
	return only(r.get(ctx, []transport.Key{key}, false))
}

// GetAll is Get for a few keys.
func (r *Reader) GetAll(ctx context.Context, keys ...transport.Key) ([]transport.Entry, error) {
	return r.get(ctx, keys, true)
}

func only(entries []transport.Entry, err error) (transport.Entry, error) {
	if err != nil {
		return transport.Entry{}, err
	}
	return entries[0], nil
}

func (r *Reader) get(ctx context.Context, keys []transport.Key, urgent bool) ([]transport.Entry, error) {
	if r.many == nil {
		return r.getEach(ctx, keys)
	}
	b, first := r.add(keys, urgent)
	select {
	case <-b.done:
		if b.err != nil {
			return nil, b.err
		}
		return b.entries[first : first+len(keys)], nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *Reader) getEach(ctx context.Context, keys []transport.Key) (entries []transport.Entry, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	entries = make([]transport.Entry, len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		entries[i], err = r.store.GetState(ctx, keys[i])
	}
	return entries, err
}

// add returns the batch that the keys have joined, and the position of the first.
func (r *Reader) add(keys []transport.Key, urgent bool) (*batch, int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.waiting); n == 0 || len(r.waiting[n-1].keys) >= maxKeys {
		r.waiting = append(r.waiting, &batch{done: make(chan struct{}), hurry: make(chan struct{}, 1)})
	}
	b := r.waiting[len(r.waiting)-1]
	b.keys = append(b.keys, keys...)
	if (urgent || len(b.keys) >= maxKeys) && len(b.hurry) == 0 {
		b.hurry <- struct{}{}
	}
	if !r.reading {
		r.reading = true
		go r.run()
	}
	return b, len(b.keys) - len(keys)
}

func (r *Reader) run() {
	for b := r.next(); b != nil; b = r.next() {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		b.entries, b.err = r.many.GetStates(ctx, b.keys)
		cancel()
		close(b.done)
	}
}

// next takes the first batch, once it has had its time to grow. It returns nil if there is none.
func (r *Reader) next() *batch {
	runtime.Gosched() // lets the goroutines that are ready to run add their keys first
	b := r.first()
	if b == nil {
		return nil
	}
	if r.behind() {
		select {
		case <-b.hurry:
		case <-time.After(maxLinger):
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting[0], r.waiting = nil, r.waiting[1:]
	return b
}

// first returns the batch that has waited longest. If there is none, the reading has ended.
func (r *Reader) first() *batch {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reading = len(r.waiting) > 0; !r.reading {
		return nil
	}
	return r.waiting[0]
}
