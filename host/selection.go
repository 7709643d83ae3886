package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/wasmbus/wasmbus/host/internal/topology"
	"github.com/wasmbus/wasmbus/transport"
)

// A Selector says which messages [Bus.Select] picks. A message must meet every field that is
// set, so the zero Selector picks everything that is parked.
type Selector struct {
	// Transports are the ones to look in. The default is every failure transport.
	Transports []string
	// IDs picks every message that has one of these ids, which need not be unique.
	IDs []string
	// Type is a type or a pattern.
	Type string
	// Match, if not nil, sees each message that meets the other fields, and says whether to
	// pick it.
	Match func(Entry) bool
}

// A Selection is a fixed set of stored messages. Count them with [Bus.Select], ask whoever must
// agree, and then call Retry or Remove: a message that arrives in between is never touched, even
// if it is a selected one that was retried and has been parked again.
//
// A Selection holds a short key for each message, and no lock: other processes may still take them.
type Selection struct {
	// Count is how many messages were picked.
	Count int
	// HooksFired is how many of them have fired their hook, which a retry does not undo.
	HooksFired int
	// Inline is set if any failed on a sync transport, so that Retry runs its handlers in
	// this process.
	Inline bool
	// Missing lists those of the Selector's IDs that no picked message has.
	Missing []string
	// OnRefusal may be set before an action. It is told why each message that stays does so.
	OnRefusal func(error)

	bus   *Bus
	pages []selectedPage
}

// A selectedPage is some keys of one transport, few enough to hold their messages in memory.
type selectedPage struct {
	queue  *topology.Transport
	lister transport.Lister
	keys   []string
}

// Select finds the messages that are stored now and match. It changes nothing.
func (b *Bus) Select(ctx context.Context, selector Selector) (*Selection, error) {
	transports, ids := selector.Transports, selector.IDs
	if len(transports) == 0 {
		transports = b.FailureTransports()
	}
	if slices.Contains(ids, "") {
		return nil, invalid("ids", "an id is empty")
	}
	s, found := &Selection{bus: b}, map[string]bool{}
	for _, name := range distinct(transports) {
		var err error
		if len(ids) == 0 {
			err = s.add(ctx, name, Filter{Type: selector.Type}, selector.Match)
		} else {
			err = s.addIDs(ctx, name, selector, found)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, id := range distinct(ids) {
		if !found[id] {
			s.Missing = append(s.Missing, id)
		}
	}
	return s, nil
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// add picks the matches in one transport.
func (s *Selection) add(ctx context.Context, name string, filter Filter, match func(Entry) bool) error {
	queue, lister, err := s.bus.lister(name)
	if err != nil {
		return err
	}
	return s.addFrom(ctx, queue, lister, filter, match)
}

func (s *Selection) addFrom(ctx context.Context, queue *topology.Transport, lister transport.Lister, filter Filter, match func(Entry) bool) error {
	limit, listed := -1, 0
	for page, err := range pages(ctx, lister, queue.Name, filter) {
		if err != nil {
			return err
		}
		var keys []string
		for _, item := range page {
			if entry := s.bus.entry(queue, item); match == nil || match(entry) {
				keys = append(keys, item.Key)
				s.note(entry)
			}
		}
		if len(keys) > 0 {
			s.pages = append(s.pages, selectedPage{queue, lister, keys})
		}
		if listed += len(page); limit < 0 && listed >= firstPage {
			// There may be more pages. Read no more than the queue holds now, or the walk would
			// never end while messages arrive faster than they are listed.
			counts, err := queue.Store.Count(ctx, queue.Name)
			if err != nil {
				return &StoreError{fmt.Sprintf("counting %q", queue.Name), err}
			}
			limit = listed + counts.Total()
		}
		if limit >= 0 && listed >= limit {
			break
		}
	}
	return nil
}

func (s *Selection) note(entry Entry) {
	s.Count++
	if entry.Envelope.HookFired {
		s.HooksFired++
	}
	if origin, err := s.bus.top.Transport(entry.Envelope.Origin); err == nil && origin.Sync() {
		s.Inline = true
	}
}

// Retry does what [Bus.Retry] does, to the selected messages. It skips those that are gone or
// that a worker holds, so it can be called again to finish after an error.
func (s *Selection) Retry(ctx context.Context, progress func(done int)) (int, error) {
	return s.apply(ctx, progress, retryAction)
}

// ForceRetry is Retry, but also retries a step whose flow has been undone. That step then
// runs alone, and its flow stays as it ended.
func (s *Selection) ForceRetry(ctx context.Context, progress func(done int)) (int, error) {
	return s.apply(ctx, progress, forceAction)
}

// Remove deletes the selected messages. It skips and reports as Retry does.
func (s *Selection) Remove(ctx context.Context, progress func(done int)) (int, error) {
	return s.apply(ctx, progress, removeAction)
}

// apply stops when a store fails. It goes on past messages that must stay where they are, and
// then returns the first one's error, with how many there were.
func (s *Selection) apply(ctx context.Context, progress func(int), act action) (int, error) {
	var done, refused int
	var firstRefusal error
	for _, page := range s.pages {
		errs, err := s.bus.actOnKeys(ctx, page.queue, page.lister, page.keys, act)
		if err != nil {
			return done, err
		}
		for _, err := range errs {
			if err == nil {
				done++
			} else {
				refused++
				firstRefusal = cmp.Or(firstRefusal, err)
				if s.OnRefusal != nil {
					s.OnRefusal(err)
				}
			}
		}
		if progress != nil {
			progress(done)
		}
		if i := slices.IndexFunc(errs, isStoreError); i >= 0 {
			return done, errs[i]
		}
	}
	if refused > 1 {
		return done, fmt.Errorf("%d messages did not go through; the first: %w", refused, firstRefusal)
	}
	return done, firstRefusal
}
