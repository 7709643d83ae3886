// Package webhook checks a sender's request and makes a message of it. Package server
// serves it, and docs/webhooks.md is the manual.
package webhook

import (
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/wasmbus/wasmbus/abi"
)

// QueryHeader is the header of a message that keeps its request's query string.
const QueryHeader = "Query-String"

// A Webhook turns requests to POST /hooks/NAME into messages.
type Webhook struct {
	Name string
	// Either Type or Signal is set.
	Type, Signal Template
	// Key orders the messages. One whose request lacks a part of it has no key.
	Key Template
	// Unique, if set, is the message's unique key, which lasts for UniqueFor.
	Unique    Template
	UniqueFor time.Duration
	// Transport, if set, overrides routing.
	Transport string

	// Headers names the request's headers that the message keeps.
	Headers []string
	// Raw makes the body the request's bytes, and Query keeps its query string.
	Raw, Query bool

	// Signature is one of [Signatures], or empty. A request passes with any one of Secrets.
	Signature string
	Secrets   []string
	// HMAC describes the signature "hmac".
	HMAC HMAC
	// Public means that anyone may deliver, and that it is for the handler to check.
	Public bool
}

// NeedsToken reports whether a request is guarded as dispatching is.
func (w *Webhook) NeedsToken() bool { return w.Signature == "" && !w.Public }

// Message returns the message for a request. An error is an [*abi.FieldError] that names
// what the request lacks.
func (w *Webhook) Message(r *Request) (abi.Message, error) {
	m, err := w.stamps(r.lookUp)
	if err != nil {
		return m, err
	}
	m.Headers = w.headers(r.Header)
	if w.Query && r.Query != "" {
		m.Headers[QueryHeader] = strings.ToValidUTF8(r.Query, "\uFFFD")
	}
	if m.Body = r.value(); w.Raw {
		m.Body = r.Body
	}
	return m, nil
}

// MissingKey says which part of the webhook's key a request lacks. It is nil if none.
func (w *Webhook) MissingKey(r *Request) error {
	_, err := w.Key.fill(r.lookUp)
	return err
}

// Sample returns the message for a request whose every field is "x".
func (w *Webhook) Sample() abi.Message {
	m, _ := w.stamps(func(string) string { return "x" })
	return m
}

func (w *Webhook) stamps(lookUp func(field string) string) (m abi.Message, err error) {
	// GitLab's event is "Push Hook", and a type cannot have a space.
	m.Type, err = w.Type.fill(func(field string) string {
		return strings.Join(strings.FieldsFunc(lookUp(field), unicode.IsSpace), "_")
	})
	if err != nil {
		return m, err
	}
	if m.Signal, err = w.Signal.fill(lookUp); err != nil {
		return m, err
	}
	if key, err := w.Key.fill(lookUp); err == nil {
		m.Key = key
	}
	if w.Transport != "" {
		m.Transports = []string{w.Transport}
	}
	if w.Unique != "" {
		delivery, err := w.Unique.fill(lookUp)
		if err != nil {
			return m, err
		}
		// Two senders may well number their deliveries alike.
		m.Unique = &abi.Unique{Key: w.Name + ":" + delivery, For: w.UniqueFor}
	}
	return m, nil
}

func (w *Webhook) headers(given http.Header) map[string]string {
	kept := map[string]string{}
	for _, name := range w.Headers {
		if values := given.Values(name); len(values) > 0 {
			kept[name] = strings.ToValidUTF8(strings.Join(values, ", "), "\uFFFD")
		}
	}
	return kept
}
