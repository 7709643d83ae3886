package keys

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// A delayed message waits in its queue like any other, where it can be seen and removed. Two
// that fall due together could reach two workers, and join their line in either order. So each
// also leaves a copy in state, sorted by when it is due. The first to arrive moves all the
// copies up to its own into the line, and every message that arrives is then dropped.

const laterPage = 100

// joinLater sends a delayed message, which takes its place when it is due.
func (l *line) joinLater(out host.Outgoing) error {
	env := out.Envelope
	data, err := env.AppendCBOR(nil)
	if err != nil {
		return err
	}
	// Those that are due at the same time sort in the order in which they got here.
	due := env.SentAt.Add(env.Delay)
	later := number(due.UnixMicro()) + "." + number(l.bus.Now().UnixMicro()) + "." + l.tieBreaker(env)
	env.Turn = encode(turn{Transport: l.transport, Key: l.name, Later: later})
	if err := l.t.Send(l.ctx, out); err != nil {
		return err
	}
	l.t.Set(l.key("later", later), data, 0)
	return l.countDelayed(1)
}

// joinOverdue moves into the line the delayed messages that are due and that no worker has
// taken yet, so that a message which is sent now does not overtake them.
func (l *line) joinOverdue() error {
	var b back
	if _, err := l.get(l.key("back", ""), &b); err != nil || b.Delayed == 0 {
		return err
	}
	return l.joinDue(number(l.bus.Now().UnixMicro() + 1))
}

// joinDue moves the copies of delayed messages into the line, up to the one named.
func (l *line) joinDue(last string) error {
	copies := l.key("later", "").Name
	for after := ""; ; {
		page, err := l.t.List(l.ctx, scope, copies, after, laterPage)
		if err != nil {
			return err
		}
		for _, kv := range page {
			if strings.TrimPrefix(kv.Name, copies) > last {
				return nil
			}
			if err := l.joinCopy(kv.Name); err != nil {
				return err
			}
			after = kv.Name
		}
		if len(page) < laterPage {
			return nil
		}
	}
}

func (l *line) joinCopy(name string) error {
	env, err := l.takeCopy(name)
	if env == nil || err != nil {
		return err
	}
	return l.join(host.Outgoing{Envelope: env, Transport: l.transport, Receipt: &abi.Receipt{}})
}

// takeCopy removes and returns the copy of a delayed message, or nil if it is gone. Unlike a
// list, this read is checked, so no two workers take the same copy.
func (l *line) takeCopy(name string) (*abi.Envelope, error) {
	env := new(abi.Envelope)
	if found, err := l.get(stateKey(name), env); !found || err != nil {
		return nil, err
	}
	l.t.Delete(stateKey(name))
	return env, l.countDelayed(-1)
}

// countDelayed adds to the back's count of copies.
func (l *line) countDelayed(n int) error {
	var b back
	if _, err := l.get(l.key("back", ""), &b); err != nil {
		return err
	}
	b.Delayed += n
	l.setBack(b)
	return nil
}

// isDelayed reports whether a message in a queue is one whose copy takes its place in the line.
func isDelayed(env *abi.Envelope) bool {
	turn, _ := turnOf(env) // a damaged turn names no copy
	return turn.Later != ""
}

// A delayedRef names a delayed message, without holding its body.
type delayedRef struct {
	identity
	key string
}

// selectDelayed returns the delayed messages that pick accepts, by the names of their copies.
func (e *Engine) selectDelayed(ctx context.Context, q Query, pick func(host.Entry) bool) (map[string]delayedRef, error) {
	copies := prefix("later", q.Transport)
	if q.Key != "" {
		copies = prefix("later", q.Transport, q.Key)
	}
	refs := map[string]delayedRef{}
	for kv, err := range e.scan(ctx, copies, "", messagePage) {
		if err != nil {
			return nil, err
		}
		// One whose copy is damaged is still found in the queue.
		if env := new(abi.Envelope); decode(kv.Name, kv.Value, env) == nil && pick(host.Entry{Envelope: env}) {
			refs[kv.Name] = delayedRef{identity{env.ID, env.Nonce}, env.Key}
		}
	}
	return refs, nil
}

// purgeJoined removes from their lines those of the delayed messages that have joined them since
// they were selected, and returns how many. The rest lose their copies as they leave the queue.
func (e *Engine) purgeJoined(ctx context.Context, transport string, delayed map[string]delayedRef) (purged int, err error) {
	if len(delayed) == 0 {
		return 0, nil
	}
	joined := maps.Clone(delayed)
	for kv, err := range e.scan(ctx, prefix("later", transport), "", messagePage) {
		if err != nil {
			return 0, err
		}
		delete(joined, kv.Name)
	}
	idsByKey, wanted := map[string][]string{}, map[identity]bool{}
	for _, ref := range joined {
		idsByKey[ref.key] = append(idsByKey[ref.key], ref.id)
		wanted[ref.identity] = true
	}
	isWanted := func(env *abi.Envelope) bool { return wanted[identity{env.ID, env.Nonce}] }
	for _, key := range slices.Sorted(maps.Keys(idsByKey)) {
		n, err := e.RemoveWaiting(ctx, transport, key, idsByKey[key], isWanted)
		if purged += n; err != nil {
			return purged, err
		}
	}
	return purged, nil
}
