package testharness

import (
	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/flow/keys"
)

// An Option configures a [Harness]. [Attach] takes only [WithTypes], [WithClock], [WithFlows]
// and [WithKeys].
type Option func(*options)

type options struct {
	types []string
	clock *Clock
	flows *flow.Engine
	keys  *keys.Engine

	env         map[string]string
	settings    []settings
	bus         []wasmbus.Option
	databases   map[string]TestDatabase
	seed        uint64
	noSchedules bool
	// needsConfig names an option that Attach cannot honour.
	needsConfig string
}

type settings struct {
	plugin string
	values any
}

func newOptions(opts []Option) *options {
	o := &options{env: map[string]string{}}
	for _, apply := range opts {
		apply(o)
	}
	return o
}

// WithTypes declares message types that no handler declares and no route names exactly.
// The harness refuses such types otherwise, so that a stale name cannot pass as a count of 0.
func WithTypes(types ...string) Option {
	return func(o *options) { o.types = append(o.types, types...) }
}

// WithClock sets the clock, which by default starts at 2025-01-01T00:00:00Z. With
// [Attach], it must be the one whose Now the bus and its stores were given.
func WithClock(clock *Clock) Option { return func(o *options) { o.clock = clock } }

// WithFlows gives [Attach] the flow engine that the test gave to host.New, so that it can assert
// on flows. A [wasmbus.Bus] does not give out its engines: test its flows with [FromConfig] or
// [FromPlugin], which need no such option.
func WithFlows(engine *flow.Engine) Option { return func(o *options) { o.flows = engine } }

// WithKeys gives [Attach] the keys engine that the test gave to host.New, so that
// [Harness.Queued] sees the messages that wait for their key. Like [WithFlows], it is not for a
// [wasmbus.Bus].
func WithKeys(engine *keys.Engine) Option { return func(o *options) { o.keys = engine } }

// WithEnv sets a variable for the config's ${NAME}. The real environment is never read. A
// variable with no value and no default reads as "test-NAME".
func WithEnv(name, value string) Option {
	return func(o *options) { o.env[name], o.needsConfig = value, "WithEnv" }
}

// WithPluginConfig sets keys of a plugin's config, from a map or a struct. Other keys
// stay as they are. The name may be empty if there is one plugin.
func WithPluginConfig(plugin string, values any) Option {
	return func(o *options) {
		o.settings, o.needsConfig = append(o.settings, settings{plugin, values}), "WithPluginConfig"
	}
}

// WithBusOptions adds Go handlers, middleware, transports or routes, as the program does
// when it opens its bus. The harness still replaces the stores, the clock and the logger.
func WithBusOptions(opts ...wasmbus.Option) Option {
	return func(o *options) { o.bus, o.needsConfig = append(o.bus, opts...), "WithBusOptions" }
}

// WithSeed picks other ids, and other random bytes for plugins. The default is 0.
func WithSeed(seed uint64) Option {
	return func(o *options) { o.seed, o.needsConfig = seed, "WithSeed" }
}

// WithoutSchedules keeps [Harness.Advance] from firing the config's schedules.
func WithoutSchedules() Option {
	return func(o *options) { o.noSchedules, o.needsConfig = true, "WithoutSchedules" }
}
