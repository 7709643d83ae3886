package abi

import (
	"cmp"
	"time"
)

// The formats of a stored envelope. See [Envelope.Format].
const (
	// Version is the format of an envelope that every release can run.
	Version = 1
	// FlowVersion is the format of an envelope that uses flows, keys or Expires.
	FlowVersion = 2
)

// An Envelope is a dispatched message with its stamps. The first group of fields
// means what it does in [Message]; the host writes the rest.
type Envelope struct {
	Type          string // never empty: see TypeGroup
	Body          Value
	ID            string
	Correlation   string
	Headers       map[string]string
	Bus           string
	Transports    []string
	Delay         time.Duration
	Chain         []Message // what is left of it
	OnFailure     *Message  // its own or inherited
	As            string
	Unique        *Unique
	Key           string
	Expires       time.Duration
	Flow          string
	Undo          *Message
	Parallel      []Message
	Wait          string
	Timeout       time.Duration
	AllowFailures bool
	Optional      bool
	Signal        string
	Cancel        string

	// Cause is the id of the message that this one stems from.
	Cause  string
	SentAt time.Time
	// Nonce tells apart two messages that their senders gave the same id.
	Nonce string
	// Attempt is 1 on the first try.
	Attempt int
	// Handled names the handlers that have succeeded, which a retry skips.
	Handled []string
	// Then holds the steps that those handlers added, until the rest succeed too.
	Then []Message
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

	// Place says where the message is in its flow, and Turn where it is among the
	// messages of its key. Only the code that runs flows and keys looks inside them.
	Place Value
	Turn  Value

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
	// Recording lists, on a parked envelope, what the handlers that failed were told in
	// the last attempt. Package host/plugin/recording reads it.
	Recording Value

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
	KindExpired     Kind = "expired"     // it did not start within Expires, or a wait timed out
	KindCancelled   Kind = "cancelled"   // its flow was cancelled
)

// NewEnvelope puts m in an envelope that has none of the host's stamps yet. It
// fails only if the body cannot be encoded.
func NewEnvelope(m Message) (*Envelope, error) {
	body, err := ValueOf(m.Body)
	if err != nil {
		return nil, err
	}
	e := &Envelope{Body: body, unknown: m.unknown}
	e.setSenderFields(&m)
	return e, nil
}

// Message returns the envelope as a message to send again or to use as a step.
// What the host wrote is dropped, the id and the correlation included.
func (e *Envelope) Message() Message {
	m := e.senderFields()
	m.ID, m.Correlation = "", ""
	if e.Place != nil {
		m.Flow = "" // the host writes the flow's name on each of its messages
	}
	if e.Body != nil {
		m.Body = e.Body
	}
	return m
}

// setSenderFields copies all of m but its body, and gives a type to one that has none.
func (e *Envelope) setSenderFields(m *Message) {
	e.Type = cmp.Or(m.Type, m.builtinType())
	e.ID, e.Correlation, e.Headers, e.Bus = m.ID, m.Correlation, m.Headers, m.Bus
	e.Transports, e.Delay, e.Chain, e.OnFailure = m.Transports, m.Delay, m.Chain, m.OnFailure
	e.As, e.Unique, e.Key, e.Expires = m.As, m.Unique, m.Key, m.Expires
	e.Flow, e.Undo, e.Parallel, e.AllowFailures = m.Flow, m.Undo, m.Parallel, m.AllowFailures
	e.Wait, e.Timeout, e.Optional, e.Signal, e.Cancel = m.Wait, m.Timeout, m.Optional, m.Signal, m.Cancel
}

// senderFields is the reverse of setSenderFields. It leaves out the body, which
// would cost an allocation.
func (e *Envelope) senderFields() Message {
	m := Message{
		ID: e.ID, Correlation: e.Correlation, Headers: e.Headers, Bus: e.Bus,
		Transports: e.Transports, Delay: e.Delay, Chain: e.Chain, OnFailure: e.OnFailure,
		As: e.As, Unique: e.Unique, Key: e.Key, Expires: e.Expires,
		Flow: e.Flow, Undo: e.Undo, Parallel: e.Parallel, AllowFailures: e.AllowFailures,
		Wait: e.Wait, Timeout: e.Timeout, Optional: e.Optional, Signal: e.Signal, Cancel: e.Cancel,
	}
	if e.Type != m.builtinType() {
		m.Type = e.Type
	}
	return m
}

// Format returns the format in which e is stored: [FlowVersion] if it has a stamp of
// flows or keys, or Expires, at any depth, and otherwise [Version]. A worker that
// knows only the first format would skip such a stamp, so it must park the envelope.
func (e *Envelope) Format() int {
	m := e.senderFields()
	if e.hasHostFlowStamps() || m.hasFlowStamps() {
		return FlowVersion
	}
	for _, child := range e.Children() {
		if child.needsFlowVersion() {
			return FlowVersion
		}
	}
	return Version
}

func (e *Envelope) hasHostFlowStamps() bool {
	return len(e.Then) > 0 || len(e.Place) > 0 || len(e.Turn) > 0
}

func (m *Message) needsFlowVersion() bool {
	if m.hasFlowStamps() {
		return true
	}
	for _, child := range m.Children() {
		if child.needsFlowVersion() {
			return true
		}
	}
	return false
}

// hasFlowStamps reports whether m itself has a stamp that the first format lacks.
func (m *Message) hasFlowStamps() bool {
	return m.builtinType() != "" || m.Flow != "" || m.Undo != nil || m.Key != "" ||
		m.Expires != 0 || m.Timeout != 0 || m.AllowFailures || m.Optional
}

// HasSteps reports whether a step follows, in its own chain or an outer one.
func (e *Envelope) HasSteps() bool { return len(e.Chain) > 0 || len(e.Resume) > 0 }
