package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/ids"
	"github.com/wasmbus/wasmbus/host/internal/topology"
	"github.com/wasmbus/wasmbus/host/internal/worker"
	"github.com/wasmbus/wasmbus/internal/text/suggest"
	"github.com/wasmbus/wasmbus/transport"
)

// A move copies a page of messages, and then removes it from the old store. Each copy has a
// unique key that names the original, so a move that was killed in between copies nothing twice.
// The copy comes first, as taking a message ends its delay.

const (
	// copyMemory is how long the new store remembers what was copied to it.
	copyMemory = 30 * 24 * time.Hour
	// copyPrefix starts the unique key of each copy.
	copyPrefix = "wasmbus.copy."
	// moveLease is short, as the next move must wait for it after a kill.
	moveLease = 5 * time.Second
	// probeScope holds the key by which a move tells whether two stores are one.
	probeScope = ".probe"
)

// Move takes a transport's messages to the queue of the same name in another store, and returns
// how many. They keep their order, delays, attempts and errors. progress, if not nil, is told
// the number so far. Out of SQLite and Redis, the transport's unique keys go along.
//
// Stop the workers first, and afterwards give the transport the new store. A move that failed or
// was killed loses nothing, and can be repeated. It then stores no message twice, if the new
// store has [transport.Features.Unique].
func (b *Bus) Move(ctx context.Context, name string, to transport.Store, progress func(done int)) (int, error) {
	queue, err := b.queue(name)
	if err != nil {
		return 0, err
	}
	if err := b.checkMove(ctx, queue, to); err != nil {
		return 0, err
	}
	if err := copyUniqueKeys(ctx, queue, to); err != nil {
		return 0, &StoreError{fmt.Sprintf("copying the unique keys of %q", name), err}
	}
	moved := 0
	for {
		n, err := b.movePage(ctx, queue, to)
		if moved += n; n == 0 || err != nil {
			return moved, err
		}
		if progress != nil {
			progress(moved)
		}
	}
}

// copyUniqueKeys lets the new store drop a repeat of what was sent to the old one. The keys go
// before the messages, so that it also drops a repeat that another producer left in the queue.
func copyUniqueKeys(ctx context.Context, queue *topology.Transport, to transport.Store) error {
	lister, canList := queue.Store.Store.(transport.UniqueLister)
	setter, canSet := to.(transport.UniqueSetter)
	if !canList || !canSet {
		return nil
	}
	ofEarlierMove := func(k transport.UniqueKey) bool { return strings.HasPrefix(k.Key, copyPrefix) }
	return lister.ListUnique(ctx, queue.Name, func(keys []transport.UniqueKey) error {
		return setter.SetUnique(ctx, queue.Name, slices.DeleteFunc(keys, ofEarlierMove))
	})
}

// movePage moves some of a transport's messages, and returns 0 once it has none. It looks in the
// entrance first, as a message can pass from there to the queue but never back.
func (b *Bus) movePage(ctx context.Context, queue *topology.Transport, to transport.Store) (int, error) {
	for _, from := range []*topology.Transport{queue.Entrance, queue} {
		if from == nil {
			continue
		}
		m := move{bus: b, from: from, lister: from.Store.Store.(transport.Lister), to: to}
		if n, err := m.nextPage(ctx); n > 0 || err != nil {
			return n, err
		}
	}
	return 0, nil
}

func (b *Bus) checkMove(ctx context.Context, queue *topology.Transport, to transport.Store) error {
	if !queue.Store.Can.List {
		return invalid("", "the store of transport %q cannot list messages, so they cannot be moved; let a worker drain it", queue.Name)
	}
	arriving, err := b.CountArriving(ctx, queue.Name)
	if err != nil {
		return err
	}
	if can := to.Features(); (queue.IsFailure || arriving > 0) && !can.List {
		return invalid("", "the messages of %q could not be read in that store; move them to %s", queue.Name, suggest.Databases)
	}
	same, err := sameStore(ctx, queue.Store.Store, to)
	if err != nil {
		return &StoreError{"comparing the two stores", err}
	} else if same {
		return invalid("", "transport %q is in that store already", queue.Name)
	}
	return nil
}

// sameStore writes a key to one store, and looks for it in the other. Two DSNs can differ and
// still name one store.
func sameStore(ctx context.Context, a, b transport.Store) (bool, error) {
	if !a.Features().State || !b.Features().State {
		return a == b, nil
	}
	key := transport.Key{Scope: probeScope, Name: rand.Text()}
	write := func(op transport.Op) error {
		return b.Commit(ctx, []transport.Settle{{Writes: []transport.Write{{Key: key, Op: op, TTL: time.Hour}}}})[0].Err
	}
	if err := write(transport.Set); err != nil {
		return false, err
	}
	seen, err := a.(transport.StateStore).GetState(ctx, key)
	if err != nil {
		return false, err
	}
	return seen.Version != 0, write(transport.Delete)
}

