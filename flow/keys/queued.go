package keys

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// KeyOf returns the key that orders a stored message, or "". A step that ran inline has no
// key of its own, but holds that of the message before it.
func KeyOf(env *abi.Envelope) string {
	if env.Key != "" || env.Turn == nil {
		return env.Key
	}
	turn, _ := turnOf(env) // a damaged turn names no key
	return turn.Key
}

// A Query selects among all of a transport's messages: those in its queue, and those that wait
// for their key. A message must meet every field that is set. Only Transport is required.
type Query struct {
	Transport string
	// IDs selects every message that has one of these ids.
	IDs []string
	// Type is a type or a pattern.
	Type string
	Key  string
}

func (q Query) check() error {
	if q.Transport == "" {
		return &host.InvalidError{Field: "transport", Reason: "it is empty"}
	}
	if q.Key != "" {
		if err := abi.CheckName(q.Key); err != nil {
			return &host.InvalidError{Field: "key", Reason: err.Error()}
		}
	}
	return nil
}

func (q Query) takes(env *abi.Envelope) bool {
	return (len(q.IDs) == 0 || slices.Contains(q.IDs, env.ID)) &&
		(q.Type == "" || abi.MatchType(q.Type, env.Type)) &&
		(q.Key == "" || KeyOf(env) == q.Key)
}

// An Entry is a message in a transport's queue, or one that waits for its key.
type Entry struct {
	host.Entry
	// Waiting is set if it waits for its key.
	Waiting bool
}

// The cursors of [Engine.List] start with one of these, to say which part they are in.
const (
	inQueue    = "q"
	inLine     = "w"
	inEntrance = "e"
)

// List yields the matches in the queue, in the order sent, and then those that wait for their
// key: in its line, and behind that in the transport's entrance. after is the Cursor of the last
// entry already seen, or empty. An error is the last thing that it yields.
func (e *Engine) List(ctx context.Context, q Query, after string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := q.check(); err != nil {
			yield(Entry{}, err)
			return
		}
		parts := []string{inQueue, inLine, inEntrance}
		first := max(0, slices.IndexFunc(parts, func(part string) bool { return strings.HasPrefix(after, part) }))
		cursor := strings.TrimPrefix(after, parts[first])
		for _, part := range parts[first:] {
			for entry, err := range e.listPart(ctx, q, part, cursor) {
				if err != nil {
					yield(Entry{}, err)
					return
				}
				entry.Cursor = part + entry.Cursor
				if q.takes(entry.Envelope) && !yield(Entry{entry, part != inQueue}, nil) {
					return
				}
			}
			cursor = ""
		}
	}
}

// listPart yields at least the matches in one part.
func (e *Engine) listPart(ctx context.Context, q Query, part, after string) iter.Seq2[host.Entry, error] {
	if part == inLine {
		return e.waiting(ctx, q.Transport, q.Key, after)
	}
	filter := host.Filter{Type: q.Type, After: after}
	if len(q.IDs) == 1 {
		filter.ID = q.IDs[0]
	}
	if part == inEntrance {
		return e.bus.ListArriving(ctx, q.Transport, filter)
	}
	return e.bus.List(ctx, q.Transport, filter)
}

// A Selection is a fixed set of one transport's messages. Count them with [Engine.Select], ask
// whoever must agree, and then call Purge: a message that arrives in between is never touched.
type Selection struct {
	// Count is how many messages were picked, and Waiting how many of them wait for their key.
	Count, Waiting int
	// InFlows is how many of them belong to a flow, which fails if they are purged.
	InFlows int
	// Missing lists those of the Query's IDs that no picked message has.
	Missing []string

	engine           *Engine
	transport        string
	queued, arriving *host.Selection
	waiting          []ref
	// delayed has, by the name of its copy, each delayed message with a key.
	delayed map[string]delayedRef
}

