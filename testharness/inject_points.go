package testharness

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin/database"
	"github.com/wasmbus/wasmbus/internal/product/app"
)

// This file has the points at which faults strike around each handler, and between a test's
// steps. The others are in faultyStore, network.RoundTrip and Harness.databaseFault.

// othersAreDue reports whether the running consume has a message that no worker holds.
func (h *Harness) othersAreDue(ctx context.Context) bool {
	return slices.ContainsFunc(h.consuming, func(name string) bool {
		counts, _ := h.store.Count(ctx, name) // nothing in memory can fail
		return counts.Ready > 0
	})
}

// runWithFaults runs one handler, with the faults that can strike before and after it.
func (h *Harness) runWithFaults(ctx context.Context, call *host.Call, next func(context.Context, *host.Call) error) error {
	env := call.Envelope()
	if h.strikes(Fail, env.Type) {
		return errors.New("injected failure")
	}
	if h.strikes(GiveUp, env.Type) {
		return host.Permanent(errors.New("injected failure for good"))
	}
	err := next(ctx, call)
	// The calls of a batch run at once, so their points would come in no fixed order.
	if h.store == nil || h.takesBatches(call.Handler()) {
		return err
	}
	// These do not use ctx, whose values would make their messages part of this one's work.
	if env.Place != nil && env.Failed == nil && h.strikes(Cancel, env.Flow) {
		if _, cancelErr := h.bus.Dispatch(h.t.Context(), abi.Message{Cancel: env.Flow}); cancelErr != nil {
			return cancelErr
		}
	}
	if overlapErr := h.maybeOverlap(ctx, call); overlapErr != nil {
		return overlapErr
	}
	return err
}

// maybeOverlap is the point at which another delivery can run, between a handler and its settle.
func (h *Harness) maybeOverlap(ctx context.Context, call *host.Call) (err error) {
	// A bus makes its own deliveries wait for a call that is nested or has written state. So
	// then the other delivery runs on a second bus, as it would in another process.
	needsPeer := call.Depth() > 0
	// The caller of a nested message may hold locks that the other delivery would wait for.
	mayHoldLocks := call.OutcomeRecord().Nested() && len(h.app.Databases) > 0
	if h.overlapping || mayHoldLocks || !h.othersAreDue(ctx) || !h.strikes(Overlap, call.Envelope().Type) {
		return nil
	}
	h.overlapping = true
	defer func() { h.overlapping = false }()
	if !needsPeer {
		return h.runWorker(h.bus, 1)
	}
	spec := h.spec
	spec.OpenDatabase = func(cfg database.Config) (*database.DB, error) { return h.Database(cfg.Name).db, nil }
	peer, err := app.Open(h.t.Context(), spec)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, peer.Close()) }()
	peer.Bus.Observe(h.observe)
	peer.Bus.Intercept(h.intercept)
	peer.Flows.Observe(h.observeFlow)
	if err := peer.LoadPlugins(h.t.Context()); err != nil {
		return err
	}
	return h.runWorker(peer.Bus, 1)
}

func (h *Harness) takesBatches(handler string) bool {
	return slices.ContainsFunc(h.bus.Handlers(), func(other host.Handler) bool { return other.Name == handler && other.Batch != nil })
}

// maybeCancel is the point at which each flow that is left open by a consume can be cancelled.
// It reports whether one was.
func (h *Harness) maybeCancel() (cancelled bool) {
	h.t.Helper()
	for _, f := range h.openFlows() {
		if f.Error == nil && h.strikes(Cancel, f.Name) {
			_, err := h.bus.Dispatch(h.t.Context(), abi.Message{Cancel: f.Name})
			h.stopOn(err)
			cancelled = true
		}
	}
	return cancelled
}

// maybeDelaySignal is the point at which a signal can be held until its waits have timed out.
func (h *Harness) maybeDelaySignal(m abi.Message) {
	h.t.Helper()
	var last time.Time
	for _, f := range h.openFlows() {
		for _, w := range h.Flow(f.Name).Waiting {
			if w.Signal == m.Signal && w.Until.After(last) {
				last = w.Until
			}
		}
	}
	if last.IsZero() {
		return
	}
	if body, err := abi.ValueOf(m.Body); err == nil {
		h.injector.noteSignal(m.Signal, body)
	}
	if h.strikes(LateSignal, m.Signal) {
		h.jumpTo(last)
		h.Consume()
	}
}

// openFlows returns flows that are not over: all of them, unless there are very many.
func (h *Harness) openFlows() (open []flow.Summary) {
	h.t.Helper()
	for _, status := range []flow.Status{flow.StatusRunning, flow.StatusWaiting, flow.StatusCancelling} {
		flows, err := h.flows.List(h.t.Context(), flow.Filter{Status: status})
		h.stopOn(err)
		open = append(open, flows...)
	}
	return open
}
