// Package topology is a bus's map: its transports, the stores that keep them, the routes
// and the size limit. A Topology is checked when it is built and never changes, so any
// goroutine may read it.
package topology

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/groupcommit"
	"github.com/wasmbus/wasmbus/host/internal/groupread"
	"github.com/wasmbus/wasmbus/internal/text/suggest"
	"github.com/wasmbus/wasmbus/transport"
)

const (
	// OutboxName is the queue through which transitions send to other stores.
	OutboxName = "wasmbus.outbox"
	// entrancePrefix, with a transport's name, names its entrance. The SQL function that
	// dispatches uses the same name.
	entrancePrefix = "wasmbus.entrance."
	// OwnLease is the lease on a message in one of the bus's own queues.
	OwnLease = 15 * time.Second
)

// Config is what a [Topology] is built from.
type Config struct {
	Transports []Spec
	Routes     map[string][]string
	// State is nil if no store keeps state.
	State   transport.Store
	MaxSize int
	// OwnQueues names queues that the bus keeps for itself in the state store.
	OwnQueues []string
	// Entrances gives an entrance to each transport whose store can take part in a transaction.
	Entrances bool
}

// A Spec describes a transport. The fields mean what they do in host.Transport.
type Spec struct {
	Name             string
	Store            transport.Store
	Lease            time.Duration
	FailureTransport string
	Concurrency      int
	Weight           int
	Rate             transport.Rate
	Type             string
}

// A Transport is a Spec with its references resolved.
type Transport struct {
	Spec
	// Store is nil on a sync transport.
	Store *Store
	// Failure is where its messages are parked, or nil if they are dropped.
	Failure *Transport
	// IsFailure is set on a transport that messages are parked in.
	IsFailure bool
	// Own is set on a queue of the bus's own. Users cannot name those.
	Own bool
	// Entrance is the queue through which messages with keys reach it from a caller's own
	// transaction, if it has one. EntranceOf leads back from that queue.
	Entrance, EntranceOf *Transport
}

// Sync reports whether the transport has no queue, and handles at send time.
func (t *Transport) Sync() bool { return t.Store == nil }

// A Store is a transport.Store whose commits are shared between callers.
type Store struct {
	transport.Store
	Can     transport.Features
	Commits *groupcommit.Queue
}

// A Topology is everything that decides where a message goes.
type Topology struct {
	// Transports is in the order configured, and Own has the bus's own queues.
	Transports, Own []*Transport
	// State is the store that keeps state, and Keys reads from it. Both are nil if there is none.
	State *Store
	Keys  transport.StateStore
	// Reader is for the bus's own keys, which many deliveries read at once.
	Reader *groupread.Reader
	// Outbox is nil unless state and some transport are in different stores.
	Outbox *Transport
	// MaxSize bounds a message with its chain and its hook.
	MaxSize int

	byName map[string]*Transport
	stores map[transport.Store]*Store
	routes routes
}

// New checks cfg and resolves its names.
func New(cfg Config) (*Topology, error) {
	top := &Topology{MaxSize: cfg.MaxSize, byName: map[string]*Transport{}, stores: map[transport.Store]*Store{}}
	for _, spec := range cfg.Transports {
		if err := top.add(spec); err != nil {
			return nil, fmt.Errorf("transport %q: %w", spec.Name, err)
		}
	}
	for _, t := range top.Transports {
		if err := top.linkFailure(t); err != nil {
			return nil, fmt.Errorf("transport %q: failure %w", t.Name, err)
		}
	}
	if cfg.Entrances && cfg.State != nil {
		top.addEntrances()
	}
	if cfg.State != nil {
		if err := top.addState(cfg.State, cfg.OwnQueues); err != nil {
			return nil, err
		}
	}
	return top, top.setRoutes(cfg.Routes)
}

// ManyStores reports whether a settle may span stores, and so not be atomic. A store of state
// that is not atomic itself counts as several.
func (top *Topology) ManyStores() bool {
	return len(top.stores) > 1 || top.State != nil && !top.State.Can.Atomic
}

// Transport returns a transport by name. Its error lists the known ones.
func (top *Topology) Transport(name string) (*Transport, error) {
	if t := top.byName[name]; t != nil {
		return t, nil
	}
	return nil, suggest.Undefined("transport", name, slices.Sorted(maps.Keys(top.byName)))
}

