package flow

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/chain"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/transport"
)

// traceHeaders keep a flow in one trace, across waits and workers.
var traceHeaders = []string{"traceparent", "tracestate"}

// begin makes a flow's record, and starts its first step.
func (e *Engine) begin(ctx context.Context, t *host.Transition, out host.Outgoing) error {
	env := out.Envelope
	name := nameOf(env)
	out.Receipt.Flow = name
	t.ExpectMissing(key("flow", name))
	earlier, err := e.load(ctx, t, name)
	if err != nil {
		return err
	}
	if earlier != nil {
		out.Receipt.ID, out.Receipt.Duplicate = earlier.head.ID, true
		return nil
	}

	f := &state{Engine: e, ctx: ctx, t: t, head: newHeader(name, env, e.now())}
	f.head.WindowBits = e.windows.next(f.head.Started)
	main := &f.head.Main
	main.Transport = out.Transport
	f.branches = map[string]*branch{"": main}
	f.emit(Event{Kind: EventStarted, Envelope: env})
	f.noteOrigin(main, env)
	if err := f.enter(main, out); err != nil {
		return t.Inconsistent(ctx, err) // the name may be taken after all, which makes this a duplicate
	}
	f.set(f.head.nameKey(), nameEntry{f.head.Type, f.head.age()})
	if err := f.keepFirstHook(env); err != nil {
		return err
	}
	f.save()
	return nil
}

func newHeader(name string, env *abi.Envelope, now time.Time) header {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", name, env.ID, env.Nonce, now.UnixMicro()))
	// With the time first, the keys of the flows that are running lie together in the store.
	run := fmt.Sprintf("%011x%x", now.UnixMilli(), sum[:8])
	h := header{Name: name, Run: run, ID: env.ID, Type: env.Type, Status: StatusRunning, Started: now}
	if len(env.Done) > 0 {
		h.Type = env.Done[0] // a chain has become a flow
	}
	h.Main = branch{place: place{Flow: name, Run: h.Run, Clock: now.UnixMicro()}, changed: true}
	for name, value := range env.Headers {
		if name = strings.ToLower(name); slices.Contains(traceHeaders, name) {
			if h.Trace == nil {
				h.Trace = map[string]string{}
			}
			h.Trace[name] = value
		}
	}
	return h
}

func (e *Engine) now() time.Time { return e.bus.Now().UTC().Truncate(time.Microsecond) }

// start admits a message that the engine has made, and enters it as b's current step.
func (f *state) start(b *branch, env *abi.Envelope) error {
	f.stamp(env, b.place)
	if len(f.head.Trace) > 0 {
		headers := maps.Clone(f.head.Trace)
		maps.Copy(headers, env.Headers)
		env.Headers = headers
	}
	// The context may be that of a signal's sender, whose values are not this flow's.
	out, err := f.t.Admit(withoutValues{f.ctx}, env, f.queueFor(b.place))
	if err != nil {
		return f.failToSend(b, env, err)
	}
	return f.enter(b, out)
}

// enter makes an admitted message b's current step.
func (f *state) enter(b *branch, out host.Outgoing) error {
	env := out.Envelope
	f.setPlan(b, env)
	if f.stops(b) {
		return f.cancelled(b, env.Results)
	}
	b.Transport = out.Transport
	f.stamp(env, b.place)
	switch env.Type {
	case abi.TypeGroup:
		return f.openGroup(b, env)
	case abi.TypeWait:
		return f.openWait(b, env)
	}

	if err := f.t.Send(f.ctx, out); err != nil {
		if f.indexed == "" && b.Path == "" && b.Step == 0 {
			return err // the flow is only beginning, so its sender can be told
		}
		return f.failToSend(b, env, err)
	}
	b.setPhase(queued)
	switch {
	case out.Delay != 0:
		return f.waitInQueue(b, env, ForDelay, out.Delay, env.Results)
	case env.Key != "" && env.Turn == nil: // the engine of keys has kept it back
		return f.setWaiting(b, &Waiting{For: ForKey, Type: env.Type, ID: env.ID, Transport: b.Transport, Key: env.Key, Since: f.now()})
	}
	return f.setWaiting(b, nil)
}

