package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// Dispatch sends a routed message, and returns once it is durable. It handles an
// inline one, with whatever that defers, and returns each handler's result.
//
// The error is an [*InvalidError] if nothing was done, a [*StoreError] if a store
// did not confirm, and holds a [*HandlerFailedError] or a [*DeferredError] if a
// handler failed. What other handlers got done stands in that case.
//
// From inside a handler use [Call.Dispatch] or [Call.DispatchNested]: this method
// knows nothing of the attempt, and so is not one of its effects.
func (b *Bus) Dispatch(ctx context.Context, m abi.Message) (abi.Receipt, error) {
	env, to, err := b.open(ctx, m)
	if err != nil {
		return abi.Receipt{}, err
	}
	return b.dispatch(ctx, env, to)
}

// DispatchAll dispatches messages in order, with one commit for each run of routed
// ones. If any is invalid it dispatches none, and the error's Field starts with its
// index, as in "[3].type".
//
// A handler's failure does not stop the rest, and the errors are joined. A store's
// does, and the receipts are then those of the messages before it.
func (b *Bus) DispatchAll(ctx context.Context, messages []abi.Message) ([]abi.Receipt, error) {
	envs, routes := make([]*abi.Envelope, len(messages)), make([][]*endpoint, len(messages))
	for i, m := range messages {
		var err error
		if envs[i], routes[i], err = b.open(ctx, m); err != nil {
			if refusal, ok := errors.AsType[*InvalidError](err); ok {
				err = refusal.within(fmt.Sprintf("[%d]", i))
			}
			return nil, err
		}
	}

	receipts := make([]abi.Receipt, len(messages))
	var errs []error
	for start, end := 0, 0; start < len(messages); start = end {
		for end < len(messages) && !runsAtOnce(routes[end]) {
			end++
		}
		var err error
		if end > start {
			err = b.sendMany(ctx, envs[start:end], routes[start:end], receipts[start:end])
		} else {
			receipts[start], err = b.dispatch(ctx, envs[start], routes[start])
			end++
		}
		if errs = append(errs, err); err != nil && receipts[start].ID == "" {
			return receipts[:start], errors.Join(errs...)
		}
	}
	return receipts, errors.Join(errs...)
}

// DispatchTx sends a message inside the caller's own transaction, so that it is
// stored only if that commits. The message must be routed to the transaction's
// store alone. Observers do not see it sent.
func (b *Bus) DispatchTx(ctx context.Context, tx transport.Tx, m abi.Message) (abi.Receipt, error) {
	env, to, err := b.open(ctx, m)
	if err != nil {
		return abi.Receipt{}, err
	}
	if runsAtOnce(to) {
		return abi.Receipt{}, invalid("transports", "%s runs at once, which a transaction cannot undo; route it to a transport with a store", env.Type)
	}
	var receipt abi.Receipt
	f := (&session{bus: b}).newFlow()
	if err := f.sendAll(env, to, &receipt); err != nil {
		return abi.Receipt{}, err
	}
	ps := split(f.sends)
	if len(ps) > 1 {
		return abi.Receipt{}, invalid("transports", "%s goes to several stores, and a transaction is in one", env.Type)
	}
	err = ps[0].finish(tx.Send(ctx, ps[0].store.Store, ps[0].Send))
	return receipt, err
}

// Check returns the error with which Dispatch would refuse m, if OnDispatch left it
// alone, and whether it would handle m itself rather than only send it.
func (b *Bus) Check(m abi.Message) (inline bool, err error) {
	env, err := abi.NewEnvelope(m)
	if err != nil {
		return false, invalidField("body", err)
	}
	to, err := b.checkAndRoute(env)
	return err == nil && runsAtOnce(to), err
}

// open makes the envelope of a message that stems from no other, and routes it.
func (b *Bus) open(ctx context.Context, m abi.Message) (*abi.Envelope, []*endpoint, error) {
	env, err := abi.NewEnvelope(m)
	if err != nil {
		return nil, nil, invalidField("body", err)
	}
	b.stampFirst(env)
	if err := b.announce(ctx, env); err != nil {
		return nil, nil, err
	}
	to, err := b.checkAndRoute(env)
	return env, to, err
}

func (b *Bus) checkAndRoute(env *abi.Envelope) ([]*endpoint, error) {
	if _, err := b.check(env); err != nil {
		return nil, err
	}
	to, _ := b.route(env, env.HasSteps()) // check has found that it can go there
	return to, nil
}

// dispatch returns an empty receipt if nothing is known to be committed.
func (b *Bus) dispatch(ctx context.Context, env *abi.Envelope, to []*endpoint) (abi.Receipt, error) {
	receipts := make([]abi.Receipt, 1)
	if !runsAtOnce(to) {
		err := b.sendMany(ctx, []*abi.Envelope{env}, [][]*endpoint{to}, receipts)
		return receipts[0], err
	}
	if err := ctx.Err(); err != nil {
		return abi.Receipt{}, err
	}
	settled, err := (&session{bus: b}).complete(ctx, func(f *flow, doomed *Failure) error {
		receipts[0] = abi.Receipt{ID: env.ID}
		j := job{env: env, receipt: &receipts[0], doomed: doomed}
		if doomed != nil {
			return f.deliver(ctx, j, nil)
		}
		return f.deliver(ctx, j, to)
	})
	if !settled {
		return abi.Receipt{}, err
	}
	return receipts[0], err
}

// sendMany stores messages that are all routed to queues.
func (b *Bus) sendMany(ctx context.Context, envs []*abi.Envelope, routes [][]*endpoint, receipts []abi.Receipt) error {
	f := (&session{bus: b}).newFlow()
	for i, env := range envs {
		if err := f.sendAll(env, routes[i], &receipts[i]); err != nil {
			return err
		}
	}
	if err := f.settle(ctx, nil, commitOnce); err != nil {
		clear(receipts)
		return err
	}
	f.publish()
	return nil
}
