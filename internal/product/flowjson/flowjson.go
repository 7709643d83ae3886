// Package flowjson gives flows and held keys the form that they have in JSON. The HTTP API and
// the command both print it, and openapi.yaml describes it.
package flowjson

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/abi/abijson"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/flow/keys"
)

// A Summary is a [flow.Summary].
type Summary struct {
	Flow    string      `json:"flow"`
	Status  flow.Status `json:"status"`
	Type    string      `json:"type"`
	ID      string      `json:"id"`
	Started time.Time   `json:"started"`
	Ended   time.Time   `json:"ended,omitzero"`
	Error   *Error      `json:"error,omitempty"`
}

// A Flow is a [flow.Flow]. The caller adds what it has of the history.
type Flow struct {
	Summary
	Result  json.RawMessage            `json:"result,omitempty"`
	Results map[string]json.RawMessage `json:"results,omitempty"`
	Waiting []Waiting                  `json:"waiting,omitempty"`
	Parked  []Parked                   `json:"parked,omitempty"`
	Undone  bool                       `json:"undone,omitempty"`
	// Duplicate says that the sender's message was skipped, and an earlier one started the flow.
	Duplicate bool    `json:"duplicate,omitempty"`
	History   []Entry `json:"history,omitzero"`
	// Next is the cursor for the rest of the history.
	Next  string `json:"next,omitempty"`
	Ahead []Step `json:"ahead,omitempty"`
}

// A Step is a [flow.Step].
type Step struct {
	Branch   string    `json:"branch,omitempty"`
	Step     int       `json:"step"`
	Type     string    `json:"type"`
	Signal   string    `json:"signal,omitempty"`
	Branches int       `json:"branches,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	More     int       `json:"more,omitempty"`
}

// An Error is a [flow.Error].
type Error struct {
	Type    string   `json:"type"`
	ID      string   `json:"id"`
	Kind    abi.Kind `json:"kind"`
	Message string   `json:"message"`
	Code    string   `json:"code,omitempty"`
	Handler string   `json:"handler,omitempty"`
}

// Waiting is a [flow.Waiting].
type Waiting struct {
	For       flow.Reason `json:"for"`
	Branch    string      `json:"branch,omitempty"`
	Since     time.Time   `json:"since,omitzero"`
	Until     time.Time   `json:"until,omitzero"`
	Signal    string      `json:"signal,omitempty"`
	Type      string      `json:"type,omitempty"`
	ID        string      `json:"id,omitempty"`
	Transport string      `json:"transport,omitempty"`
	Key       string      `json:"key,omitempty"`
	// These are set for a group alone, and are then written even if they are 0.
	Branches *int `json:"branches,omitempty"`
	Ended    *int `json:"ended,omitempty"`
	Failed   *int `json:"failed,omitempty"`
}

// Parked is a [flow.Parked].
type Parked struct {
	Type   string    `json:"type"`
	ID     string    `json:"id"`
	Branch string    `json:"branch,omitempty"`
	Role   flow.Role `json:"role,omitempty"`
	Error  *Error    `json:"error,omitempty"`
}

// An Entry is a [flow.Entry].
type Entry struct {
	Time            time.Time       `json:"time"`
	Type            string          `json:"type"`
	ID              string          `json:"id"`
	Attempt         int             `json:"attempt,omitempty"`
	Outcome         flow.Outcome    `json:"outcome"`
	DurationMS      float64         `json:"duration_ms"`
	Error           *Error          `json:"error,omitempty"`
	Result          json.RawMessage `json:"result,omitempty"`
	ResultSize      int             `json:"result_size,omitempty"`
	Version         string          `json:"version,omitempty"`
	Branch          string          `json:"branch,omitempty"`
	Role            flow.Role       `json:"role,omitempty"`
	Step            int             `json:"step"`
	Signal          string          `json:"signal,omitempty"`
	Branches        int             `json:"branches,omitempty"`
	Dispatched      []Dispatched    `json:"dispatched,omitempty"`
	DispatchedCount int             `json:"dispatched_count,omitempty"`
	Cursor          string          `json:"cursor"`
}

// Dispatched is a [flow.Dispatched].
type Dispatched struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// A HeldKey is a [keys.Status].
type HeldKey struct {
	Transport string    `json:"transport"`
	Key       string    `json:"key"`
	Type      string    `json:"type"`
	ID        string    `json:"id"`
	Since     time.Time `json:"since"`
	AgeMS     int64     `json:"age_ms"`
	Backlog   int       `json:"backlog"`
}

// OfSummary converts a line of a list.
func OfSummary(s flow.Summary) Summary {
	return Summary{Flow: s.Name, Status: s.Status, Type: s.Type, ID: s.ID, Started: s.Started, Ended: s.Ended, Error: (*Error)(s.Error)}
}

// OfFlow converts a flow, without its history.
func OfFlow(f *flow.Flow) Flow {
	out := Flow{Summary: OfSummary(f.Summary), Result: ofValue(f.Result), Results: map[string]json.RawMessage{}, Undone: f.Undone}
	for name, value := range f.Results {
		out.Results[name] = abijson.AppendValue(nil, value)
	}
	for _, w := range f.Waiting {
		waiting := Waiting{For: w.For, Branch: w.Branch, Since: w.Since, Until: w.Until, Signal: w.Signal, Type: w.Type, ID: w.ID, Transport: w.Transport, Key: w.Key}
		if w.For == flow.ForBranches {
			waiting.Branches, waiting.Ended, waiting.Failed = &w.Branches, &w.Ended, &w.Failed
		}
		out.Waiting = append(out.Waiting, waiting)
	}
	for _, p := range f.Parked {
		out.Parked = append(out.Parked, Parked{p.Type, p.ID, p.Branch, p.Role, (*Error)(p.Error)})
	}
	return out
}

// OfHistory converts entries. It never returns nil, so an empty history is written as [].
func OfHistory(entries []flow.Entry) []Entry {
	out := make([]Entry, len(entries))
	for i, e := range entries {
		out[i] = Entry{
			Time: e.Time, Type: e.Type, ID: e.ID, Attempt: e.Attempt, Outcome: e.Outcome,
			DurationMS: float64(e.Duration.Microseconds()) / 1000, Error: (*Error)(e.Error),
			Result: ofValue(e.Result), ResultSize: e.ResultSize, Version: e.Version,
			Branch: e.Branch, Role: e.Role, Step: e.Step, Signal: e.Signal, Branches: e.Branches,
			DispatchedCount: e.DispatchedCount, Cursor: strings.Replace(e.Cursor, " ", "_", 1),
		}
		for _, sent := range e.Dispatched {
			out[i].Dispatched = append(out[i].Dispatched, Dispatched(sent))
		}
	}
	return out
}

// OfSteps converts the steps ahead of a flow.
func OfSteps(steps []flow.Step) (out []Step) {
	for _, s := range steps {
		out = append(out, Step(s))
	}
	return out
}

// EngineCursor turns an [Entry]'s Cursor back into a [flow.Entry]'s. That has a space, which
// would need escaping in a URL.
func EngineCursor(cursor string) string { return strings.Replace(cursor, "_", " ", 1) }

// OfHeldKey converts a held key, with its age at now.
func OfHeldKey(h keys.Status, now time.Time) HeldKey {
	return HeldKey{h.Transport, h.Key, h.Type, h.ID, h.Since, max(now.Sub(h.Since), 0).Milliseconds(), h.Backlog}
}

func ofValue(v abi.Value) json.RawMessage {
	if v == nil {
		return nil
	}
	return abijson.AppendValue(nil, v)
}
