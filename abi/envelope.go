package abi

import "time"

// Version is the envelope format that this package writes, and the newest it reads.
const Version = 1

// An Envelope is a dispatched message with its stamps. The first group of fields
// means what it does in [Message]; the host writes the rest.
type Envelope struct {
	Type        string
	Body        Value
	ID          string
	Correlation string
	Headers     map[string]string
	Bus         string
	Transports  []string
	Delay       time.Duration
	Chain       []Message // what is left of it
	OnFailure   *Message  // its own or inherited
	As          string
	Unique      *Unique

	// Cause is the id of the message that this one stems from.
	Cause  string
	SentAt time.Time
	// Nonce tells apart two messages that their senders gave the same id.
	Nonce string
	// Attempt is 1 on the first try.
	Attempt int
	// Handled names the handlers that have succeeded, which a retry skips.
	Handled []string
	// Errors holds the latest failures, oldest first.
	Errors []Error
	// Snoozed is how long its handlers have put it off in all.
	Snoozed time.Duration

	// Step is how many steps of the chain ran before this one, and Done has the
	// types of the latest of them, oldest first.
	Step int
	Done []string
	// Resume holds the outer chains still to finish, innermost last.
	Resume []Resume
	// Results holds what earlier steps kept with As.
	Results map[string]Value
	// Failed is set on a hook.
	Failed *Failed

	// Inline marks a message that ran inline in a worker and was queued only to
	// wait. Via names the sync transport it came through, if any.
	Inline bool
	Via    string

	// Origin is the transport that a parked message failed on.
	Origin   string
	ParkedAt time.Time
	// HookFired stays set when the message is retried by hand.
	HookFired bool
	// Replays is how often it was retried by hand.
	Replays int
	// Raw holds, on a parked envelope, the stored bytes that did not decode.
	Raw []byte

	unknown unknownKeys
}

// Resume is the rest of an outer chain, with the hook that applies to it.
type Resume struct {
	Chain     []Message
	OnFailure *Message
}

// Failed tells a hook what failed.
type Failed struct {
	Message FailedMessage
	// Errors has each handler's error on the last attempt.
	Errors   []Error
	Attempts int
}

// FailedMessage is the part of a failed message that its hook sees.
type FailedMessage struct {
	ID      string
	Type    string
	Body    Value
	Headers map[string]string
}

// An Error is the record of one failure.
type Error struct {
	// Handler is the handler's full name. It is empty when no handler is to blame.
	Handler string
	Kind    Kind
	Message string
	Code    string
	Trace   string
	Attempt int
	At      time.Time
}

// Kind says how an attempt failed.
type Kind string

// The kinds of failure.
const (
	KindError       Kind = "error"       // the handler returned an error
	KindPermanent   Kind = "permanent"   // it marked that error permanent
	KindTrap        Kind = "trap"        // it trapped, panicked or exited
	KindTimeout     Kind = "timeout"     // it passed its deadline
	KindMemory      Kind = "memory"      // it reached its memory limit
	KindProtocol    Kind = "protocol"    // it broke the ABI
	KindNoHandler   Kind = "no_handler"  // nothing handles the type
	KindUndecodable Kind = "undecodable" // the stored bytes are not a message
	KindAbandoned   Kind = "abandoned"   // workers kept dying while they held it
)

// NewEnvelope puts m in an envelope that has none of the host's stamps yet. It
// fails only if the body cannot be encoded.
func NewEnvelope(m Message) (*Envelope, error) {
	body, err := ValueOf(m.Body)
	if err != nil {
		return nil, err
	}
	return &Envelope{
		Type: m.Type, Body: body, ID: m.ID, Correlation: m.Correlation, Headers: m.Headers,
		Bus: m.Bus, Transports: m.Transports, Delay: m.Delay, Chain: m.Chain,
		OnFailure: m.OnFailure, As: m.As, Unique: m.Unique, unknown: m.unknown,
	}, nil
}

// Message returns the envelope as a message to send again or to use as a step.
// What the host wrote is dropped, the id and the correlation included.
func (e *Envelope) Message() Message {
	m := Message{
		Type: e.Type, Headers: e.Headers, Bus: e.Bus, Transports: e.Transports, Delay: e.Delay,
		Chain: e.Chain, OnFailure: e.OnFailure, As: e.As, Unique: e.Unique,
	}
	if e.Body != nil {
		m.Body = e.Body
	}
	return m
}

// HasSteps reports whether a step follows, in its own chain or an outer one.
func (e *Envelope) HasSteps() bool { return len(e.Chain) > 0 || len(e.Resume) > 0 }
