package keys

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

const (
	// recordPage is how many small records are listed at once, and messagePage how many messages.
	recordPage  = 1000
	messagePage = 50
	// purgeBatch is how many messages one commit removes.
	purgeBatch = 200
)

// Count returns how many of a transport's messages wait for their key. They are in no queue
// yet, so [host.Bus.Count] leaves them out. The time that it takes grows with the number of
// keys that have messages, not with the number of messages.
func (e *Engine) Count(ctx context.Context, transport string) (int, error) {
	waiting, err := e.count(ctx, transport)
	if err != nil {
		return 0, err
	}
	arriving, err := e.bus.CountArriving(ctx, transport)
	return waiting + arriving, err
}

// count counts the waiting messages of a transport, or of one of its keys.
func (e *Engine) count(ctx context.Context, names ...string) (n int, err error) {
	lines, err := e.summarize(ctx, names...)
	for _, l := range lines {
		n += l.backlog
	}
	return n, err
}

// A summary says how a line stands.
type summary struct {
	// since is when its oldest turn began.
	since   time.Time
	backlog int
}

// summarize reads the lines that have a front message: all, those of a transport, or that of one key.
func (e *Engine) summarize(ctx context.Context, names ...string) (map[lineID]summary, error) {
	fronts := map[lineID]front{}
	err := eachRecord(ctx, e, prefix("front", names...), func(id lineID, f front) error {
		fronts[id] = f
		return nil
	})
	if err != nil {
		return nil, err
	}
	lines := map[lineID]summary{}
	err = eachRecord(ctx, e, prefix("back", names...), func(id lineID, b back) error {
		if f := fronts[id]; len(f.Tokens) > 0 {
			backlog := max(b.Next-f.Next-f.Purged, 0) // the line may have ended and begun again between the lists
			lines[id] = summary{timeOfToken(f.Tokens[0]), int(backlog)}
		}
		return nil
	})
	return lines, err
}

// Waiting yields a transport's messages that are in their key's line, key by key and each key's
// in order. An error is the last thing that it yields. [Engine.List] yields all the others too.
//
// For wasmbus's own use; it may change.
func (e *Engine) Waiting(ctx context.Context, transport string) iter.Seq2[host.Entry, error] {
	return e.waiting(ctx, transport, "", "")
}

// waiting is Waiting for one key, if that is not empty, and for the entries after a cursor.
func (e *Engine) waiting(ctx context.Context, transport, key, after string) iter.Seq2[host.Entry, error] {
	names := []string{transport}
	if key != "" {
		names = append(names, key)
	}
	return func(yield func(host.Entry, error) bool) {
		for kv, err := range e.scan(ctx, prefix("wait", names...), after, messagePage) {
			entry := host.Entry{Envelope: new(abi.Envelope), Transport: transport, Cursor: kv.Name}
			if err == nil {
				err = decode(kv.Name, kv.Value, entry.Envelope)
			}
			if !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

// RemoveWaiting is called by [host.Bus.RemoveWaiting].
//
// For wasmbus's own use; it may change.
func (e *Engine) RemoveWaiting(ctx context.Context, transport, key string, ids []string, match func(*abi.Envelope) bool) (int, error) {
	wanted := map[string]int{}
	for _, id := range ids {
		wanted[id]++
	}
	var refs []ref
	for kv, err := range e.scan(ctx, prefix("wait", transport, key), "", messagePage) {
		if err != nil {
			return 0, err
		}
		env := new(abi.Envelope)
		if decode(kv.Name, kv.Value, env) == nil && wanted[env.ID] > 0 && match(env) {
			wanted[env.ID]--
			refs = append(refs, ref{kv.Name, env.ID, env.Nonce})
		}
		if len(refs) == len(ids) {
			break
		}
	}
	return e.purge(ctx, transport, refs, func(int) {})
}

// A ref names a waiting message, without holding its body.
type ref struct{ cursor, id, nonce string }

func refOf(entry host.Entry) ref { return ref{entry.Cursor, entry.Envelope.ID, entry.Envelope.Nonce} }

// purge removes waiting messages of a transport, and returns how many. It skips those that
// have had their turn since they were listed.
func (e *Engine) purge(ctx context.Context, transport string, refs []ref, progress func(done int)) (purged int, err error) {
	for batch := range slices.Chunk(refs, purgeBatch) {
		var n int
		err := e.bus.Transact(ctx, func(t *host.Transition) error {
			n = 0
			for _, ref := range batch {
				found, err := e.purgeOne(ctx, t, transport, ref)
				if err != nil {
					return err
				}
				if found {
					n++
				}
			}
			return nil
		})
		if err != nil {
			return purged, err
		}
		purged += n
		progress(purged)
	}
	return purged, nil
}

func (e *Engine) purgeOne(ctx context.Context, t *host.Transition, transport string, ref ref) (found bool, err error) {
	value, err := t.Get(ctx, stateKey(ref.cursor))
	if value == nil {
		return false, err
	}
	env := new(abi.Envelope)
	// A line that ends and begins again gives its numbers to other messages.
	if err := decode(ref.cursor, value, env); err != nil || env.ID != ref.id || env.Nonce != ref.nonce {
		return false, err
	}
	l := e.line(ctx, t, transport, env.Key)
	var f front
	if _, err := l.get(l.key("front", ""), &f); err != nil {
		return false, err
	}
	f.Purged++
	t.Set(l.key("front", ""), encode(f), 0)
	t.Delete(stateKey(ref.cursor))
	return true, t.Removed(ctx, env)
}

// scan yields the keys that start with prefix, a page at a time. A bus with no state has none.
func (e *Engine) scan(ctx context.Context, prefix, after string, size int) iter.Seq2[host.KeyValue, error] {
	return func(yield func(host.KeyValue, error) bool) {
		for e.bus.KeepsState() {
			var page []host.KeyValue
			err := e.bus.Transact(ctx, func(t *host.Transition) (err error) {
				page, err = t.List(ctx, scope, prefix, after, size)
				return err
			})
			if err != nil {
				yield(host.KeyValue{}, err)
				return
			}
			for _, kv := range page {
				if !yield(kv, nil) {
					return
				}
				after = kv.Name
			}
			if len(page) < size {
				return
			}
		}
	}
}

// eachRecord decodes the records whose names start with prefix, and gives each to visit.
func eachRecord[R any](ctx context.Context, e *Engine, prefix string, visit func(lineID, R) error) error {
	for kv, err := range e.scan(ctx, prefix, "", recordPage) {
		if err != nil {
			return err
		}
		var record R
		if err := decode(kv.Name, kv.Value, &record); err != nil {
			return err
		}
		if err := visit(lineOfName(kv.Name), record); err != nil {
			return err
		}
	}
	return nil
}
