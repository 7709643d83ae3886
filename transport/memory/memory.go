// Package memory is a store that lives in one process and ends with it. It has every
// feature, and its DSN is memory://.
//
// It reads the time only from Options.Now and starts no timer or goroutine, so under
// a test's own clock it is deterministic.
package memory

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/ledger"
	"github.com/wasmbus/wasmbus/transport/internal/watch"
)

func init() {
	transport.Register("memory", func(_ context.Context, _ string, opts transport.Options) (transport.Store, error) {
		return New(opts), nil
	})
}

// newTree returns a tree with no lock of its own, as the store's lock covers it.
func newTree[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// A Store is a [transport.Store], a [transport.Lister] and a [transport.StateStore].
type Store struct {
	now      func() time.Time
	watchers watch.Set

	mu sync.Mutex
	// seq is the source of keys, tokens and versions.
	seq     uint64
	queues  map[string]*queue
	state   *btree.BTreeG[entry]
	uniques map[ledger.UniqueKey]string
	timers  *btree.BTreeG[*timer]
}

// New returns an empty store. No two stores share anything.
func New(opts transport.Options) *Store {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Store{
		now:     opts.Now,
		queues:  map[string]*queue{},
		state:   newTree(entry.less),
		uniques: map[ledger.UniqueKey]string{},
		timers:  newTree((*timer).less),
	}
}

// Features implements [transport.Store].
func (s *Store) Features() transport.Features {
	return transport.Features{Atomic: true, List: true, Find: true, State: true, Guess: true, Unique: true, Rate: true}
}

// Watch implements [transport.Store].
func (s *Store) Watch(queue string, wake func()) (stop func()) { return s.watchers.Add(queue, wake) }

// Ping never fails.
func (s *Store) Ping(context.Context) error { return nil }

// Close does nothing, so a test can still look at what a closed bus left.
func (s *Store) Close() error { return nil }

// Commit implements [transport.Store].
func (s *Store) Commit(_ context.Context, settles []transport.Settle) []transport.Result {
	now := s.lock()
	results, changes := ledger.Apply(settles, s.facts(ledger.Scan(settles)))
	for _, l := range changes.Remove {
		s.queue(l.Queue).remove(s.held(l))
	}
	for _, l := range changes.GiveBack {
		s.queue(l.Queue).giveBack(s.held(l))
	}
	for _, m := range changes.Send {
		s.queue(m.Queue).add(&message{
			seq: s.next(), id: m.ID, typ: m.Type, data: bytes.Clone(m.Data), due: now.Add(max(m.Delay, 0)),
		}, now)
	}
	s.writeState(&changes, now)
	s.mu.Unlock()

	for _, queue := range changes.Queues() {
		s.watchers.Wake(queue)
	}
	return results
}

func (s *Store) facts(needs ledger.Needs) ledger.Facts {
	facts := ledger.Facts{
		Held:    make(map[transport.Lease]bool, len(needs.Leases)),
		State:   make([]ledger.Cell, len(needs.Keys)),
		Uniques: make(map[ledger.UniqueKey]string, len(needs.Uniques)),
	}
	for _, l := range needs.Leases {
		facts.Held[l] = s.held(l) != nil
	}
	for i, use := range needs.Keys {
		e, _ := s.state.Get(probe(use.Key))
		e.Key = use.Key
		facts.State[i] = ledger.CellOf(e.Entry)
	}
	for _, key := range needs.Uniques {
		if id, ok := s.uniques[key]; ok {
			facts.Uniques[key] = id
		}
	}
	return facts
}

// lock locks the store, drops the keys that have expired, and returns the time.
func (s *Store) lock() time.Time {
	s.mu.Lock()
	now := s.now()
	for t, ok := s.timers.Min(); ok && !t.at.After(now); t, ok = s.timers.Min() {
		s.timers.PopMin()
		t.drop()
	}
	return now
}

func (s *Store) next() uint64 {
	s.seq++
	return s.seq
}

func (s *Store) queue(name string) *queue {
	q := s.queues[name]
	if q == nil {
		q = newQueue(name)
		s.queues[name] = q
	}
	return q
}