// failToSend fails a branch whose message cannot go out, unless that is a store's fault.
func (f *state) failToSend(b *branch, env *abi.Envelope, err error) error {
	_, outage := errors.AsType[*host.StoreError](err)
	_, conflict := errors.AsType[*transport.ConflictError](err)
	if outage || conflict {
		return err
	}
	return f.failStep(b, env, abi.Error{Kind: abi.KindPermanent, Code: host.FailureOf(err).Code, Message: "it could not be sent: " + err.Error()})
}

// proceed goes on from a group or a wait that has ended well, with its result.
func (f *state) proceed(b *branch, env *abi.Envelope, result abi.Value) error {
	results := env.Results
	if env.As != "" && result != nil {
		if err := f.checkRoom(env, result); err != nil {
			return f.failStep(b, env, abi.Error{Kind: abi.KindPermanent, Code: abi.CodeLimit, Message: err.Error()})
		}
		results = merged(results, map[string]abi.Value{env.As: result})
	}
	f.t.Delete(f.key("held", b.Path))
	b.Group, b.GroupWidth, b.Reported, b.Doomed = "", 0, false, false
	if !env.HasSteps() {
		return f.succeed(b, result, results)
	}

	step, err := chain.Next(env)
	if err != nil {
		return f.failToSend(b, env, err)
	}
	f.t.Stamp(step, env, "step", 0)
	step.Results, step.Failed = results, env.Failed
	b.Step++
	b.setPhase(advancing)
	return f.start(b, step)
}

// checkRoom says why the steps after env cannot carry a result.
func (f *state) checkRoom(env *abi.Envelope, result abi.Value) error {
	data, err := env.AppendCBOR(nil)
	if err != nil {
		return err
	}
	if limit := f.bus.MaxMessageSize(); len(data)+len(result) > limit {
		return errTooLarge(env.As, limit)
	}
	return result.Check()
}

func errTooLarge(as string, limit int) error {
	return fmt.Errorf("with the result %q the message is over the size limit of %d bytes; keep less, or leave out as", as, limit)
}

// waitInQueue notes that b's message is queued and is not due yet.
func (f *state) waitInQueue(b *branch, env *abi.Envelope, reason Reason, delay time.Duration, results map[string]abi.Value) error {
	if b.Path == "" && len(results) > 0 {
		// A cancel may have to end the flow without this message, and the undos need its results.
		held := stub(env)
		held.Results = results
		if err := f.setEnvelope(f.key("held", b.Path), held); err != nil {
			return err
		}
	}
	now := f.now()
	return f.setWaiting(b, &Waiting{For: reason, Type: env.Type, ID: env.ID, Transport: b.Transport, Key: env.Key, Since: now, Until: now.Add(delay)})
}

// setWaiting records the signal or the time that b waits for, or with nil that there is none.
func (f *state) setWaiting(b *branch, w *Waiting) error {
	if w == nil && b.Waiting == nil {
		return f.setIdle(b, false)
	}
	b.Waiting, b.changed = w, true
	if w == nil {
		f.t.Delete(f.key("waiting", b.Path))
		return f.setIdle(b, false)
	}
	w.Branch = b.Path
	f.set(f.key("waiting", b.Path), w)
	return f.setIdle(b, w.For == ForSignal || w.For == ForDelay)
}

// setIdle passes on that b has stopped or started working. A flow whose main branch is idle
// has the status Waiting.
func (f *state) setIdle(b *branch, idle bool) error {
	if b.Idle == idle {
		return nil
	}
	b.Idle, b.changed = idle, true
	switch {
	case b.Detached:
	case b.Role == RoleBranch:
		return f.reportToGroup(b)
	case b.Path == "" && idle:
		f.setStatus(StatusWaiting)
	case b.Path == "":
		f.setStatus(StatusRunning)
	}
	return nil
}

// setPhase marks b as changed only if the phase is new, so that a group's branches need no
// record until their first message has run.
func (b *branch) setPhase(p phase) {
	if b.Phase != p {
		b.Phase, b.changed = p, true
	}
}

type withoutValues struct{ context.Context }

func (withoutValues) Value(any) any { return nil }
