package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

// A KeyUse says what a batch does with one key.
type KeyUse struct {
	transport.Key
	// MustLoad is set if a settle reads the key or adds to it. Otherwise it is only set or
	// deleted, and a store may report it as missing without looking.
	MustLoad bool
	// Found is set if a settle has read the key, and it was there.
	Found bool
	// LastWrite is nil if it is only read.
	LastWrite *transport.Write
}

// scanKeys returns the use of each key, sorted by key.
func scanKeys(settles []transport.Settle) []KeyUse {
	size := 0
	for i := range settles {
		size += max(len(settles[i].Reads), len(settles[i].Writes))
	}
	if size == 0 {
		return nil
	}
	uses, index := make([]KeyUse, 0, size), make(map[transport.Key]int32, size)
	useOf := func(key transport.Key) *KeyUse {
		i, ok := index[key]
		if !ok {
			i = int32(len(uses))
			index[key], uses = i, append(uses, KeyUse{Key: key})
		}
		return &uses[i]
	}
	for i := range settles {
		for _, r := range settles[i].Reads {
			use := useOf(r.Key)
			use.MustLoad, use.Found = true, use.Found || r.Version != 0 || r.Guess != ""
		}
		for j := range settles[i].Writes {
			w := &settles[i].Writes[j]
			use := useOf(w.Key)
			use.MustLoad, use.LastWrite = use.MustLoad || w.Op == transport.Add, w
		}
	}
	slices.SortFunc(uses, func(a, b KeyUse) int { return compareKeys(a.Key, b.Key) })
	return uses
}

// A Cell is one key as the settles so far have left it.
type Cell struct {
	Key transport.Key
	// Written is set once a settle has set or deleted it.
	Written bool
	Exists  bool
	// KeepTTL means that its stored expiry stays. Otherwise TTL is 0 if it never expires.
	KeepTTL bool
	TTL     time.Duration
	// Data is nil when the value is Int.
	Data []byte
	Int  int64

	// version is 0 once it is written, as nobody has read that value.
	version uint64
}

// CellOf returns the cell of an entry as it is stored. Data that is longer than
// [transport.MaxGuessSize] need not be loaded, and may be empty, though not nil.
func CellOf(e transport.Entry) Cell {
	found := e.Version != 0
	return Cell{Key: e.Key, Exists: found, KeepTTL: found, Data: e.Data, Int: e.Int, version: e.Version}
}

func (b *batch) cell(key transport.Key) *Cell {
	if b.index == nil {
		b.index = make(map[transport.Key]int32, len(b.State))
		for i := range b.State {
			b.index[b.State[i].Key] = int32(i)
		}
	}
	return &b.State[b.index[key]]
}

func (b *batch) conflicts(s *transport.Settle) []transport.Key {
	var keys []transport.Key
	for _, r := range s.Reads {
		if !b.cell(r.Key).holds(r) {
			keys = append(keys, r.Key)
		}
	}
	for _, w := range s.Writes {
		if w.Op == transport.Add && !b.cell(w.Key).canAdd(w.Int) && !slices.Contains(keys, w.Key) {
			keys = append(keys, w.Key)
		}
	}
	return keys
}

func (c *Cell) holds(r transport.Read) bool {
	if r.Guess != "" {
		return len(r.Guess) <= transport.MaxGuessSize && string(c.Data) == r.Guess
	}
	return c.version == r.Version && c.Exists == (r.Version != 0)
}

func (c *Cell) canAdd(n int64) bool { return c.Data == nil && (c.Int+n < c.Int) == (n < 0) }

func (c *Cell) write(w transport.Write) {
	next := Cell{Key: w.Key, Written: true, Exists: w.Op != transport.Delete, TTL: max(w.TTL, 0)}
	switch {
	case w.Op == transport.Delete:
	case w.Op == transport.Add && c.Exists:
		next.Int, next.TTL, next.KeepTTL = c.Int+w.Int, c.TTL, c.KeepTTL
	case w.Op == transport.Add || w.Data == nil:
		next.Int = w.Int
	default:
		next.Data = w.Data
	}
	*c = next
}

func compareKeys(a, b transport.Key) int {
	if a.Scope != b.Scope {
		return strings.Compare(a.Scope, b.Scope)
	}
	return strings.Compare(a.Name, b.Name)
}

func compareUniques(a, b UniqueKey) int {
	return cmp.Or(strings.Compare(a.Queue, b.Queue), strings.Compare(a.Type, b.Type), strings.Compare(a.Key, b.Key))
}
