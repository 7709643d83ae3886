package host

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/wasmbus/wasmbus/host/internal/topology"
	"github.com/wasmbus/wasmbus/transport"
)

// An UnconfiguredQueue has messages that no worker of this bus would take. Its name may be
// misspelt, or its transport removed or given another store. It may also be another project's.
type UnconfiguredQueue struct {
	Name string
	transport.Counts
	// Waiting counts the messages with keys in its entrance.
	Waiting int
}

// UnconfiguredQueues returns the queues that are in one of the bus's stores, and are no
// transport on that store. It looks in each store that is a [transport.Inventory]. If one of
// them fails, it still returns what the others have.
func (b *Bus) UnconfiguredQueues(ctx context.Context) ([]UnconfiguredQueue, error) {
	var all []UnconfiguredQueue
	var errs []error
	for _, store := range b.top.Stores() {
		found, err := b.unconfiguredIn(ctx, store)
		if err != nil {
			errs = append(errs, &StoreError{"looking for queues that are not in the config", err})
		}
		all = append(all, found...)
	}
	return all, errors.Join(errs...)
}

func (b *Bus) unconfiguredIn(ctx context.Context, store *topology.Store) ([]UnconfiguredQueue, error) {
	inventory, ok := store.Store.(transport.Inventory)
	if !ok {
		return nil, nil
	}
	queues, err := inventory.Queues(ctx)
	if err != nil {
		return nil, err
	}
	byName := map[string]UnconfiguredQueue{}
	for _, queue := range queues {
		name, isEntrance := topology.TransportOfQueue(queue)
		if t, err := b.top.Transport(name); err == nil && t.Store == store || slices.Contains(stateQueues, queue) {
			continue
		}
		counts, err := store.Count(ctx, queue)
		if err != nil {
			return nil, err
		}
		if counts.Total() == 0 {
			continue
		}
		found := byName[name]
		if found.Name = name; isEntrance {
			found.Waiting = counts.Total()
		} else {
			found.Counts = counts
		}
		byName[name] = found
	}
	var sorted []UnconfiguredQueue
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		sorted = append(sorted, byName[name])
	}
	return sorted, nil
}

// stateQueues are the queues that a bus keeps for itself in the state store.
var stateQueues = []string{timerQueue, topology.OutboxName}
