package host

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/wasmbus/wasmbus/abi"
)

// nesting is what a nested message has that others do not.
type nesting struct {
	// aside collects its failure, its parking and its hook, which are settled at once.
	aside *flow
	// outer stands for its place in the attempts around it, so that each firing of
	// its hook has an id of its own.
	outer string
}

// DispatchNested dispatches a message at once, and waits for it.
//
// An inline one is tried once. It sees this handler's writes, and its effects, its
// next step among them, join this handler's. If it fails its hook fires at once.
// A routed one is sent at once. Neither that hook nor that send is undone if this
// handler then fails, so each can repeat with its retries.
func (c *Call) DispatchNested(ctx context.Context, m abi.Message) (abi.Receipt, error) {
	a, f := c.attempt, c.attempt.flow
	if a.job.depth >= MaxDepth {
		return abi.Receipt{}, overLimit("", "nested dispatches go more than the limit of %d deep", MaxDepth)
	}
	env, err := abi.NewEnvelope(m)
	if err != nil {
		return abi.Receipt{}, invalidField("body", err)
	}
	a.stampFrom(env, roleNested, c.Handler(), c.nested)
	c.nested++
	if err := f.bus.announce(ctx, env); err != nil {
		return abi.Receipt{}, err
	}
	to, err := f.bus.checkAndRoute(env)
	if err != nil {
		return abi.Receipt{}, err
	}

	receipts := []abi.Receipt{{ID: env.ID}}
	if err := f.bus.sendMany(ctx, []*abi.Envelope{env}, [][]*endpoint{to}, receipts); err != nil {
		return abi.Receipt{}, f.suffer(ctx, err)
	}
	if runsAtOnce(to) {
		err = c.runNested(ctx, env, to, &receipts[0])
	}
	return receipts[0], err
}

func (c *Call) runNested(ctx context.Context, env *abi.Envelope, to []*endpoint, receipt *abi.Receipt) error {
	outer, f := c.attempt.job, c.attempt.flow
	side := &session{bus: f.bus, baseDepth: c.Depth() + 1}
	j := job{env: env, receipt: receipt, depth: outer.depth + 1, nested: &nesting{aside: side.newFlow()}}
	if outer.nested != nil {
		j.nested.outer = outer.nested.outer
	}
	j.nested.outer = derive(j.nested.outer, outer.env.ID, outer.from, turn(outer.env), c.Handler(), strconv.Itoa(c.nested))

	atOnce := slices.DeleteFunc(slices.Clone(to), func(e *endpoint) bool { return !e.sync() })
	if err := f.deliver(ctx, j, atOnce); err != nil {
		return err
	}
	if f.overflow != nil {
		return f.overflow
	}
	return f.settleAside(ctx, j.nested, env.Nonce)
}

// settleAside fires the hook of a nested message that failed, parks it if it has a
// place, and returns its error with the hook's.
func (f *flow) settleAside(ctx context.Context, n *nesting, nonce string) error {
	// A run after a state conflict is the same attempt, so it gives up on nothing twice.
	aside, key := n.aside, n.outer+nonce
	if len(aside.deferred)+len(aside.sends) == 0 || f.gaveUp[key] || f.void() {
		return join(aside.errs...)
	}
	settled, err := aside.complete(ctx, func(side *flow, doomed *Failure) error {
		if doomed != nil {
			return doomed
		}
		side.keys.Impatient = true // the flow that waits for this one may hold its keys
		side.deferred, side.sends = slices.Clone(aside.deferred), slices.Clone(aside.sends)
		side.events = slices.Clone(aside.events)
		return nil
	})
	if !settled {
		return errors.Join(join(aside.errs...), f.suffer(ctx, err))
	}
	if f.gaveUp == nil {
		f.gaveUp = map[string]bool{}
	}
	f.gaveUp[key] = true
	return join(append(aside.errs, err)...)
}

// suffer notes that a handler was given a store's error, and returns it. A handler
// that ran out of time has met no outage.
func (f *flow) suffer(ctx context.Context, err error) error {
	if _, ok := errors.AsType[*StoreError](err); ok && ctx.Err() == nil {
		f.outage = err
	}
	return err
}
