package flow

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// What an entry keeps of large values.
const (
	maxResultSize = 4 << 10
	maxErrorText  = 2 << 10
	maxDispatched = 20
)

// An Entry of a flow's history is an attempt that settled, the end of a group or a wait, or
// a cancel.
type Entry struct {
	// Cursor is for [Engine.History].
	Cursor string `cbor:"-"`
	// Time is when it ended, and Duration how long it took.
	Time     time.Time     `cbor:"time"`
	Duration time.Duration `cbor:"duration,omitempty"`

	// Branch is empty on the main branch. Otherwise it has a segment for each level: "2.7/" is
	// branch 7 of the group that is step 2, and "undo1/" and "hook2/" count undos and hooks.
	Branch string `cbor:"branch,omitempty"`
	Role   Role   `cbor:"role,omitempty"`
	// Step is its position in its branch, from 0.
	Step int `cbor:"step,omitempty"`

	Type string `cbor:"type"`
	ID   string `cbor:"id"`
	// Attempt is 0 unless handlers were tried. It is 0 too for the step that turned a chain into
	// a flow, of which only the type and the id are known.
	Attempt int     `cbor:"attempt,omitempty"`
	Outcome Outcome `cbor:"outcome"`
	Error   *Error  `cbor:"error,omitempty"`
	// Result is left out if it is large. ResultSize then says how large.
	Result     abi.Value `cbor:"result,omitzero"`
	ResultSize int       `cbor:"result_size,omitempty"`
	// Version is that of the plugin whose handler ran, or of each if there were several.
	Version string `cbor:"version,omitempty"`

	// Dispatched has the first few messages that the handlers dispatched, of DispatchedCount.
	Dispatched      []Dispatched `cbor:"dispatched,omitempty"`
	DispatchedCount int          `cbor:"dispatched_count,omitempty"`
	// Signal is set for a wait, and Branches for a group.
	Signal   string `cbor:"signal,omitempty"`
	Branches int    `cbor:"branches,omitempty"`
}

// A Dispatched message was sent by a flow's handler, and is no part of the flow.
type Dispatched struct {
	Type string `cbor:"type"`
	ID   string `cbor:"id"`
}

// An Outcome says how an [Entry] ended.
type Outcome string

// The outcomes.
const (
	OutcomeDone      Outcome = "done"
	OutcomeRetry     Outcome = "retry"
	OutcomeSnoozed   Outcome = "snoozed"
	OutcomeFailed    Outcome = "failed"    // it failed for good
	OutcomeSkipped   Outcome = "skipped"   // middleware ended it before its handlers had succeeded
	OutcomeExpired   Outcome = "expired"   // a wait had no signal
	OutcomeCancelled Outcome = "cancelled" // a wait was ended by a cancel
)

// A Role says why a branch exists. It is empty for the main branch.
type Role string

// The roles.
const (
	RoleBranch Role = "branch" // it is in a group
	RoleUndo   Role = "undo"
	RoleHook   Role = "hook"
	RoleForced Role = "forced" // it is a parked step that was retried by force
)

// An Error says which message failed, and why.
type Error struct {
	Type    string   `cbor:"type"`
	ID      string   `cbor:"id"`
	Kind    abi.Kind `cbor:"kind"`
	Message string   `cbor:"message"`
	Code    string   `cbor:"code,omitempty"`
	Handler string   `cbor:"handler,omitempty"`
}

func (e *Error) Error() string { return e.Type + ": " + e.Message }

// errorOf returns the first error of a failure.
func errorOf(failed *abi.Failed) *Error {
	e := &Error{Type: failed.Message.Type, ID: failed.Message.ID, Kind: abi.KindError}
	if len(failed.Errors) > 0 {
		first := failed.Errors[0]
		e.Kind, e.Message, e.Code, e.Handler = first.Kind, first.Message, first.Code, first.Handler
	}
	return e
}

// note adds an entry to the history, at b's current step.
func (f *state) note(b *branch, entry Entry) {
	entry.Time, entry.Branch, entry.Role, entry.Step = f.now(), b.Path, b.Role, b.Step
	if len(entry.Result) > maxResultSize {
		entry.Result, entry.ResultSize = nil, len(entry.Result)
	}
	b.Clock, b.changed = max(b.Clock+1, entry.Time.UnixMicro()), true
	f.set(f.key("history", fmt.Sprintf("%016x %s", b.Clock, b.Path)), entry)
}

func (f *state) noteAttempt(b *branch, end *host.Ending) {
	env := end.Envelope
	entry := Entry{
		Type: env.Type, ID: env.ID, Attempt: env.Attempt, Duration: end.Duration, Outcome: outcomeOf(end),
		Result: lastResult(end), Version: versionOf(end.Called), DispatchedCount: len(end.Dispatched),
	}
	if end.Kind == host.Failed {
		entry.Error = errorOf(newFailure(env, nil, end.Errors).Failed)
	}
	for _, sent := range end.Dispatched[:min(len(end.Dispatched), maxDispatched)] {
		entry.Dispatched = append(entry.Dispatched, Dispatched{sent.Type, sent.ID})
	}
	f.note(b, entry)
	if !end.Completed {
		f.setPlan(b, env) // a step that ran inline has not been entered
	}
}

// noteOrigin begins the history of a chain that has become a flow, with the step whose handler
// made it one. That step ran outside any flow, so only env's stamps tell of it.
func (f *state) noteOrigin(main *branch, env *abi.Envelope) {
	if env.Step > 0 && len(env.Done) > 0 {
		f.note(main, Entry{Type: env.Done[len(env.Done)-1], ID: env.Cause, Outcome: OutcomeDone})
		main.Step++
	}
}

func outcomeOf(end *host.Ending) Outcome {
	switch {
	case end.Completed:
		return OutcomeDone
	case end.Kind == host.Handled:
		return OutcomeSkipped
	case end.Kind == host.Snoozed:
		return OutcomeSnoozed
	case end.WillRetry:
		return OutcomeRetry
	}
	return OutcomeFailed
}

func versionOf(handlers []*host.Handler) string {
	var versions []string
	for _, h := range handlers {
		if h.Version != "" && (len(versions) == 0 || versions[len(versions)-1] != h.Version) {
			versions = append(versions, h.Version)
		}
	}
	return strings.Join(versions, ", ")
}

// cut shortens text to about limit bytes of valid UTF-8.
func cut(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// History returns up to limit entries of a flow's history, oldest first. after is the Cursor
// of the last entry already seen, or empty. A limit of 0 is [DefaultLimit].
func (e *Engine) History(ctx context.Context, name, after string, limit int) (entries []Entry, err error) {
	err = e.read(ctx, name, func(f *state) error {
		prefix := f.key("history", "").Name
		page, err := f.t.List(ctx, scope, prefix, prefix+cleanCursor(after), pageLimit(limit))
		entries = make([]Entry, len(page))
		for i, kv := range page {
			if err := decode(kv.Value, &entries[i]); err != nil {
				return damaged(kv.Name, err)
			}
			entries[i].Cursor = strings.TrimPrefix(kv.Name, prefix)
		}
		return err
	})
	return entries, err
}
