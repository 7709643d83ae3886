package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/host/internal/groupcommit"
	"github.com/wasmbus/wasmbus/transport"
)

// Defaults of a [Transport].
const (
	DefaultLease     = 30 * time.Second
	DefaultMaxSnooze = 24 * time.Hour
)

// A Transport is a named queue.
type Transport struct {
	Name string
	// Store keeps the queue. Transports that share one settle atomically with each
	// other. A nil Store makes a sync transport, which handles at send time.
	Store transport.Store
	// Lease is how long a dead worker keeps a message from the others.
	Lease time.Duration
	// Retry is nil for no retries.
	Retry RetryPolicy
	// FailureTransport is where a message that fails for good is parked. Empty
	// drops it, unless this is itself a failure transport, which keeps it.
	FailureTransport string
	// Concurrency, if above 0, caps its messages in flight in one worker.
	Concurrency int
	// Rate holds across workers where the store can keep it, and else for each.
	Rate transport.Rate
	// MaxSnooze bounds how long handlers may put off one message in all.
	MaxSnooze time.Duration
	// Type is the type of another producer's message that gives none.
	Type string
}

// A RetryPolicy decides whether a failed message runs again, and when.
type RetryPolicy interface {
	// Wait returns the time before retry n, counted from 0, or false when there is
	// no such retry. random is in [0, 1).
	Wait(n int, random float64) (time.Duration, bool)
}

// An endpoint is a Transport with its references resolved.
type endpoint struct {
	Transport
	store   *store // nil on a sync transport
	failure *endpoint
	// parks is set on a failure transport.
	parks bool
}

func (e *endpoint) sync() bool { return e.store == nil }

// A store is a transport.Store whose commits are shared between callers.
type store struct {
	transport.Store
	features transport.Features
	commits  *groupcommit.Queue
}

// connect resolves the transports and the state store.
func (b *Bus) connect(transports []Transport, state transport.Store) error {
	stores := map[transport.Store]*store{}
	shared := func(s transport.Store) *store {
		if s != nil && stores[s] == nil {
			stores[s] = &store{Store: s, features: s.Features(), commits: groupcommit.New(s)}
		}
		return stores[s]
	}

	b.endpoints = map[string]*endpoint{}
	for _, t := range transports {
		if err := b.checkTransport(t); err != nil {
			return fmt.Errorf("transport %q: %w", t.Name, err)
		}
		t.Lease, t.MaxSnooze = cmp.Or(t.Lease, DefaultLease), cmp.Or(t.MaxSnooze, DefaultMaxSnooze)
		b.endpoints[t.Name] = &endpoint{Transport: t, store: shared(t.Store)}
		b.transports = append(b.transports, t)
	}
	for _, t := range transports {
		if err := b.linkFailure(b.endpoints[t.Name]); err != nil {
			return fmt.Errorf("transport %q: failure %w", t.Name, err)
		}
	}

	if state != nil {
		keys, ok := state.(transport.StateStore)
		if !ok || !state.Features().State {
			return errors.New("the store given for state cannot keep it; give state a DSN on SQLite, PostgreSQL or Redis")
		}
		b.state = &stateStore{store: shared(state), keys: keys}
	}
	b.manyStores = len(stores) > 1
	return nil
}

func (b *Bus) checkTransport(t Transport) error {
	switch {
	case b.endpoints[t.Name] != nil:
		return errors.New("it is defined twice")
	case t.Lease < 0 || t.MaxSnooze < 0 || t.Concurrency < 0:
		return errors.New("its lease, snooze limit and concurrency cannot be negative")
	case t.Rate != transport.Rate{} && (t.Rate.Count <= 0 || t.Rate.Per <= 0):
		return errors.New("a rate needs a count and a period above zero")
	case t.Store == nil && (t.Rate.Count > 0 || t.Concurrency > 0):
		return errors.New("a sync transport has no queue to wait in, so it cannot have a rate or a concurrency")
	}
	return checkName(t.Name)
}

func (b *Bus) linkFailure(e *endpoint) error {
	if e.FailureTransport == "" {
		return nil
	}
	failure, err := b.endpoint(e.FailureTransport)
	if err != nil {
		return err
	}
	if failure.sync() {
		return fmt.Errorf("transport %q is sync, so it cannot keep a message", failure.Name)
	}
	if failure.sizeLimit(b.maxSize) < b.maxSize {
		return fmt.Errorf("transport %q has no room for the largest message; give it a DSN on SQLite, PostgreSQL or Redis", failure.Name)
	}
	e.failure, failure.parks = failure, true
	if failure.FailureTransport == "" {
		failure.failure = failure
	}
	return nil
}

func (b *Bus) endpoint(name string) (*endpoint, error) {
	if e := b.endpoints[name]; e != nil {
		return e, nil
	}
	return nil, undefined("transport", name, slices.Sorted(maps.Keys(b.endpoints)))
}

// queue is endpoint for callers that need a store.
func (b *Bus) queue(name string) (*endpoint, error) {
	e, err := b.endpoint(name)
	if err != nil {
		return nil, &InvalidError{Reason: err.Error()}
	}
	if e.sync() {
		return nil, &InvalidError{Reason: fmt.Sprintf("transport %q is sync, so it has no queue", name)}
	}
	return e, nil
}

// Transports returns the transports in the order configured, with defaults filled in.
func (b *Bus) Transports() []Transport { return slices.Clone(b.transports) }

// FailureTransports returns the names of the transports that messages are parked in.
func (b *Bus) FailureTransports() []string {
	var names []string
	for _, t := range b.transports {
		if b.endpoints[t.Name].parks {
			names = append(names, t.Name)
		}
	}
	return names
}
