package keys

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

const (
	// releaseMemory is how long a message that was given up for lost can still turn up and run.
	releaseMemory = 30 * 24 * time.Hour
	// releaseBatch is how many lost messages one search of the queue and one commit deal with.
	releaseBatch = 500
	// busySearches is how often the queue is searched for a key that runs several messages at once.
	// The others may change its front during every search.
	busySearches = 3
)

// A Status says how a key stands. Its later messages wait for the one at its front.
type Status struct {
	Transport string
	Key       string
	// Held means that the front message is parked. Type and ID are then that message's.
	Held     bool
	Type, ID string
	// Since is when it was parked, or else when it reached the front.
	Since time.Time
	// Backlog is how many messages wait behind it.
	Backlog int
}

// Held returns the keys that parked messages hold, on every transport, longest held first.
func (e *Engine) Held(ctx context.Context) ([]Status, error) {
	var all []Status
	err := eachRecord(ctx, e, prefix("held"), func(id lineID, r heldRecord) error {
		backlog, err := e.count(ctx, id.transport, id.key)
		all = append(all, Status{Transport: id.transport, Key: id.key, Held: true, Type: r.Type, ID: r.ID, Since: r.Since, Backlog: backlog})
		return err
	})
	if err != nil {
		return nil, err
	}
	return longestFirst(all), nil
}

// Active is like [Engine.Held], but adds each key whose front message is not parked. A key
// whose front message has been lost never moves on, and so comes to stand first.
func (e *Engine) Active(ctx context.Context) ([]Status, error) {
	all, err := e.Held(ctx)
	if err != nil {
		return nil, err
	}
	lines, err := e.summarize(ctx)
	if err != nil {
		return nil, err
	}
	for _, h := range all {
		delete(lines, lineID{h.Transport, h.Key})
	}
	for _, id := range slices.SortedFunc(maps.Keys(lines), lineID.compare) {
		all = append(all, Status{Transport: id.transport, Key: id.key, Since: lines[id].since, Backlog: lines[id].backlog})
	}
	return longestFirst(all), nil
}

func longestFirst(all []Status) []Status {
	slices.SortStableFunc(all, func(x, y Status) int { return x.Since.Compare(y.Since) })
	return all
}

// Release lets keys go on without their front message, which is parked or has been lost. It
// returns those that it released. It leaves a key that has no messages, and one whose front
// message it finds in the queue, or is parked or retried meanwhile. It cannot look in the queue
// of a broker. If a message that seems lost may be on its way to the queue, it stops, and returns
// a [*host.StoreError] that says to try again.
//
// No message is removed. A parked one joins the end of its key's line if it is retried, and one
// that was not lost after all runs out of order.
func (e *Engine) Release(ctx context.Context, transport string, keys ...string) (released []string, err error) {
	turns, err := e.turnsOf(ctx, transport, keys)
	if err != nil {
		return nil, err
	}
	parked, err := e.parkedOf(ctx, turns)
	if err != nil {
		return nil, err
	}
	unparked := slices.DeleteFunc(slices.Clone(turns), func(t turn) bool { return parked[t] != nil })
	var ended []turn
	for batch := range slices.Chunk(unparked, releaseBatch) {
		lost, err := e.releaseLost(ctx, transport, batch)
		if err != nil {
			return keysOf(ended), err
		}
		ended = append(ended, lost...)
	}
	for _, turn := range turns {
		if parked[turn] == nil {
			continue
		}
		var done bool
		err := e.bus.Transact(ctx, func(t *host.Transition) (err error) {
			done, err = e.lineOf(ctx, t, turn).releaseParked(turn, parked[turn])
			return err
		})
		if err != nil {
			return keysOf(ended), err
		}
		if done {
			ended = append(ended, turn)
		}
	}
	return keysOf(ended), nil
}

