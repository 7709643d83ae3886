package host

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/settle"
	"github.com/wasmbus/wasmbus/host/internal/topology"
	"github.com/wasmbus/wasmbus/transport"
)

// takeLease covers one page of a retry or a removal. Nothing renews it.
const takeLease = 2 * time.Minute

// An action is what an operator does with the messages that they select.
type action int

const (
	retryAction action = iota
	// forceAction retries even what an engine would hold back.
	forceAction
	removeAction
)

// Retry moves the parked messages that match back to where they failed, each with a
// fresh retry budget and with its chain, its hook and its records of success. One
// that failed on a sync transport is handled at once. It returns how many it moved,
// and tells progress, if that is not nil, as it goes.
//
// A message that cannot go back, as when its origin has left the config or its flow has
// been undone, stays parked. The error names the first of those.
func (b *Bus) Retry(ctx context.Context, name string, filter Filter, progress func(done int)) (int, error) {
	return b.actOnAll(ctx, name, filter, progress, retryAction)
}

// Remove deletes the messages that match and that no worker holds. It reports as Retry does.
func (b *Bus) Remove(ctx context.Context, name string, filter Filter, progress func(done int)) (int, error) {
	return b.actOnAll(ctx, name, filter, progress, removeAction)
}

// actOnAll selects first and acts afterwards, so a retried message that is parked again at
// once is not taken a second time.
func (b *Bus) actOnAll(ctx context.Context, name string, filter Filter, progress func(int), act action) (int, error) {
	s := &Selection{bus: b}
	if err := s.add(ctx, name, filter, nil); err != nil {
		return 0, err
	}
	return s.apply(ctx, progress, act)
}

// actOnKeys takes the messages with these keys from a queue, and acts on them in order. It
// skips those that are gone or leased. It returns an error, or nil, for each that it took,
// and gives back those that failed.
func (b *Bus) actOnKeys(ctx context.Context, queue *topology.Transport, lister transport.Lister, keys []string, act action) ([]error, error) {
	taken, err := lister.Take(ctx, queue.Name, keys, takeLease)
	if err != nil {
		return nil, &StoreError{fmt.Sprintf("taking from %q", queue.Name), err}
	}
	envs, errs := make([]*abi.Envelope, len(taken)), make([]error, len(taken))
	settled := make([]bool, len(taken))
	var moves []*run
	var moved []int
	for i := range taken {
		envs[i], _ = b.decode(cmp.Or(queue.EntranceOf, queue), taken[i].Data, taken[i].Foreign)
		if act == removeAction {
			envs[i] = unwrapped(envs[i])
		}
		s := b.newRemoval(queue, &taken[i], envs[i])
		if act != removeAction {
			if s, errs[i] = b.newRetry(queue, &taken[i], envs[i], act == forceAction); errs[i] != nil {
				continue
			}
		}
		if s.policy != noPolicy || b.concernsEngines(envs[i]) {
			// It runs handlers or engines, whose writes the next message must see.
			settled[i], errs[i] = s.driveForCaller(ctx)
			continue
		}
		s.begin(ctx)
		if errs[i] = s.current.aborted; errs[i] == nil {
			moves, moved = append(moves, s.current), append(moved, i)
		}
	}
	for n, err := range settleMoves(moves) {
		settled[moved[n]], errs[moved[n]] = err == nil, err
	}

	giveBacks := make([]*settle.Part, len(taken))
	for i := range taken {
		if !settled[i] {
			giveBacks[i] = settle.GiveBack(queue, &taken[i].Lease)
			errs[i] = fmt.Errorf("%s %s stays where it is: %w", envs[i].Type, envs[i].ID, errs[i])
		}
	}
	settle.CommitParts(giveBacks) // failing that, the leases expire
	return errs, nil
}

// unwrapped returns the message inside env, if a worker of an earlier version could not decode
// it and parked its bytes. An engine may be waiting for that message.
func unwrapped(env *abi.Envelope) *abi.Envelope {
	inner := new(abi.Envelope)
	if env.Raw == nil || inner.UnmarshalCBOR(env.Raw) != nil {
		return env
	}
	return inner
}

// settleMoves settles runs that only send and ack. They cannot conflict, so they share commits.
func settleMoves(moves []*run) []error {
	plans := make([]*settle.Plan, len(moves))
	for i, r := range moves {
		plans[i] = &r.plan
	}
	errs := settle.CommitAll(plans)
	for i, r := range moves {
		if errs[i] = publicError(errs[i]); errs[i] == nil {
			r.publish()
		}
	}
	return errs
}
