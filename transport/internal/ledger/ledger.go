// Package ledger decides what a batch of settles does, with no I/O.
//
// In one transaction, a store loads and locks what [Scan] lists, calls [Apply], and
// writes the [Changes]. So a batch of any size takes a few set-based statements.
package ledger

import (
	"errors"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

// A UniqueKey is what two messages share when one is a repeat of the other.
type UniqueKey struct{ Queue, Type, Key string }

// Needs is what a batch depends on. Keys and Uniques are sorted and have no repeats,
// so stores that lock them in that order cannot deadlock.
type Needs struct {
	Leases  []transport.Lease
	Keys    []KeyUse
	Uniques []UniqueKey
}

// Facts is what a store holds of a batch's [Needs]. Any map may be nil.
type Facts struct {
	// Held has the leases that are still their message's current one.
	Held map[transport.Lease]bool
	// State has the [CellOf] each of the Keys, in their order. One that has expired is missing.
	State []Cell
	// Uniques maps each key that has not expired to the ID of its message.
	Uniques map[UniqueKey]string
}

// Changes is the net effect of a batch. No lease or key appears in it twice.
type Changes struct {
	Remove   []transport.Lease
	GiveBack []transport.Lease
	// Send is in the order sent, without the duplicates.
	Send []transport.Message
	// State is that of the [Facts], as the batch leaves it. The store gives each key that is
	// written and exists a version never used before.
	State []Cell
	// Holds replaces or creates unique keys.
	Holds []Hold
}

// A Hold reserves a unique key for the message with that ID.
type Hold struct {
	Key UniqueKey
	ID  string
	For time.Duration
}

// HoldsOf returns the holds that give a queue those unique keys.
func HoldsOf(queue string, keys []transport.UniqueKey) []Hold {
	holds := make([]Hold, len(keys))
	for i, k := range keys {
		holds[i] = Hold{UniqueKey{queue, k.Type, k.Key}, k.ID, k.For}
	}
	return holds
}

// Scan lists what a store must load before [Apply].
func Scan(settles []transport.Settle) Needs {
	n := Needs{Leases: make([]transport.Lease, 0, len(settles)), Keys: scanKeys(settles)}
	for i := range settles {
		s := &settles[i]
		if s.Lease != nil {
			n.Leases = append(n.Leases, *s.Lease)
		}
		for _, m := range s.Send {
			if m.Unique != "" {
				n.Uniques = append(n.Uniques, UniqueKey{m.Queue, m.Type, m.Unique})
			}
		}
	}
	slices.SortFunc(n.Uniques, compareUniques)
	n.Uniques = slices.Compact(n.Uniques)
	return n
}

// Apply checks each settle against the facts and the settles before it. It uses up
// facts, and leaves settles as they are.
func Apply(settles []transport.Settle, facts Facts) ([]transport.Result, Changes) {
	b := batch{Facts: facts, size: len(settles)}
	results := make([]transport.Result, len(settles))
	for i := range settles {
		results[i] = b.settle(&settles[i])
	}
	b.changes.State = b.State
	return results, b.changes
}

// Fail returns n results with err, for a batch that could not be stored.
func Fail(n int, err error) []transport.Result {
	return slices.Repeat([]transport.Result{{Err: err}}, n)
}

// Queues returns, once each, the queues that gained a message or got one back.
func (c *Changes) Queues() []string {
	var queues []string
	add := func(queue string) {
		if !slices.Contains(queues, queue) {
			queues = append(queues, queue)
		}
	}
	for i := range c.Send {
		add(c.Send[i].Queue)
	}
	for _, l := range c.GiveBack {
		add(l.Queue)
	}
	return queues
}

// QueuesLeft is Queues, but for those that were emptied by a claim in the same transaction.
// got has the deliveries of each claim.
func (c *Changes) QueuesLeft(claims []transport.Claim, got [][]transport.Delivery) []string {
	queues := c.Queues()
	for i, claim := range claims {
		size := 0
		for j := range got[i] {
			size += len(got[i][j].Data)
		}
		full := len(got[i]) >= claim.Max || claim.MaxBytes > 0 && size > claim.MaxBytes
		delayed := slices.ContainsFunc(c.Send, func(m transport.Message) bool { return m.Delay > 0 && m.Queue == claim.Queue })
		returned := slices.ContainsFunc(c.GiveBack, func(l transport.Lease) bool { return l.Queue == claim.Queue })
		if len(got[i]) > 0 && !full && !delayed && !returned {
			queues = slices.DeleteFunc(queues, func(queue string) bool { return queue == claim.Queue })
		}
	}
	return queues
}

type batch struct {
	Facts
	// size is the number of settles, and so a guess at the length of each list of changes.
	size int
	// index has each key's position in State.
	index   map[transport.Key]int32
	changes Changes
}

var errGiveBack = errors.New("a give-back needs a lease, and cannot send, read or write")

func (b *batch) settle(s *transport.Settle) transport.Result {
	if s.GiveBack && (s.Lease == nil || len(s.Send)+len(s.Reads)+len(s.Writes) > 0) {
		return transport.Result{Err: errGiveBack}
	}
	if s.Lease != nil && !b.Held[*s.Lease] {
		return transport.Result{Err: transport.ErrLeaseLost}
	}
	if keys := b.conflicts(s); keys != nil {
		return transport.Result{Err: &transport.ConflictError{Keys: keys}}
	}

	if s.Lease != nil {
		delete(b.Held, *s.Lease)
		if s.GiveBack {
			b.changes.GiveBack = append(b.changes.GiveBack, *s.Lease)
		} else {
			b.changes.Remove = add(b.changes.Remove, *s.Lease, b.size)
		}
	}
	for _, w := range s.Writes {
		b.cell(w.Key).write(w)
	}
	return transport.Result{Duplicates: b.send(s.Send)}
}

func (b *batch) send(messages []transport.Message) (duplicates map[int]string) {
	for i, m := range messages {
		if m.Unique != "" {
			key := UniqueKey{m.Queue, m.Type, m.Unique}
			if id, taken := b.Uniques[key]; taken {
				put(&duplicates, i, id)
				continue
			}
			if m.UniqueFor > 0 {
				put(&b.Uniques, key, m.ID)
				b.changes.Holds = append(b.changes.Holds, Hold{key, m.ID, m.UniqueFor})
			}
		}
		b.changes.Send = add(b.changes.Send, m, b.size)
	}
	return duplicates
}

// add is append, but makes room for size items at the first.
func add[T any](list []T, item T, size int) []T {
	if list == nil {
		list = make([]T, 0, size)
	}
	return append(list, item)
}

// put makes the map on first use, as most batches need none.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