func keysOf(turns []turn) (keys []string) {
	for _, turn := range turns {
		keys = append(keys, turn.Key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// turnsOf returns the turns that the front messages of keys have now.
func (e *Engine) turnsOf(ctx context.Context, transport string, keys []string) (turns []turn, err error) {
	if _, err := e.bus.CountArriving(ctx, transport); err != nil {
		return nil, err // such as that no transport has that name
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		if err := abi.CheckName(key); err != nil {
			return nil, &host.InvalidError{Field: "keys", Reason: err.Error()}
		}
		err := eachRecord(ctx, e, prefix("front", transport, key), func(_ lineID, f front) error {
			for _, token := range f.Tokens {
				turns = append(turns, turn{Transport: transport, Key: key, Token: token})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return turns, nil
}

// parkedOf returns the records of those turns whose messages are parked.
func (e *Engine) parkedOf(ctx context.Context, turns []turn) (map[turn]*heldRecord, error) {
	parked := map[turn]*heldRecord{}
	for _, turn := range turns {
		err := eachRecord(ctx, e, prefix("held", turn.Transport, turn.Key)+turn.Token, func(_ lineID, r heldRecord) error {
			parked[turn] = &r
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return parked, nil
}

// releaseLost ends those of the turns whose messages are neither queued nor parked, and returns them.
//
// A search misses a message that is out of the queue for a moment: parked and then retried by
// hand, or retried through the outbox. Each such move rewrites the key's front, in [line.carryOn].
// So the front is read before the search, in the same transition, and a move makes both run again.
func (e *Engine) releaseLost(ctx context.Context, transport string, turns []turn) ([]turn, error) {
	searches := 0
	err := e.bus.Transact(ctx, func(t *host.Transition) (err error) {
		// A turn that is ruled out stays so, or a key that is moving would conflict again and again.
		if turns, err = e.currentAndUnparked(ctx, t, turns); err != nil {
			return err
		}
		if searches++; searches <= busySearches || e.policies[transport].Concurrency <= 1 {
			if turns, err = e.notQueued(ctx, transport, turns); err != nil {
				return err
			}
		}
		for _, turn := range turns {
			l := e.lineOf(ctx, t, turn)
			t.Set(l.key("released", turn.Token), abi.IntValue(1), releaseMemory)
			if err := l.leave(turn); err != nil {
				return err
			}
		}
		return nil
	})
	return turns, err
}

// currentAndUnparked returns those of the turns that have not ended, and whose messages are not parked.
func (e *Engine) currentAndUnparked(ctx context.Context, t *host.Transition, turns []turn) (left []turn, err error) {
	for _, turn := range turns {
		l := e.lineOf(ctx, t, turn)
		current, err := l.has(turn)
		if err != nil {
			return nil, err
		}
		held, err := t.Get(ctx, l.key("held", turn.Token))
		if err != nil {
			return nil, err
		}
		if current && held == nil {
			left = append(left, turn)
		}
	}
	return left, nil
}

// notQueued returns those of the turns that no message in the transport's queue is seen to have.
func (e *Engine) notQueued(ctx context.Context, transport string, turns []turn) ([]turn, error) {
	if len(turns) == 0 {
		return nil, nil
	}
	if err := e.bus.Forward(ctx); err != nil {
		return nil, err
	}
	// What Forward left in the outbox, a worker holds. It may reach the queue after the search.
	onTheWay, err := e.bus.MayBeForwarding(ctx, transport)
	if err != nil {
		return nil, err
	}
	unseen := map[turn]bool{}
	for _, turn := range turns {
		unseen[turn] = true
	}
	for entry, err := range e.bus.List(ctx, transport, host.Filter{}) {
		if _, cannotList := errors.AsType[*host.InvalidError](err); cannotList {
			return turns, nil // waiting for the outbox would show no more
		} else if err != nil {
			return nil, err
		}
		turn, _ := turnOf(entry.Envelope) // a damaged turn matches none
		if delete(unseen, turn); len(unseen) == 0 {
			return nil, nil
		}
	}
	if onTheWay {
		return nil, &host.StoreError{Op: fmt.Sprintf("releasing keys of %q", transport), Err: errOnTheWay}
	}
	return slices.DeleteFunc(turns, func(t turn) bool { return !unseen[t] }), nil
}

var errOnTheWay = errors.New("a front message that seems lost may be among those that a worker is moving to the queue; try again")

// releaseParked ends the turn of a parked message, whose held record was read earlier. It reports
// false if the turn has ended, or the message has been retried since.
func (l *line) releaseParked(turn turn, was *heldRecord) (bool, error) {
	if current, err := l.has(turn); !current {
		return false, err
	}
	var held heldRecord
	parked, err := l.get(l.key("held", turn.Token), &held)
	if err != nil || !parked || held.Replays != was.Replays {
		return false, err
	}
	l.t.Delete(l.key("held", turn.Token))
	return true, l.leave(turn)
}

// wasReleased reports whether a turn was ended by hand. Its message is then no repeat, and must run.
func (l *line) wasReleased(turn turn) (bool, error) {
	value, err := l.t.Get(l.ctx, l.key("released", turn.Token))
	return value != nil, err
}