// Select finds the messages that match now, other than those that a worker holds. It changes
// nothing.
func (e *Engine) Select(ctx context.Context, q Query) (*Selection, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	// It looks in the order in which messages travel, so one that moves on meanwhile is not missed.
	s := &Selection{engine: e, transport: q.Transport}
	p := &picker{query: q, selection: s, earlier: map[identity]int{}, delayed: map[identity]int{}, ids: map[string]bool{}}
	var err error
	if s.arriving, err = e.bus.SelectArriving(ctx, q.Transport, p.pickWaiting); err != nil {
		return nil, err
	}
	p.nextPart()
	if s.delayed, err = e.selectDelayed(ctx, q, p.pick); err != nil {
		return nil, err
	}
	for _, ref := range s.delayed {
		p.delayed[ref.identity]++
	}
	for entry, err := range e.waiting(ctx, q.Transport, q.Key, "") {
		if err != nil {
			return nil, err
		}
		if p.pickWaiting(entry) {
			s.waiting = append(s.waiting, refOf(entry))
		}
	}
	p.nextPart()
	if s.queued, err = e.bus.Select(ctx, host.Selector{Transports: []string{q.Transport}, IDs: q.IDs, Type: q.Type, Match: p.pick}); err != nil {
		return nil, err
	}
	// Those that were seen again, in the line or at its front, are purged from there.
	maps.DeleteFunc(s.delayed, func(_ string, ref delayedRef) bool { return p.delayed[ref.identity] == 0 })
	s.Missing = slices.DeleteFunc(s.queued.Missing, func(id string) bool { return p.ids[id] })
	return s, nil
}

// A picker keeps a selection's counts. It picks a message in each part where it is seen, as only
// the last pick can be purged, but counts it once.
type picker struct {
	query     Query
	selection *Selection
	// earlier counts the waiting messages picked in the parts before, and current lists this part's.
	earlier map[identity]int
	current []identity
	// delayed counts the picked copies of delayed messages, until those are seen to have moved on.
	delayed map[identity]int
	// ids has those of the query's IDs that a picked message has.
	ids map[string]bool
}

// An identity stays with a message as it moves. Only copies of one message share it.
type identity struct{ id, nonce string }

func (p *picker) pick(entry host.Entry) bool {
	env := entry.Envelope
	if entry.Leased || !p.query.takes(env) {
		return false
	}
	if len(p.query.IDs) > 0 {
		p.ids[env.ID] = true
	}
	id := identity{env.ID, env.Nonce}
	_, waited := p.earlier[id]
	_, copied := p.delayed[id]
	switch {
	case isDelayed(env) && (waited || copied):
		// It only stands in the queue for its copy, which has been counted.
	case p.delayed[id] > 0:
		p.delayed[id]--
	case p.earlier[id] > 0:
		p.earlier[id]--
		p.selection.Waiting-- // it has left the part where it waited
	default:
		p.selection.Count++
		if env.Place != nil {
			p.selection.InFlows++
		}
	}
	return true
}

func (p *picker) pickWaiting(entry host.Entry) bool {
	if !p.pick(entry) {
		return false
	}
	p.selection.Waiting++
	p.current = append(p.current, identity{entry.Envelope.ID, entry.Envelope.Nonce})
	return true
}

func (p *picker) nextPart() {
	for _, id := range p.current {
		p.earlier[id]++
	}
	p.current = nil
}

// Purge removes the selected messages, and returns how many. It tells progress, if that is not
// nil, as it goes. It skips those that a worker holds or that have moved on since they
// were counted, so it can be called again to finish after an error. A delayed message that now
// waits in its key's line is removed from there.
func (s *Selection) Purge(ctx context.Context, progress func(done int)) (int, error) {
	if progress == nil {
		progress = func(int) {}
	}
	// It goes from the back to the front, as removing a queued message queues the next of its key.
	purged := 0
	// A delayed message that has joined its line may also be in the queue still, and is then removed twice.
	total := func(done int) int { return min(purged+done, s.Count) }
	addToProgress := func(done int) { progress(total(done)) }
	n, err := s.arriving.Remove(ctx, addToProgress)
	if purged += n; err != nil {
		return purged, err
	}
	n, err = s.engine.purge(ctx, s.transport, s.waiting, addToProgress)
	if purged += n; err != nil {
		return purged, err
	}
	n, err = s.engine.purgeJoined(ctx, s.transport, s.delayed)
	if purged += n; err != nil {
		return purged, err
	}
	n, err = s.queued.Remove(ctx, addToProgress)
	if purged += n; err != nil {
		return total(0), err
	}
	n, err = s.engine.purgeJoined(ctx, s.transport, s.delayed) // more may have fallen due meanwhile
	return total(n), err
}