// Origin is Transport for where a message was parked from, which may be a queue of the bus's own.
func (top *Topology) Origin(name string) (*Transport, error) {
	if i := slices.IndexFunc(top.Own, func(t *Transport) bool { return t.Name == name }); i >= 0 {
		return top.Own[i], nil
	}
	return top.Transport(name)
}

// Queue is Transport for callers that need a store.
func (top *Topology) Queue(name string) (*Transport, error) {
	t, err := top.Transport(name)
	if err == nil && t.Sync() {
		return nil, fmt.Errorf("transport %q is sync, so it has no queue", name)
	}
	return t, err
}

func (top *Topology) add(spec Spec) error {
	switch {
	case top.byName[spec.Name] != nil:
		return errors.New("it is defined twice")
	case spec.Rate != transport.Rate{} && (spec.Rate.Count <= 0 || spec.Rate.Per <= 0):
		return errors.New("a rate needs a count and a period above zero")
	case spec.Store == nil && (spec.Rate.Count > 0 || spec.Concurrency > 0):
		return errors.New("a sync transport has no queue to wait in, so it cannot have a rate or a concurrency")
	}
	if err := abi.CheckName(spec.Name); err != nil {
		return err
	}
	t := &Transport{Spec: spec}
	if spec.Store != nil {
		var err error
		if t.Store, err = top.share(spec.Store); err != nil {
			return err
		}
	}
	top.byName[t.Name] = t
	top.Transports = append(top.Transports, t)
	return nil
}

// share returns the one Store that stands for s, however many transports use it.
func (top *Topology) share(s transport.Store) (*Store, error) {
	if !reflect.ValueOf(s).Comparable() {
		return nil, fmt.Errorf("a store of type %T cannot be compared with others to see if they are the same; pass a pointer to it", s)
	}
	if top.stores[s] == nil {
		top.stores[s] = &Store{Store: s, Can: s.Features(), Commits: groupcommit.New(s)}
	}
	return top.stores[s], nil
}

func (top *Topology) linkFailure(t *Transport) error {
	if t.FailureTransport == "" {
		return nil
	}
	failure, err := top.Transport(t.FailureTransport)
	if err != nil {
		return err
	}
	if failure.Sync() {
		return fmt.Errorf("transport %q is sync, so it cannot keep a message", failure.Name)
	}
	if failure.SizeLimit(top.MaxSize) < top.MaxSize {
		return fmt.Errorf("transport %q has no room for the largest message; give it a DSN on %s", failure.Name, suggest.Databases)
	}
	t.Failure = failure
	failure.IsFailure = true
	if failure.FailureTransport == "" {
		failure.Failure = failure // what fails there is parked again, never dropped
	}
	return nil
}

func (top *Topology) addState(state transport.Store, ownQueues []string) error {
	keys, ok := state.(transport.StateStore)
	if !ok || !state.Features().State {
		return fmt.Errorf("the store given for state cannot keep it; give state a DSN on %s", suggest.Databases)
	}
	store, err := top.share(state)
	if err != nil {
		return fmt.Errorf("state: %w", err)
	}
	top.State, top.Keys, top.Reader = store, keys, groupread.New(keys, store.Commits.Behind)

	for _, name := range ownQueues {
		top.addOwn(name)
	}
	if top.ManyStores() {
		top.Outbox = top.addOwn(OutboxName)
	}
	for _, own := range top.Own {
		if top.byName[own.Name] != nil {
			return fmt.Errorf("transport %q: the bus keeps a queue of its own by that name", own.Name)
		}
	}
	return nil
}

// addOwn adds a queue to the state store. It parks in the first failure transport, if there is one.
func (top *Topology) addOwn(name string) *Transport {
	t := &Transport{Spec: Spec{Name: name, Lease: OwnLease}, Store: top.State, Own: true}
	if i := slices.IndexFunc(top.Transports, func(t *Transport) bool { return t.IsFailure }); i >= 0 {
		t.Failure = top.Transports[i]
	}
	top.Own = append(top.Own, t)
	return t
}

func (top *Topology) addEntrances() {
	for _, t := range top.Transports {
		if !t.Sync() && !t.IsFailure && t.Store.Can.Atomic && t.Store.Can.List {
			t.Entrance = &Transport{Spec: Spec{Name: entrancePrefix + t.Name, Lease: OwnLease}, Store: t.Store, Own: true, EntranceOf: t}
		}
	}
}
