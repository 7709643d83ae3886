package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/text/suggest"
	"github.com/wasmbus/wasmbus/retry"
	"github.com/wasmbus/wasmbus/transport"
)

// Complete fills in the defaults, and checks that the parts fit together. What a store
// can do is checked when it is opened. Calling it again changes nothing.
func (c *Config) Complete() error {
	c.fillDefaults()
	for _, d := range c.DSNs() {
		c.Secrets.add(d.passwords()...)
	}
	for _, d := range c.Databases {
		c.Secrets.add(d.DSN.passwords()...)
	}
	c.Secrets.add(c.HTTP.Token, c.HTTP.DispatchToken, c.HTTP.ReadToken)
	return cmp.Or(c.checkStores(), c.checkTransports(), c.checkRoutes(), c.checkNames(), c.checkDatabases())
}

// DSNs lists the stores of the transports and of state, each once.
func (c *Config) DSNs() (all []DSN) {
	add := func(d DSN) {
		if !d.IsSync() && !slices.ContainsFunc(all, func(other DSN) bool { return other.URL == d.URL }) {
			all = append(all, d)
		}
	}
	for _, t := range c.Transports {
		add(t.Store)
	}
	add(c.State)
	return all
}

func (c *Config) fillDefaults() {
	c.Store.URL = cmp.Or(c.Store.URL, DefaultDSN)
	c.State = cmp.Or(c.State, c.Store)
	c.MaxMessageSize = cmp.Or(c.MaxMessageSize, host.DefaultMaxMessageSize)
	if !slices.ContainsFunc(c.Buses, func(b Bus) bool { return b.Name == host.DefaultBus }) {
		c.Buses = slices.Insert(c.Buses, 0, Bus{Name: host.DefaultBus})
	}

	// Add the default transport unless the config declares one besides "failed". Otherwise a
	// config that only says where to park messages would make every message run inline.
	if !slices.ContainsFunc(c.Transports, func(t Transport) bool { return t.Name != DefaultFailure }) {
		c.Transports = slices.Insert(c.Transports, 0, Transport{Name: DefaultTransport})
		if len(c.Routes) == 0 {
			c.Routes = []Route{{Type: "*", Transports: []string{DefaultTransport}}}
		}
	}
	for i := 0; i < len(c.Transports); i++ { // the list can grow
		c.fillTransport(&c.Transports[i])
		if c.Transports[i].Failure == DefaultFailure && c.Transport(DefaultFailure) == nil {
			c.Transports = append(c.Transports, Transport{Name: DefaultFailure})
		}
	}
}

func (c *Config) fillTransport(t *Transport) {
	t.Store = cmp.Or(t.Store, c.Store)
	policy, failure := retry.Default(), DefaultFailure
	switch {
	case t.Store.IsSync():
		policy, failure = retry.Policy{}, NoFailure
	case c.isFailure(t.Name):
		failure = t.Name
	}
	t.Retry, t.Failure = cmp.Or(t.Retry, &policy), cmp.Or(t.Failure, failure)
}

var dsnScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

func (c *Config) checkStores() error {
	for _, d := range []DSN{c.Store, c.State} {
		if d.IsSync() {
			return c.Errorf(d.Line, "sync:// stores nothing, so only a transport can have it as its dsn")
		}
	}
	for _, d := range c.DSNs() {
		if !dsnScheme.MatchString(d.URL) {
			return c.Errorf(d.Line, "a dsn starts with a scheme, as in %s", DefaultDSN)
		}
	}
	return nil
}

func (c *Config) checkTransports() error {
	for _, t := range c.Transports {
		if t.Name == NoFailure {
			return c.Errorf(t.Line, "a transport cannot be called %q, which failure_transport uses to mean no transport", t.Name)
		}
		queued := t.Lease != 0 || t.Concurrency != 0 || t.Rate != transport.Rate{} || t.MaxSnooze != 0 || t.Type != ""
		if t.Store.IsSync() && queued {
			return c.Errorf(t.Line, "transport %q is sync://, so it has no queue for lease, concurrency, rate, max_snooze or type to apply to", t.Name)
		}
		if t.Store.IsSync() && (t.Weight != 0 || t.PauseAfter != host.PauseAfter{}) {
			return c.Errorf(t.Line, "transport %q is sync://, so it has no queue for weight or pause_after to apply to", t.Name)
		}
		if t.Failure == NoFailure {
			continue
		}
		if err := c.checkDefined(t.FailureLine, t.Failure); err != nil {
			return err
		}
		if c.Transport(t.Failure).Store.IsSync() {
			return c.Errorf(cmp.Or(t.FailureLine, t.Line), "transport %q is sync://, so it cannot keep parked messages", t.Failure)
		}
	}
	return nil
}

func (c *Config) checkRoutes() error {
	for _, r := range c.Routes {
		if err := abi.CheckPattern(r.Type); err != nil {
			return c.Errorf(r.Line, "routing: %w", err)
		}
		for i, name := range r.Transports {
			if err := c.checkDefined(r.Line, name); err != nil {
				return err
			}
			if slices.Contains(r.Transports[:i], name) {
				return c.Errorf(r.Line, "routing: %s lists transport %q twice", r.Type, name)
			}
		}
	}
	for _, w := range c.Webhooks {
		if w.Transport == "" {
			continue
		}
		if err := c.checkDefined(w.Line, w.Transport); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) checkDefined(line int, name string) error {
	if c.Transport(name) != nil {
		return nil
	}
	return c.Errorf(line, "transport %q is not defined; %s", name, suggest.Hint(name, c.TransportNames()))
}

func (c *Config) checkNames() error {
	for _, t := range c.Transports {
		if err := checkName(t.Name); err != nil {
			return c.Errorf(t.Line, "transports: %w", err)
		}
	}
	for _, b := range c.Buses {
		if err := checkName(b.Name); err != nil {
			return c.Errorf(b.Line, "buses: %w", err)
		}
	}
	return nil
}

// Names end up in file names, URLs, and the names of brokers' queues.
var nameLetters = regexp.MustCompile(`^[\pL\pN_][\pL\pN\pM_.-]*$`)

// isValidName counts apart from the pattern, where a count would take 6 ms to compile at each start.
func isValidName(name string) bool {
	return utf8.RuneCountInString(name) <= 100 && nameLetters.MatchString(name)
}

func checkName(name string) error {
	if !isValidName(name) || strings.HasSuffix(name, ".") {
		return fmt.Errorf("%q is not a valid name; use up to 100 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}
