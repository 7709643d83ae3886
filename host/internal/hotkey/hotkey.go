// Package hotkey makes the runs that contend for a state key take turns, so that a
// hot key costs about one run a message.
//
// It only saves work. The store checks each read when it settles, so a run that
// does not wait its turn is still correct.
package hotkey

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

// maxWait ends a wait that the table cannot see to be a deadlock.
const maxWait = 10 * time.Second

// A Table holds the keys that have an uncommitted write. The zero value is empty.
type Table struct {
	mu   sync.Mutex
	keys map[transport.Key]*turn
}

type turn struct {
	holder  *Run
	wrote   bool
	waiting []*Run
}

// A Run is one run of a message, from its first handler to its settle.
type Run struct {
	Table *Table
	// Impatient runs never wait.
	Impatient bool

	// These are guarded by the table's lock.
	held     []transport.Key
	waitsFor *turn
	woken    chan struct{}
	// took is set, by the run itself, once it may hold a key.
	took bool
}

// Write marks key as having an uncommitted write, unless another run holds it.
func (r *Run) Write(key transport.Key) {
	r.Table.mu.Lock()
	defer r.Table.mu.Unlock()
	if t := r.take(key); t.holder == r {
		t.wrote = true
	}
}

// Read returns when it is the run's turn to read key. A key that is contended is
// held even if nobody has written it yet. The wait happens inside idle.
func (r *Run) Read(ctx context.Context, key transport.Key, contended bool, idle func(wait func())) {
	if !r.enqueue(key, contended) {
		return
	}
	limit := maxWait
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2) // leave the handler time to work
	}
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	idle(func() {
		select {
		case <-r.woken:
		case <-timeout.C:
			r.leave()
		case <-ctx.Done():
			r.leave()
		}
	})
}

func (r *Run) enqueue(key transport.Key, contended bool) (wait bool) {
	r.Table.mu.Lock()
	defer r.Table.mu.Unlock()
	if r.Table.keys[key] == nil && !contended {
		return false
	}
	t := r.take(key)
	if r.Impatient {
		return false
	}
	for holder := t.holder; ; holder = holder.waitsFor.holder {
		if holder == r {
			return false // it has the key, or waiting would close a circle
		}
		if holder.waitsFor == nil {
			break
		}
	}
	r.waitsFor, r.woken, r.took = t, make(chan struct{}), true
	t.waiting = append(t.waiting, r)
	return true
}

// take returns the key's turn, which is r's if there was none.
func (r *Run) take(key transport.Key) *turn {
	t := r.Table.keys[key]
	if t == nil {
		if r.Table.keys == nil {
			r.Table.keys = map[transport.Key]*turn{}
		}
		t = &turn{holder: r}
		r.Table.keys[key], r.held, r.took = t, append(r.held, key), true
	}
	return t
}

func (r *Run) leave() {
	r.Table.mu.Lock()
	defer r.Table.mu.Unlock()
	if t := r.waitsFor; t != nil {
		t.waiting, r.waitsFor = slices.DeleteFunc(t.waiting, func(other *Run) bool { return other == r }), nil
	}
}

// Holding reports whether other runs may be waiting for this one.
func (r *Run) Holding() bool { return r.took }

// Release passes on the run's keys, once its settle has ended.
func (r *Run) Release() {
	if !r.took {
		return
	}
	r.Table.mu.Lock()
	defer r.Table.mu.Unlock()
	for _, key := range r.held {
		t := r.Table.keys[key]
		woken := t.waiting
		if t.wrote && len(woken) > 0 {
			// The next reader is likely to write as well, so it gets the key alone.
			woken, t.waiting = woken[:1], woken[1:]
			t.holder, t.wrote = woken[0], false
			t.holder.held = append(t.holder.held, key)
		} else {
			delete(r.Table.keys, key)
		}
		for _, next := range woken {
			next.waitsFor = nil
			close(next.woken)
		}
	}
	r.held, r.took = nil, false
}
