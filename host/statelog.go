package host

import (
	"slices"
	"strings"

	"github.com/wasmbus/wasmbus/transport"
)

// A stateLog is what a flow has read and written. Writes are kept in order, so that
// those of a handler that fails can be taken back. Its reads stay: the failure may
// have come of them.
type stateLog struct {
	reads  map[transport.Key]transport.Entry
	writes []loggedWrite
	// latest is the index of each key's last write, which sums up those before it.
	latest              map[transport.Key]int
	readSize, writeSize int
}

type loggedWrite struct {
	transport.Write
	previous int // index of the key's write before this one, or -1
}

func (l *stateLog) saw(entry transport.Entry) {
	if l.reads == nil {
		l.reads = map[transport.Key]transport.Entry{}
	}
	l.reads[entry.Key] = entry
	l.readSize += len(entry.Data)
}

func (l *stateLog) pending(key transport.Key) (transport.Write, bool) {
	if i, ok := l.latest[key]; ok {
		return l.writes[i].Write, true
	}
	return transport.Write{}, false
}

func (l *stateLog) add(w transport.Write) {
	if l.latest == nil {
		l.latest = map[transport.Key]int{}
	}
	previous, ok := l.latest[w.Key]
	if !ok {
		previous = -1
	}
	l.latest[w.Key] = len(l.writes)
	l.writes = append(l.writes, loggedWrite{w, previous})
	l.writeSize += len(w.Data)
}

func (l *stateLog) rewind(length int) {
	for _, w := range slices.Backward(l.writes[length:]) {
		if l.writeSize -= len(w.Data); w.previous < 0 {
			delete(l.latest, w.Key)
		} else {
			l.latest[w.Key] = w.previous
		}
	}
	l.writes = l.writes[:length]
}

// net returns what to settle, in an order that repeats from run to run.
func (l *stateLog) net() (reads []transport.Read, writes []transport.Write) {
	for key, entry := range l.reads {
		reads = append(reads, transport.Read{Key: key, Version: entry.Version})
	}
	slices.SortFunc(reads, func(x, y transport.Read) int {
		if x.Key.Scope != y.Key.Scope {
			return strings.Compare(x.Key.Scope, y.Key.Scope)
		}
		return strings.Compare(x.Key.Name, y.Key.Name)
	})
	for i, w := range l.writes {
		if l.latest[w.Key] == i {
			writes = append(writes, w.Write)
		}
	}
	return reads, writes
}

// asWrite returns the write that would give a key the entry it has.
func asWrite(entry transport.Entry) transport.Write {
	if entry.Version == 0 {
		return transport.Write{Key: entry.Key, Op: transport.Delete}
	}
	return transport.Write{Key: entry.Key, Op: transport.Set, Data: entry.Data, Int: entry.Int}
}

// addTo returns the one write that does what base and then add do.
func addTo(base, add transport.Write) (transport.Write, error) {
	sum := base.Int + add.Int
	switch {
	case base.Op == transport.Delete:
		add.Op = transport.Set
		return add, nil
	case base.Data != nil:
		return base, invalid("key", "cannot add to %q, as its value is not an integer", add.Key.Name)
	case (sum > base.Int) != (add.Int > 0):
		return base, invalid("delta", "adding %d to %q overflows 64 bits", add.Int, add.Key.Name)
	}
	base.Int = sum
	return base, nil
}
