package host

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wasmbus/wasmbus/abi"
)

const (
	maxNameSize = 255
	// maxNesting is how deep chains and hooks may lie inside each other.
	maxNesting = 32
	// fieldsSize is more than a message's names and numbers can take when encoded.
	fieldsSize = 8 * maxNameSize
)

// A checker walks a message, its steps and its hooks, so that a mistake in the last
// step is found before the first one runs.
type checker struct {
	bus   *Bus
	steps int
	// size is an upper bound, which saves encoding a message just to measure it.
	size  int
	limit int
}

// place is where a message stands within the one dispatched.
type place struct {
	depth    int
	hook     bool
	followed bool // by a step of an outer chain
}

// check returns about how many bytes env holds. It replaces what the sender gave
// with copies, their bodies encoded, so the sender may reuse its own.
func (b *Bus) check(env *abi.Envelope) (int, error) {
	c := checker{bus: b, limit: b.maxSize}
	if err := c.envelope(env, place{}); err != nil {
		return 0, err
	}
	if c.size+(c.steps+1)*2*fieldsSize <= c.limit {
		return c.size, nil
	}
	m := env.Message()
	data, err := m.AppendCBOR(nil)
	if err != nil {
		return 0, invalidField("", err)
	}
	if len(data) > c.limit {
		return 0, tooLarge(len(data), c.limit)
	}
	return len(data), nil
}

func (c *checker) envelope(env *abi.Envelope, at place) *InvalidError {
	if err := c.fields(env); err != nil {
		return err
	}
	env.Headers, env.Transports = maps.Clone(env.Headers), slices.Clone(env.Transports)
	if env.Unique != nil {
		env.Unique = new(*env.Unique)
	}
	switch {
	case at.depth > maxNesting:
		return overLimit("", "chains and hooks nest more than the limit of %d deep", maxNesting)
	case at.depth > 0 && env.Unique != nil:
		return invalid("unique", "a step or a hook cannot be unique, as skipping it would lose it; put the key on the first message")
	case at.hook && env.OnFailure != nil:
		return invalid("on_failure", "a hook cannot have a hook of its own")
	case env.Chain != nil && len(env.Chain) == 0:
		return invalid("chain", "a chain needs at least one step; leave it out if there is none")
	}

	to, err := c.bus.route(env, at.followed || env.HasSteps())
	if err != nil {
		return err
	}
	for _, e := range to {
		c.limit = e.sizeLimit(c.limit)
	}
	return c.followers(env, at)
}

func (c *checker) followers(env *abi.Envelope, at place) (err *InvalidError) {
	if c.steps += len(env.Chain); c.steps > abi.MaxSteps {
		return overLimit("chain", "it has more than the limit of %d steps", abi.MaxSteps)
	}
	if env.Chain != nil {
		chain := make([]abi.Message, len(env.Chain))
		for i, step := range env.Chain {
			in := place{depth: at.depth + 1, followed: at.followed || i < len(chain)-1}
			if chain[i], err = c.message(step, in); err != nil {
				return err.within(fmt.Sprintf("chain[%d]", i))
			}
		}
		env.Chain = chain
	}
	if env.OnFailure != nil {
		hook, err := c.message(*env.OnFailure, place{depth: at.depth + 1, hook: true})
		if err != nil {
			return err.within("on_failure")
		}
		env.OnFailure = &hook
	}
	return nil
}

func (c *checker) message(m abi.Message, at place) (abi.Message, *InvalidError) {
	env, err := abi.NewEnvelope(m)
	if err != nil {
		return m, invalidField("body", err)
	}
	if err := c.envelope(env, at); err != nil {
		return m, err
	}
	m.Body, m.Chain, m.OnFailure = env.Message().Body, env.Chain, env.OnFailure
	m.Headers, m.Transports = env.Headers, env.Transports
	return m, nil
}

func (c *checker) fields(env *abi.Envelope) *InvalidError {
	if err := abi.CheckType(env.Type); err != nil {
		return invalidField("type", err)
	}
	if env.Body != nil {
		if err := env.Body.Check(); err != nil {
			return invalidField("body", err)
		}
	}
	for _, f := range [...]struct{ name, text string }{{"id", env.ID}, {"correlation", env.Correlation}, {"as", env.As}} {
		if f.text == "" {
			continue
		}
		if err := checkName(f.text); err != nil {
			return invalidField(f.name, err)
		}
	}
	if env.Delay < 0 {
		return invalid("delay", "it is negative")
	}
	if u := env.Unique; u != nil {
		if err := checkName(u.Key); err != nil {
			return invalidField("unique.key", err)
		}
		if u.For <= 0 {
			return invalid("unique.for", "give the time for which the key holds, such as 1h")
		}
	}

	const headSize = 9 // the most that CBOR puts before a string
	c.size += len(env.Body) + len(env.Transports)*(maxNameSize+headSize)
	for name, value := range env.Headers {
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return invalid("headers", "%q is not valid UTF-8", name)
		}
		c.size += len(name) + len(value) + 2*headSize
	}
	return nil
}

// checkName accepts text that every store can index and every log can show.
func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("it is empty")
	case len(name) > maxNameSize:
		return fmt.Errorf("it is longer than the limit of %d bytes", maxNameSize)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("it must be UTF-8 text with no control characters")
	}
	return nil
}
