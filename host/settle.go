package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// A part is what a flow commits to one store.
type part struct {
	store *store
	sends []*send
	transport.Settle
}

// parts is a flow's settle, split by store.
type parts []*part

func (ps *parts) of(s *store) *part {
	for _, p := range *ps {
		if p.store == s {
			return p
		}
	}
	p := &part{store: s}
	*ps = append(*ps, p)
	return p
}

// remove takes out the part for s, which may be empty.
func (ps *parts) remove(s *store) *part {
	p := ps.of(s)
	*ps = slices.DeleteFunc(*ps, func(other *part) bool { return other == p })
	return p
}

func split(sends []send) parts {
	var ps parts
	for i := range sends {
		p := ps.of(sends[i].to.store)
		p.sends, p.Send = append(p.sends, &sends[i]), append(p.Send, sends[i].msg)
	}
	return ps
}

// A commitFunc commits one part. Its error is transport.ErrLeaseLost, a
// *transport.ConflictError or a *StoreError.
type commitFunc func(context.Context, *part) error

// commitOnce is for callers who would rather hear of an outage than wait it out.
func commitOnce(ctx context.Context, p *part) error {
	return p.finish(p.store.commits.Commit(ctx, p.Settle))
}

func (p *part) finish(result transport.Result) error {
	switch err := result.Err; {
	case err == nil:
		confirm(p.sends, result)
		return nil
	case errors.Is(err, transport.ErrLeaseLost) || conflictOf(err) != nil:
		return err
	case p.Lease != nil:
		return &StoreError{fmt.Sprintf("settling on %q", p.Lease.Queue), err}
	case len(p.Send) > 0:
		return &StoreError{fmt.Sprintf("sending to %q", p.Send[0].Queue), err}
	default:
		return &StoreError{"writing state", err}
	}
}

func conflictOf(err error) *transport.ConflictError {
	conflict, _ := errors.AsType[*transport.ConflictError](err)
	return conflict
}

// An ack is the part of a settle that removes the delivered message.
type ack struct {
	from  *endpoint
	lease *transport.Lease
	env   *abi.Envelope
}

// settle stores what the flow did and then, if it has one, acks its delivery.
//
// In one store that is one commit. Across stores state goes first, as only it can
// be refused, and the ack last, so that a crash in between loses nothing.
func (f *flow) settle(ctx context.Context, a *ack, commit commitFunc) error {
	rest := split(f.sends)
	if reads, writes := f.state.net(); len(reads)+len(writes) > 0 {
		state := rest.of(f.bus.state.store)
		state.Reads, state.Writes = reads, writes
		if a != nil && len(rest) == 1 && state.store == a.from.store {
			if f.bus.manyStores {
				a.guard(state, nil) // the message may be a repeat, sent from another store
			}
		} else {
			rest.remove(state.store)
			if a != nil {
				a.guard(state, rest)
			}
			if err := commit(ctx, state); err != nil {
				return err
			}
		}
	}
	return rest.commit(ctx, a, commit)
}

func (ps parts) commit(ctx context.Context, a *ack, commit commitFunc) error {
	if a != nil {
		last := ps.remove(a.from.store)
		last.Lease = a.lease
		ps = append(ps, last)
	}
	for _, p := range ps {
		if err := commit(ctx, p); err != nil {
			return err
		}
	}
	return nil
}
