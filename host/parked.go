package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// takeLease covers one page of a retry or a removal. Nothing renews it.
const takeLease = 2 * time.Minute

// Retry moves the parked messages that match back to where they failed, each with a
// fresh retry budget and with its chain, its hook and its records of success. One
// that failed on a sync transport is handled at once. It returns how many it moved,
// and tells progress, if that is not nil, as it goes.
//
// A message that cannot go back, as when its origin has left the config, stays
// parked. The error names the first of those.
func (b *Bus) Retry(ctx context.Context, name string, filter Filter, progress func(done int)) (int, error) {
	return b.takeAll(ctx, name, filter, progress, b.replay)
}

// Remove deletes the messages that match and that no worker holds. It reports as Retry does.
func (b *Bus) Remove(ctx context.Context, name string, filter Filter, progress func(done int)) (int, error) {
	return b.takeAll(ctx, name, filter, progress, func(context.Context, *endpoint, *abi.Envelope) (*flow, error) {
		return (&session{bus: b}).newFlow(), nil
	})
}

// A takeFunc returns the flow that replaces a message taken from a queue.
type takeFunc func(ctx context.Context, from *endpoint, env *abi.Envelope) (*flow, error)

func (b *Bus) takeAll(ctx context.Context, name string, filter Filter, progress func(int), replace takeFunc) (int, error) {
	e, lister, err := b.lister(name)
	if err != nil {
		return 0, err
	}
	// A retried message may be parked again before the walk ends. The count and the
	// time keep it from being retried twice.
	began := b.now()
	counts, err := b.Count(ctx, name)
	if err != nil {
		return 0, err
	}
	left, done := counts.Total(), 0
	var refusal error
	for page, err := range pages(ctx, lister, name, filter) {
		if err != nil {
			return done, err
		}
		var keys []string
		for _, item := range page[:min(len(page), left)] {
			if env, _ := b.decode(e, item.Data, item.Foreign); env.Replays == 0 || !env.ParkedAt.After(began) {
				keys = append(keys, item.Key)
			}
		}
		taken, err := lister.Take(ctx, name, keys, takeLease)
		if err != nil {
			return done, &StoreError{fmt.Sprintf("taking from %q", name), err}
		}
		for _, err := range b.replaceAll(ctx, e, taken, replace) {
			if err == nil {
				done++
			} else if refusal == nil {
				refusal = err
			}
		}
		if progress != nil {
			progress(done)
		}
		_, down := errors.AsType[*StoreError](refusal)
		if left -= len(page); left <= 0 || down {
			break
		}
	}
	return done, refusal
}

// replaceAll settles a page, in order, and gives back what it could not.
func (b *Bus) replaceAll(ctx context.Context, e *endpoint, taken []transport.Delivery, replace takeFunc) []error {
	envs, flows, errs := make([]*abi.Envelope, len(taken)), make([]*flow, len(taken)), make([]error, len(taken))
	elsewhere, acks := make([]*part, len(taken)), make([]*part, len(taken))
	for i := range taken {
		d := &taken[i]
		envs[i], _ = b.decode(e, d.Data, d.Foreign)
		if flows[i], errs[i] = replace(ctx, e, envs[i]); errs[i] != nil {
			continue
		}
		if f := flows[i]; f.home != nil { // handlers ran, and the next ones must see their writes
			errs[i] = f.settle(context.WithoutCancel(ctx), &ack{from: e, lease: &d.Lease, env: envs[i]}, commitOnce)
			f.keys.Release()
			continue
		}
		ps := split(flows[i].sends) // at most one message
		acks[i] = ps.remove(e.store)
		if acks[i].Lease = &d.Lease; len(ps) > 0 {
			elsewhere[i] = ps[0]
		}
	}
	commitTogether(elsewhere, errs)
	commitTogether(acks, errs)

	giveBacks := make([]*part, len(taken))
	for i, err := range errs {
		if err == nil {
			flows[i].publish()
			errs[i] = flows[i].runAfterwards(ctx)
			continue
		}
		giveBacks[i] = &part{store: e.store, Settle: transport.Settle{Lease: &taken[i].Lease, GiveBack: true}}
		errs[i] = fmt.Errorf("%s %s stays where it is: %w", envs[i].Type, envs[i].ID, err)
	}
	commitTogether(giveBacks, make([]error, len(taken))) // failing that, the leases expire
	return errs
}

// commitTogether commits each part that is not nil and has no error yet, and sets its error.
func commitTogether(ps []*part, errs []error) {
	waits := make([]func() transport.Result, len(ps))
	for i, p := range ps {
		if p != nil && errs[i] == nil {
			waits[i] = p.store.commits.Start(p.Settle)
		}
	}
	for i, wait := range waits {
		if wait != nil {
			errs[i] = ps[i].finish(wait())
		}
	}
}

func (b *Bus) replay(ctx context.Context, from *endpoint, parked *abi.Envelope) (*flow, error) {
	if parked.Origin == "" {
		return nil, invalid("", "it is not parked, so it has no origin to go back to")
	}
	origin, err := b.endpoint(parked.Origin)
	if err != nil {
		return nil, invalidField("origin", err)
	}
	env := *parked
	revive(&env)
	env.Origin = ""

	if origin.sync() {
		// With no caller to take a failure, whatever fails is parked again at once.
		home := &endpoint{Transport: Transport{Name: origin.Name}, failure: from}
		return (&session{bus: b, home: home}).play(ctx, func(f *flow, doomed *Failure) error {
			f.run(ctx, job{env: &env, from: cameThrough(&env, origin.Name), doomed: doomed})
			return nil
		})
	}
	f := (&session{bus: b}).newFlow()
	s, err := newSend(origin, &env, 0)
	if env.Raw != nil {
		s, err = send{to: origin, msg: transport.Message{Queue: origin.Name, Data: env.Raw, ID: env.ID, Type: env.Type}}, nil
	}
	f.sends = append(f.sends, s)
	f.note(Event{Kind: Sent, Envelope: &env, Transport: origin.Name})
	return f, err
}
