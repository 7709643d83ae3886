package memory

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/ledger"
)

type entry struct {
	transport.Entry
	// expiry is nil for a key that never expires.
	expiry *timer
}

func probe(key transport.Key) entry { return entry{Entry: transport.Entry{Key: key}} }

func (e entry) less(other entry) bool {
	if e.Key.Scope != other.Key.Scope {
		return e.Key.Scope < other.Key.Scope
	}
	return e.Key.Name < other.Key.Name
}

func (e entry) at(now time.Time) transport.Entry {
	e.Data = bytes.Clone(e.Data)
	if e.expiry != nil {
		e.TTL = e.expiry.at.Sub(now)
	}
	return e.Entry
}

// A timer drops a key in the first call to the store at or after its time.
type timer struct {
	at   time.Time
	seq  uint64
	drop func()
}

func (t *timer) less(other *timer) bool { return earlier(t.at, t.seq, other.at, other.seq) }

func (s *Store) schedule(at time.Time, drop func()) *timer {
	t := &timer{at, s.next(), drop}
	s.timers.Set(t)
	return t
}

// GetState implements [transport.StateStore].
func (s *Store) GetState(_ context.Context, key transport.Key) (transport.Entry, error) {
	now := s.lock()
	defer s.mu.Unlock()
	e, _ := s.state.Get(probe(key))
	e.Key = key
	return e.at(now), nil
}

// ListState implements [transport.StateStore].
func (s *Store) ListState(_ context.Context, scope, prefix, after string, limit int) ([]transport.Entry, error) {
	now := s.lock()
	defer s.mu.Unlock()
	var entries []transport.Entry
	s.state.Ascend(probe(transport.Key{Scope: scope, Name: max(prefix, after)}), func(e entry) bool {
		if len(entries) >= limit || e.Key.Scope != scope || !strings.HasPrefix(e.Key.Name, prefix) {
			return false
		}
		if e.Key.Name > after {
			entries = append(entries, e.at(now))
		}
		return true
	})
	return entries, nil
}

func (s *Store) writeState(changes *ledger.Changes, now time.Time) {
	for _, c := range changes.State {
		switch {
		case !c.Written:
		case c.Exists:
			s.putState(c, now)
		default:
			s.deleteState(c.Key)
		}
	}
	for _, h := range changes.Holds {
		s.uniques[h.Key] = h.ID
		s.schedule(now.Add(h.For), func() { delete(s.uniques, h.Key) })
	}
}

func (s *Store) putState(c ledger.Cell, now time.Time) {
	e := entry{Entry: transport.Entry{Key: c.Key, Data: bytes.Clone(c.Data), Int: c.Int, Version: s.next()}}
	if c.KeepTTL {
		old, _ := s.state.Get(e)
		e.expiry = old.expiry
	} else {
		s.deleteState(c.Key)
		if key := c.Key; c.TTL > 0 {
			e.expiry = s.schedule(now.Add(c.TTL), func() { s.state.Delete(probe(key)) })
		}
	}
	s.state.Set(e)
}

func (s *Store) deleteState(key transport.Key) {
	if old, ok := s.state.Delete(probe(key)); ok && old.expiry != nil {
		s.timers.Delete(old.expiry)
	}
}
