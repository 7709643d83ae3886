package wasmbus

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/flow/keys"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin"
	"github.com/wasmbus/wasmbus/internal/product/app"
	"github.com/wasmbus/wasmbus/internal/product/config"
	"github.com/wasmbus/wasmbus/retry"
	"github.com/wasmbus/wasmbus/transport"
)

// An Option configures a [Bus].
type Option func(*app.Spec)

// WithDSN sets the default store, for transports and state. It is sqlite://wasmbus.db
// unless set.
func WithDSN(dsn string) Option {
	return func(s *app.Spec) { s.Config.Store = config.DSN{URL: dsn} }
}

// WithStateDSN keeps state in another store than the default one.
func WithStateDSN(dsn string) Option {
	return func(s *app.Spec) { s.Config.State = config.DSN{URL: dsn} }
}

// A Transport is a named queue. Only Name is required.
type Transport struct {
	Name string
	// DSN defaults to the default store. "sync://" handles messages as they are sent.
	DSN string
	// Retry defaults to [retry.Default], and on sync:// to no retries.
	Retry *retry.Policy
	// FailureTransport defaults to "failed", which need not be declared, and on
	// sync:// to "none", which drops what fails for good.
	FailureTransport string
	// PerKey says how each key's messages run. If it is nil, they run one at a time and in order.
	PerKey *keys.Policy

	// These mean what they do in [host.Transport].
	Lease       time.Duration
	Concurrency int
	Weight      int
	PauseAfter  host.PauseAfter
	Rate        transport.Rate
	MaxSnooze   time.Duration
	Type        string
}

// WithTransport adds a transport. From then on a type with no route runs inline.
func WithTransport(t Transport) Option {
	return func(s *app.Spec) {
		put(&s.Config.Transports, func(t config.Transport) string { return t.Name }, config.Transport{
			Name: t.Name, Store: config.DSN{URL: t.DSN}, Retry: t.Retry, Failure: t.FailureTransport,
			Lease: t.Lease, Concurrency: t.Concurrency, Rate: t.Rate, MaxSnooze: t.MaxSnooze, Type: t.Type,
			Weight: t.Weight, PauseAfter: t.PauseAfter, PerKey: t.PerKey,
		})
	}
}

// WithRoute sends a type, or a pattern that ends in "*", to transports. With no transports,
// the type runs inline. Once there is any route, so does every type that has none.
func WithRoute(pattern string, transports ...string) Option {
	return func(s *app.Spec) {
		put(&s.Config.Routes, func(r config.Route) string { return r.Type }, config.Route{Type: pattern, Transports: transports})
	}
}

// WithFlows replaces the config's flows section.
func WithFlows(c flow.Config) Option {
	return func(s *app.Spec) { s.Config.Flows = config.Flows{Config: c} }
}

// WithPlugin loads a plugin. A relative Path starts from the current folder.
func WithPlugin(p plugin.Config) Option {
	p.Name = cmp.Or(p.Name, strings.TrimSuffix(filepath.Base(p.Path), filepath.Ext(p.Path)))
	return func(s *app.Spec) {
		put(&s.Config.Plugins, func(p config.Plugin) string { return p.Name }, config.Plugin{Module: p})
	}
}

// WithHandler registers Go handlers, as [host.Bus.Register] can later.
func WithHandler(handlers ...host.Handler) Option {
	return func(s *app.Spec) { s.Handlers = append(s.Handlers, handlers...) }
}

// WithLazyPlugins leaves the plugins uncompiled until [Bus.LoadPlugins], which [Bus.Run],
// [Bus.Work] and [Bus.HTTPHandler] call. It is for a program that mostly sends or looks: that
// starts sooner, and needs no .wasm files. Until then an inline message finds no plugin.
func WithLazyPlugins() Option {
	return func(s *app.Spec) { s.LazyPlugins = true }
}

// HTTP holds the settings of a config file's http section.
type HTTP struct {
	// Listen is where [Bus.Run] serves everything, and HooksListen where it serves only
	// webhooks. Each is host:port, or a bare port on loopback.
	Listen, HooksListen string
	// Token allows every request, DispatchToken only those that send messages other than a
	// cancel, and ReadToken only those that change nothing.
	Token, DispatchToken, ReadToken string
}

// WithHTTP replaces those of the config's HTTP settings that are not empty in h.
func WithHTTP(h HTTP) Option {
	return func(s *app.Spec) {
		to := &s.Config.HTTP
		to.Listen, to.HooksListen = cmp.Or(h.Listen, to.Listen), cmp.Or(h.HooksListen, to.HooksListen)
		to.Token, to.DispatchToken = cmp.Or(h.Token, to.Token), cmp.Or(h.DispatchToken, to.DispatchToken)
		to.ReadToken = cmp.Or(h.ReadToken, to.ReadToken)
	}
}

// A Stack says how a named bus handles messages.
type Stack struct {
	// AllowNoHandler makes a message that nothing handles succeed.
	AllowNoHandler bool
	// NoDefaultMiddleware leaves out the default stack: "on_failure", "retry" and "chain".
	NoDefaultMiddleware bool
	// Middleware names the rest of the stack, outermost first: those three, or names
	// given to [WithMiddleware].
	Middleware []string
}

// WithBus adds a named bus, or configures [host.DefaultBus].
func WithBus(name string, stack Stack) Option {
	return func(s *app.Spec) {
		put(&s.Config.Buses, func(b config.Bus) string { return b.Name }, config.Bus{
			Name: name, AllowNoHandler: stack.AllowNoHandler, Bare: stack.NoDefaultMiddleware, Middleware: stack.Middleware,
		})
	}
}

// WithMiddleware adds middleware inside the default stack, the first given outermost.
// A bus that lists its middleware, or has no default stack, gets it only by listing name.
func WithMiddleware(name string, m host.Middleware) Option {
	return func(s *app.Spec) { s.Middleware = append(s.Middleware, app.Middleware{Name: name, Wrap: m}) }
}

// WithOnDispatch has fn see each message before it is routed, steps and hooks included.
// It may change the envelope, or refuse it with an error.
func WithOnDispatch(fn func(context.Context, *abi.Envelope) error) Option {
	return func(s *app.Spec) { s.OnDispatch = append(s.OnDispatch, fn) }
}

// WithLogger sets where the bus and its plugins log. It is [slog.Default] unless set.
func WithLogger(log *slog.Logger) Option {
	return func(s *app.Spec) { s.Logger = log }
}

// WithClock, for tests, replaces the clock of the bus, of its plugins, and of the
// memory and SQLite stores. A plugin's sleep then returns at once.
func WithClock(now func() time.Time) Option {
	return func(s *app.Spec) { s.Now = now }
}

// put adds item to list, in place of one with the same name.
func put[T any](list *[]T, name func(T) string, item T) {
	if i := slices.IndexFunc(*list, func(other T) bool { return name(other) == name(item) }); i >= 0 {
		(*list)[i] = item
	} else {
		*list = append(*list, item)
	}
}