// A move empties one queue.
type move struct {
	bus    *Bus
	from   *topology.Transport
	lister transport.Lister
	to     transport.Store
}

// nextPage moves the messages at the front of the queue, and returns how many.
func (m move) nextPage(ctx context.Context) (int, error) {
	page, err := m.front(ctx)
	if err != nil || len(page) == 0 {
		return 0, err
	}
	copies, keys := make([]transport.Message, len(page)), make([]string, len(page))
	for i, item := range page {
		if copies[i], err = m.copyOf(item); err != nil {
			return 0, err
		}
		keys[i] = item.Key
	}
	if err := m.to.Commit(ctx, []transport.Settle{{Send: copies}})[0].Err; err != nil {
		return 0, &StoreError{fmt.Sprintf("copying %q to the new store", m.from.Name), err}
	}

	taken, err := m.lister.Take(ctx, m.from.Name, keys, moveLease)
	acks := make([]transport.Settle, len(taken))
	for i := range taken {
		acks[i].Lease = &taken[i].Lease
	}
	removed := 0
	for _, result := range m.from.Store.Commit(ctx, acks) {
		if result.Err != nil {
			err = result.Err
		} else {
			removed++
		}
	}
	if err != nil {
		return removed, &StoreError{fmt.Sprintf("removing what was copied from %q", m.from.Name), err}
	}
	if removed < len(page) {
		return removed, fmt.Errorf("a worker took %d of the messages of %q after they were copied, so those will run twice; stop all workers, and move again",
			len(page)-removed, m.from.Name)
	}
	return removed, nil
}

// front lists the first page once none of it is leased. It waits out the leases of a worker or
// a move that was killed.
func (m move) front(ctx context.Context) ([]transport.Item, error) {
	deadline := time.Now().Add(max(m.from.Lease, moveLease) + time.Second)
	for {
		page, err := m.lister.List(ctx, transport.Query{Queue: m.from.Name, Limit: maxPage, MaxBytes: pageBytes})
		switch {
		case err != nil:
			return nil, &StoreError{fmt.Sprintf("listing %q", m.from.Name), err}
		case !slices.ContainsFunc(page, func(item transport.Item) bool { return item.Leased }):
			return page, nil
		case time.Now().After(deadline):
			return nil, fmt.Errorf("a worker holds messages of %q; stop all workers, and move again", m.from.Name)
		case !worker.Sleep(ctx, 200*time.Millisecond):
			return nil, context.Cause(ctx)
		}
	}
}

// copyOf keeps a message's bytes as they are. Only another producer's message is put in an
// envelope, as the new store would not have what came with it.
func (m move) copyOf(item transport.Item) (transport.Message, error) {
	transportOf := cmp.Or(m.from.EntranceOf, m.from)
	env, _ := m.bus.decode(transportOf, item.Data, item.Foreign) // failing that, env holds the bytes
	copied := copyOnce(m.from.Name, item)
	copied.ID, copied.Type = env.ID, env.Type
	if item.Foreign == nil {
		return copied, nil
	}
	if m.awaitsWorker(env) {
		// Kept as it came, it is still another producer's message to a worker of the new store.
		foreign := *item.Foreign
		foreign.ID, foreign.Type, foreign.Correlation = env.ID, env.Type, env.Correlation
		foreign.Whole = true // a bare body has no stamps
		env = m.bus.rawEnvelope(item.Data, &foreign)
	}
	send, err := encodeFor(transportOf, env, 0)
	if err != nil {
		return copied, fmt.Errorf("message %s in %q: %w", env.ID, m.from.Name, err)
	}
	copied.Data = send.Message.Data
	return copied, nil
}

// awaitsWorker reports whether another producer's message has a stamp that a worker acts on only
// in such a message. The move cannot act for it: a flow begins in state, and the copy needs a
// unique key of its own. An entrance applies the stamps of any envelope.
func (m move) awaitsWorker(env *abi.Envelope) bool {
	if m.from.EntranceOf != nil {
		return false
	}
	canKeepUnique := m.to.Features().Unique || m.bus.engineTakes(env)
	return env.Key != "" || env.Delay > 0 || env.Unique != nil && canKeepUnique
}

// copyOnce returns a message that a store takes only once, however often it is sent.
func copyOnce(queue string, original transport.Item) transport.Message {
	return transport.Message{
		Queue: queue, Data: original.Data, Delay: original.DueIn,
		Unique: copyPrefix + ids.Derive(original.Key, string(original.Data)), UniqueFor: copyMemory,
	}
}
