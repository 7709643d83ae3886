package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/abi/abijson"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/text/units"
)

const (
	idempotencyHeader = "Idempotency-Key"
	idempotencyWindow = 24 * time.Hour
	// maxTraceState is what the W3C asks every hop to carry.
	maxTraceState = 512
)

// A batch is the messages of one request.
type batch struct {
	messages []abi.Message
	// many is set if the request was a list, so that the answer is one too.
	many bool
	// keyHeader names the header that their unique keys came from, if any.
	keyHeader string
	// timed has the paths of the delays that came from the parameter at, such as "[0].delay".
	timed map[string]bool
	// noReceipt is set for a sender that wants an empty answer.
	noReceipt bool
}

func (s *Server) postMessages(w http.ResponseWriter, r *http.Request) error {
	return s.post(w, r, func(data []byte, f format) (b batch, err error) {
		b.messages, b.many, err = decodeMessages(data, f)
		return b, err
	})
}

func (s *Server) postBody(w http.ResponseWriter, r *http.Request) error {
	return s.post(w, r, func(data []byte, f format) (batch, error) {
		if f == formatLines {
			return batch{}, unsupportedType(r)
		}
		body, err := decodeBody(data, f)
		return batch{messages: []abi.Message{{Type: r.PathValue("type"), Body: body}}}, err
	})
}

// post dispatches the messages that decode finds in a request's body.
func (s *Server) post(w http.ResponseWriter, r *http.Request, decode func([]byte, format) (batch, error)) error {
	if formatOf(r) == formatOther {
		return unsupportedType(r)
	}
	q, err := query(r, "wait", "at")
	if err != nil {
		return err
	}
	wait, err := readWait(q)
	if err != nil {
		return err
	}
	data, release, err := readBody(w, r, s.requestLimit(), &s.trusted)
	if err != nil {
		return err
	}
	release = sync.OnceFunc(release)
	defer release()
	b, err := decode(data, formatOf(r))
	if err != nil {
		return err
	}
	if err := cmp.Or(s.checkCancels(r, b), b.useIdempotencyKey(r.Header), b.delayUntil(q.Get("at"), s.app.Bus.Now())); err != nil {
		return err
	}
	if wait == 0 {
		return s.dispatch(w, r, b)
	}
	receipt, err := s.startFlow(w, r, b)
	if err != nil {
		return err
	}
	release() // or a few waiting requests would use up the budget for bodies
	return s.replyWhenOver(w, r, receipt, wait)
}

// checkCancels refuses a cancel from dispatch_token. A cancel cannot lie inside another message.
func (s *Server) checkCancels(r *http.Request, b batch) error {
	i := slices.IndexFunc(b.messages, func(m abi.Message) bool { return m.Cancel != "" })
	if i < 0 || s.access.check(r, operators) == nil {
		return nil
	}
	p := problemf(http.StatusForbidden, "this token can dispatch and signal, but not cancel")
	p.Field = strings.TrimPrefix(indexPath(i, b.many)+".cancel", ".")
	return p
}

// useIdempotencyKey makes unique keys of the request's Idempotency-Key, if it has one.
func (b *batch) useIdempotencyKey(h http.Header) error {
	keys := h.Values(idempotencyHeader)
	if len(keys) == 0 {
		return nil
	}
	key := keys[0]
	if unquoted, err := strconv.Unquote(key); err == nil && key[0] == '"' { // as the IETF draft writes it
		key = unquoted
	}
	if key == "" || len(keys) > 1 {
		return badField(idempotencyHeader, "give one key that is not empty")
	}
	for i := range b.messages {
		m := &b.messages[i]
		if m.Unique != nil {
			return malformed(indexPath(i, b.many), &abi.FieldError{Field: "unique", Reason: "the request has an Idempotency-Key too; give only one of them"})
		}
		m.Unique = &abi.Unique{Key: key + indexPath(i, b.many), For: idempotencyWindow}
	}
	b.keyHeader = idempotencyHeader
	return nil
}

