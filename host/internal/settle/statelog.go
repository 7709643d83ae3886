package settle

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/wasmbus/wasmbus/transport"
)

// A StateLog is what a run has read and written. Writes are kept in order, so that those
// of a handler that fails can be taken back. Its reads stay, as the failure may have come
// from what it read. The zero value is empty.
type StateLog struct {
	reads               []transport.Entry
	writes              []loggedWrite
	readAt, writtenAt   keyIndex
	readSize, writeSize int
}

type loggedWrite struct {
	transport.Write
	// previous is the position of the key's write before this one, or -1.
	previous int32
	// replaced is set if a later write to the key sums this one up.
	replaced bool
}

// Reads returns the number of keys read, and the size of their values.
func (l *StateLog) Reads() (count, size int) { return len(l.reads), l.readSize }

// Writes returns the number of writes, and the size of their values.
func (l *StateLog) Writes() (count, size int) { return len(l.writes), l.writeSize }

func (l *StateLog) empty() bool { return len(l.reads)+len(l.writes) == 0 }

func (l *StateLog) readKey(i int) transport.Key    { return l.reads[i].Key }
func (l *StateLog) writtenKey(i int) transport.Key { return l.writes[i].Key }

// Read records the entry of a key that has not been seen, whose version the settle will check.
func (l *StateLog) Read(entry transport.Entry) {
	if l.reads == nil {
		l.reads = make([]transport.Entry, 0, 2)
	}
	l.reads, l.readSize = append(l.reads, entry), l.readSize+len(entry.Data)
	l.readAt.addLast(len(l.reads), l.readKey)
}

// guessed is the version of an entry that was not read. No stored key has it, so a store
// that overlooks the guess finds a conflict.
const guessed = math.MaxInt64

// Guess is Read for a key that is taken to hold data, which the settle will check.
func (l *StateLog) Guess(key transport.Key, data []byte) {
	l.Read(transport.Entry{Key: key, Data: data, Version: guessed})
}

// ForgetMissing takes back the read of a key, if that found nothing.
func (l *StateLog) ForgetMissing(key transport.Key) {
	i := l.readAt.find(key, len(l.reads), l.readKey)
	if i < 0 || l.reads[i].Version != 0 {
		return
	}
	last := len(l.reads) - 1
	l.reads[i] = l.reads[last]
	if l.readAt != nil {
		l.readAt[l.reads[i].Key] = i
		delete(l.readAt, key)
	}
	l.reads = l.reads[:last]
}

// Seen returns the entry that was read for a key.
func (l *StateLog) Seen(key transport.Key) (transport.Entry, bool) {
	if i := l.readAt.find(key, len(l.reads), l.readKey); i >= 0 {
		return l.reads[i], true
	}
	return transport.Entry{}, false
}

// AllSeen yields the entry of each key that was read.
func (l *StateLog) AllSeen() iter.Seq[transport.Entry] { return slices.Values(l.reads) }

// Write records a write, which replaces any earlier one to its key.
func (l *StateLog) Write(w transport.Write) {
	if l.writes == nil {
		l.writes = make([]loggedWrite, 0, 2)
	}
	previous := l.lastWrite(w.Key)
	if previous >= 0 {
		l.writes[previous].replaced = true
	}
	l.writes, l.writeSize = append(l.writes, loggedWrite{Write: w, previous: int32(previous)}), l.writeSize+len(w.Data)
	l.writtenAt.addLast(len(l.writes), l.writtenKey)
}

// lastWrite returns the position of the last write to a key, or -1.
func (l *StateLog) lastWrite(key transport.Key) int {
	return l.writtenAt.find(key, len(l.writes), l.writtenKey)
}

// Pending returns the last write to a key.
func (l *StateLog) Pending(key transport.Key) (transport.Write, bool) {
	if i := l.lastWrite(key); i >= 0 {
		return l.writes[i].Write, true
	}
	return transport.Write{}, false
}

// AllPending yields the last write to each key, in the order written.
func (l *StateLog) AllPending() iter.Seq[transport.Write] {
	return func(yield func(transport.Write) bool) {
		for _, w := range l.writes {
			if !w.replaced && !yield(w.Write) {
				return
			}
		}
	}
}

// Rewind takes back every write but the first count.
func (l *StateLog) Rewind(count int) {
	for _, w := range slices.Backward(l.writes[count:]) {
		l.writeSize -= len(w.Data)
		delete(l.writtenAt, w.Key)
		if w.previous >= 0 {
			l.writes[w.previous].replaced = false
			if l.writtenAt != nil {
				l.writtenAt[w.Key] = int(w.previous)
			}
		}
	}
	l.writes = l.writes[:count]
}

// addTo adds the reads and writes to p, in an order that repeats from run to run.
func (l *StateLog) addTo(p *Part) {
	p.Reads, p.Writes = slices.Grow(p.Reads, len(l.reads)), slices.Grow(p.Writes, len(l.writes))
	for _, entry := range l.reads {
		read := transport.Read{Key: entry.Key, Version: entry.Version}
		if entry.Version == guessed {
			read.Guess = string(entry.Data)
		}
		p.Reads = append(p.Reads, read)
	}
	slices.SortFunc(p.Reads, func(x, y transport.Read) int {
		return cmp.Or(cmp.Compare(x.Key.Scope, y.Key.Scope), cmp.Compare(x.Key.Name, y.Key.Name))
	})
	p.Writes = slices.AppendSeq(p.Writes, l.AllPending())
}
