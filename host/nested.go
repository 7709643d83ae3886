package host

import (
	"context"
	"errors"
	"slices"

	"github.com/wasmbus/wasmbus/abi"
)

// nesting is what a nested message has that others do not.
type nesting struct {
	// aside collects its failure, its parking and its hook, which are settled at once.
	aside *flow
	// outer tells apart the attempts around it, so that each firing of its hook has
	// an id of its own.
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
		return abi.Receipt{}, f.suffer(err)
	}
	if runsAtOnce(to) {
		err = c.runNested(ctx, env, to, &receipts[0])
	}
	return receipts[0], err
}

func (c *Call) runNested(ctx context.Context, env *abi.Envelope, to []*endpoint, receipt *abi.Receipt) error {
	outer, f := c.attempt.job, c.attempt.flow
	j := job{env: env, receipt: receipt, depth: outer.depth + 1, lift: outer.lift}
	side := &session{bus: f.bus, baseDepth: j.depth, baseLift: j.lift}
	j.nested = &nesting{aside: side.newFlow(), outer: turn(outer.env)}
	if outer.nested != nil {
		j.nested.outer = outer.nested.outer + "/" + j.nested.outer
	}

	atOnce := slices.DeleteFunc(slices.Clone(to), func(e *endpoint) bool { return !e.sync() })
	if err := f.deliver(ctx, j, atOnce); err != nil {
		return err
	}
	if f.overflow != nil {
		return f.overflow
	}
	return f.settleAside(ctx, j.nested.aside)
}

// settleAside fires the hook of a nested message that failed, parks it if it has a
// place, and returns its error with the hook's.
func (f *flow) settleAside(ctx context.Context, aside *flow) error {
	// A run after a state conflict is the same attempt, so it fires nothing twice.
	hooks := slices.DeleteFunc(aside.deferred, func(d deferred) bool { return f.fired[d.env.ID] })
	if len(hooks)+len(aside.sends) == 0 || f.interrupted() {
		return aside.err()
	}
	done, err := aside.complete(ctx, func(side *flow, doomed *Failure) error {
		if doomed != nil {
			return doomed
		}
		side.keys.Impatient = true // the flow that waits for this one may hold its keys
		side.deferred, side.sends = slices.Clone(hooks), slices.Clone(aside.sends)
		side.events, side.errs = slices.Clone(aside.events), slices.Clone(aside.errs)
		return nil
	})
	if err != nil {
		return errors.Join(aside.err(), f.suffer(err))
	}
	for _, d := range hooks {
		if f.fired == nil {
			f.fired = map[string]bool{}
		}
		f.fired[d.env.ID] = true
	}
	return done.err()
}

// suffer notes that a handler was given a store's error, and returns it.
func (f *flow) suffer(err error) error {
	if _, ok := errors.AsType[*StoreError](err); ok {
		f.outage = err
	}
	return err
}

// interrupted reports whether the worker has stopped the flow, whose failures then
// say nothing about its messages.
func (s *session) interrupted() bool { return s.seat != nil && s.seat.ctx.Err() != nil }
