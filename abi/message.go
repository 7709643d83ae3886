// Package abi defines what crosses a boundary: the message a sender writes, the
// envelope a store keeps, and what a host and a plugin say to each other. All of
// it is CBOR. The JSON form is in the subpackage abijson, which guests do not link.
package abi

import (
	"time"

	"github.com/wasmbus/wasmbus/abi/internal/wire"
)

// Limits that hold for every message.
const (
	// MaxBodyDepth is how deep arrays, maps and tags may nest in a body.
	MaxBodyDepth = 128
	// MaxSteps is how many steps a message may carry, counting those of its
	// inner chains and hooks.
	MaxSteps = 1000
)

// A Message is what a sender writes. Only Type is required.
type Message struct {
	Type string
	// Body is anything that [ValueOf] accepts. A decoded message holds a [Value]
	// here, or nil when it has no body.
	Body any
	// ID is the handlers' idempotency key. It never deduplicates: see Unique.
	// The host fills it in when it is empty, and Correlation too.
	ID          string
	Correlation string
	Headers     map[string]string
	// Bus names the bus that handles the message. Empty means the bus of the
	// message it stems from, or else the default one.
	Bus string
	// Transports overrides routing when it is not nil. An empty list means inline.
	Transports []string
	// Delay holds the message in its store until it is due.
	Delay time.Duration
	// Chain lists the steps to run after this one. It must be nil or hold a step.
	Chain []Message
	// OnFailure is the hook, dispatched when this message or a step fails for good.
	OnFailure *Message
	// As keeps the handler's result under this name, for later steps and the hook.
	As     string
	Unique *Unique

	unknown unknownKeys
}

// Unique makes a repeat of the same type and key, on the same transport and
// within For, store nothing.
type Unique struct {
	Key string
	For time.Duration
}

// A FieldError is a mistake in a message or a value.
type FieldError struct {
	// Field is the path to it, such as "chain[1].delay". It is empty for the whole.
	Field  string
	Reason string
}

func (e *FieldError) Error() string {
	if e.Field == "" {
		return e.Reason
	}
	return e.Field + ": " + e.Reason
}

// unknownKeys holds the encoded map entries that a newer version wrote, so that
// two versions can share a queue.
type unknownKeys = wire.Unknown
