// Package app puts a bus together from a config: its stores, its middleware and its
// plugins. The root package and the test harness both start here.
package app

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/flow/keys"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin"
	"github.com/wasmbus/wasmbus/host/plugin/database"
	"github.com/wasmbus/wasmbus/internal/product/config"
	"github.com/wasmbus/wasmbus/internal/product/webhook"
	"github.com/wasmbus/wasmbus/transport"
)

// A Spec says what to put together. Only Config is required.
type Spec struct {
	// Config need not be complete yet.
	Config *config.Config

	Handlers   []host.Handler
	Middleware []Middleware
	// Outermost, if not nil, wraps the stack of every bus.
	Outermost  host.Middleware
	OnDispatch []func(context.Context, *abi.Envelope) error
	// FlowObservers are given to [flow.Engine.Observe].
	FlowObservers []func(flow.Event)
	// HTTPTracer, if not nil, gives the plugins' requests spans.
	HTTPTracer plugin.HTTPTracer
	// SQLTracer, if not nil, gives their statements spans.
	SQLTracer database.Tracer
	Logger    *slog.Logger
	// LazyPlugins tells the root package not to load the plugins when it opens the bus.
	LazyPlugins bool

	// OpenStore replaces [transport.Open]. It is called once for each distinct DSN.
	OpenStore transport.Opener
	// OpenDatabase replaces [database.Open].
	OpenDatabase func(database.Config) (*database.DB, error)
	// Runtime is shared, and so left open by Close. By default the app has its own.
	Runtime *plugin.Runtime
	// Now, Random and HTTP replace the clock, the entropy and the plugins' network.
	Now    func() time.Time
	Random io.Reader
	HTTP   http.RoundTripper
}

// An App is a bus with what it runs on.
type App struct {
	Bus    *host.Bus
	Flows  *flow.Engine
	Keys   *keys.Engine
	Config *config.Config
	// Log keeps the config's secrets out of what it logs.
	Log *slog.Logger
	// Stores has one for each distinct DSN.
	Stores []Store
	// Databases has one for each of the config's.
	Databases []*database.DB
	// State is nil if no store keeps state. Otherwise it is a transport.StateStore too.
	State transport.Store
	// Refusals counts what the webhooks refuse, on any listener.
	Refusals webhook.Tally[webhook.Refusal]

	spec    Spec
	modules []plugin.Config
	// missingMiddleware is set if a bus lists middleware that this program does not have. The
	// program can still send and list, but LoadPlugins returns this error.
	missingMiddleware error
	close             func() error

	// mu guards the fields below it.
	mu      sync.Mutex
	runtime *plugin.Runtime
	plugins []*plugin.Plugin
	onClose []func()
}

// Open opens the stores and makes the bus, which can then send, list and count. Call
// [App.LoadPlugins] before it handles anything.
//
// A mistake in the config is a *textfile.Error, and a store that is down a *host.StoreError.
func Open(ctx context.Context, spec Spec) (*App, error) {
	cfg := spec.Config
	if err := cfg.Complete(); err != nil {
		return nil, err
	}
	a := &App{Config: cfg, spec: spec, Log: cfg.Secrets.RedactLogger(cmp.Or(spec.Logger, slog.Default()))}
	a.close = sync.OnceValue(a.release)
	if err := a.assemble(ctx); err != nil {
		_ = a.Close()
		return nil, cfg.Secrets.RedactError(err)
	}
	return a, nil
}

func (a *App) assemble(ctx context.Context) (err error) {
	if err := a.openDatabases(); err != nil {
		return err
	}
	if err := a.openStores(ctx); err != nil {
		return err
	}
	if err := a.configureModules(); err != nil {
		return err
	}
	perKey := map[string]keys.Policy{}
	for _, t := range a.Config.Transports {
		if t.PerKey != nil {
			perKey[t.Name] = *t.PerKey
		}
	}
	a.Flows, a.Keys = flow.New(a.Config.Flows.Config), keys.New(perKey)
	for _, observer := range a.spec.FlowObservers {
		a.Flows.Observe(observer)
	}
	hc := host.Config{
		Routes: map[string][]string{}, State: a.State, OnDispatch: a.spec.OnDispatch,
		MaxMessageSize: a.Config.MaxMessageSize, Logger: a.Log, Now: a.spec.Now, Random: a.spec.Random,
		Engines: []host.Engine{a.Flows, a.Keys},
	}
	if hc.Buses, err = a.stacks(); err != nil {
		return err
	}
	for _, r := range a.Config.Routes {
		hc.Routes[r.Type] = r.Transports
	}
	for _, t := range a.Config.Transports {
		if t.Failure == config.NoFailure {
			t.Failure = ""
		}
		hc.Transports = append(hc.Transports, host.Transport{
			Name: t.Name, Store: a.store(t.Store), Lease: t.Lease, Retry: *t.Retry, FailureTransport: t.Failure,
			Concurrency: t.Concurrency, Rate: t.Rate, MaxSnooze: t.MaxSnooze, Type: t.Type,
			Weight: t.Weight, PauseAfter: t.PauseAfter,
		})
	}
	if a.Bus, err = host.New(hc); err != nil {
		return a.Config.Errorf(0, "%w", err)
	}
	for _, s := range a.Config.Schedules {
		if _, err := a.Bus.Check(s.Message); err != nil {
			return a.Config.Errorf(s.Line, "schedules.%s.message: %w", s.Name, err)
		}
	}
	return a.Bus.Register(a.spec.Handlers...)
}

// Close releases the plugins and the stores. Stop the workers first.
func (a *App) Close() error { return a.close() }

// OnClose has Close call stop before it releases anything.
func (a *App) OnClose(stop func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.onClose = append(a.onClose, stop)
}

func (a *App) release() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, stop := range a.onClose {
		stop()
	}
	var errs []error
	for _, p := range a.plugins {
		errs = append(errs, p.Close())
	}
	if a.runtime != nil && a.spec.Runtime == nil {
		errs = append(errs, a.runtime.Close())
	}
	for _, s := range a.Stores {
		errs = append(errs, s.Store.Close())
	}
	return a.Config.Secrets.RedactError(errors.Join(errs...))
}