// delayUntil delays the messages that have no delay of their own until a time, if one is given.
func (b *batch) delayUntil(text string, now time.Time) error {
	if text == "" {
		return nil
	}
	at, err := units.ParseTime(text, time.UTC)
	if err != nil {
		return badField("at", "%v, with %%2B for the + of a zone", err)
	}
	b.timed = map[string]bool{}
	for i := range b.messages {
		if m := &b.messages[i]; m.Delay == 0 {
			m.Delay = units.DelayUntil(at, now)
			b.timed[indexPath(i, true)+".delay"] = true
		}
	}
	return nil
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request, b batch) error {
	for i := range b.messages {
		joinTrace(&b.messages[i], r.Header)
	}
	takeTime(w)
	receipts, err := s.app.Bus.DispatchAll(s.work, b.messages)
	encoded := make([]json.RawMessage, len(receipts))
	for i, receipt := range receipts {
		encoded[i] = abijson.AppendReceipt(nil, receipt)
	}
	if err != nil {
		p := s.dispatchProblem(err, b, len(receipts))
		p.Receipts = encoded
		return p
	}
	if b.noReceipt {
		s.reply(w, http.StatusOK, "text/plain; charset=utf-8", nil)
		return nil
	}
	status := http.StatusOK
	if slices.ContainsFunc(receipts, func(r abi.Receipt) bool { return r.Duplicate || len(r.Transports) > 0 }) {
		status = http.StatusAccepted
	}
	if b.many {
		return s.replyJSON(w, status, encoded)
	}
	return s.replyJSON(w, status, encoded[0])
}

var traceParent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// joinTrace copies the request's trace headers to a message that has none of its own.
func joinTrace(m *abi.Message, h http.Header) {
	parent := h.Get("traceparent")
	if m.Headers["traceparent"] != "" || !traceParent.MatchString(parent) {
		return
	}
	if m.Headers == nil {
		m.Headers = map[string]string{}
	}
	m.Headers["traceparent"] = parent
	if state := strings.Join(h.Values("tracestate"), ","); state != "" && len(state) <= maxTraceState && utf8.ValidString(state) {
		m.Headers["tracestate"] = state
	}
}

// A handlerError is a failure of a message that ran inline. Its trace is for the logs.
type handlerError struct {
	ID      string   `json:"id"`
	Type    string   `json:"type"`
	Handler string   `json:"handler,omitempty"`
	Kind    abi.Kind `json:"kind"`
	Message string   `json:"message"`
	Code    string   `json:"code,omitempty"`
}

// dispatchProblem turns the error of DispatchAll into a problem. dispatched is how many of
// the batch have a receipt.
func (s *Server) dispatchProblem(err error, b batch, dispatched int) *problem {
	var failed []handlerError
	var stopped error
	status := http.StatusUnprocessableEntity
	add := func(env *abi.Envelope, failures []*host.Failure) {
		for _, f := range failures {
			failed = append(failed, handlerError{env.ID, env.Type, f.Handler, f.Kind, s.redact(f.Error()), f.Code})
			if !f.Permanent() && f.Kind != abi.KindNoHandler {
				status = http.StatusInternalServerError
			}
		}
	}
	// errors.As would find only the first failure, or what a handler's own error wraps.
	var walk func(error)
	walk = func(err error) {
		switch e := err.(type) { //nolint:errorlint // see above
		case *host.HandlerFailedError:
			add(e.Envelope, e.Failures)
		case *host.DeferredError:
			add(e.Envelope, e.Failures)
		case interface{ Unwrap() []error }:
			for _, inner := range e.Unwrap() {
				walk(inner)
			}
		default:
			stopped = err
		}
	}
	walk(err)

	p := problemf(status, "%v", err)
	if stopped != nil && (dispatched < len(b.messages) || len(failed) == 0) {
		p = problemOf(b.blameRequestField(stopped))
	}
	p.Errors = failed
	return p
}

// blameRequestField makes a refusal name the part of the request at fault. The bus says
// "[0].unique.key", where the sender wrote no list, or gave the key in a header. Likewise for a
// delay that was given as a time.
func (b batch) blameRequestField(err error) error {
	refusal, ok := errors.AsType[*host.InvalidError](err)
	if !ok {
		return err
	}
	_, within, _ := strings.Cut(refusal.Field, ".") // without the index
	switch {
	case b.keyHeader != "" && strings.HasPrefix(within, "unique"):
		refusal.Field = b.keyHeader
	case b.timed[refusal.Field]:
		refusal.Field = "at"
	case !b.many:
		refusal.Field = within
	}
	return refusal
}
