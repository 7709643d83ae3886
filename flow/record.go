package flow

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// scope holds every key of flows. All in this file is a stored format.
//
//	flow/NAME                   a header
//	status/STATUS/TYPE AGE/RUN  the flow's name; AGE sorts the newest flow first
//	name/LAST-FIRST NAME        a nameEntry; LAST and FIRST are the ages of a window's two ends
//	signal/NAME                 a keptSignal, which expires
//	waiters/NAME                the places of the open waits for a signal
//
// The rest belong to one run of a flow, and start with run/RUN/:
//
//	first                       the first message, if it has a hook for a cancel to fire
//	branch/DEPTH/PATH           a branch; one that is still at its first message has none
//	held/PATH                   the group or wait that a branch is at, with the steps after it
//	failure/PATH                why a branch failed, for its undos and its hook
//	waiting/PATH                a Waiting, while a branch waits for a signal or a time
//	pin/PATH                    a pin, which keeps the flow from being removed
//	late/PATH                   set while a late branch runs; see late.go
//	any-late                    written whenever one starts or ends
//	had/PATH SIGNAL             set once a branch has had that signal
//	results/GROUP               the results that a group's branches see
//	tally/GROUP LEVEL.INDEX     a tallyNode
//	undo/ORDER                  an undoEntry; ORDER sorts the latest step first
//	history/CLOCK PATH          an Entry
const scope = ".flows"

func key(parts ...string) transport.Key {
	return transport.Key{Scope: scope, Name: strings.Join(parts, "/")}
}

// A header is a flow's own record. Branches read it before each attempt and seldom write it,
// so a wide group has no hot key.
type header struct {
	Name string `cbor:"name"`
	// Run tells this flow from earlier ones of the same name.
	Run     string    `cbor:"run"`
	ID      string    `cbor:"id"`
	Type    string    `cbor:"type"`
	Status  Status    `cbor:"status"`
	Started time.Time `cbor:"started"`
	Ended   time.Time `cbor:"ended,omitzero"`
	// WindowBits gives the length of its window in the index of names; see index.go.
	WindowBits int `cbor:"window"`
	// Endings counts how often it has ended, as a retry by hand can reopen it.
	Endings int `cbor:"endings,omitempty"`
	// Undone is set once it is cancelled or an undo is queued. No step starts after that.
	Undone bool `cbor:"undone,omitempty"`
	// Pinned is set once it has had a pin. Until then, nothing of it is left when it is over.
	Pinned bool `cbor:"pinned,omitempty"`
	// Trace holds the first message's trace headers.
	Trace   map[string]string    `cbor:"trace,omitempty"`
	Results map[string]abi.Value `cbor:"results,omitempty"`
	Main    branch               `cbor:"main"`
}

// A nameEntry has what a search by name needs to filter and sort a flow.
type nameEntry struct {
	Type string `cbor:"type"`
	Age  string `cbor:"age"`
}

// A place says where a message is in its flow. It is the envelope's stamp Place.
type place struct {
	Flow string `cbor:"flow"`
	Run  string `cbor:"run"`
	// Path names the branch, and is empty for the main one. It has a segment for each level:
	// "2.7/" is branch 7 of the group that is step 2, and "undo1/" is a first undo.
	Path string `cbor:"path,omitempty"`
	// Step numbers the branch's steps from 0.
	Step int  `cbor:"step,omitempty"`
	Role Role `cbor:"role,omitempty"`
	// Cleanup is set in an undo or a hook and in their groups, which nothing cancels.
	Cleanup bool `cbor:"cleanup,omitempty"`

	// These three describe a branch's group.
	Index         int  `cbor:"index,omitempty"`
	GroupSize     int  `cbor:"size,omitempty"`
	AllowFailures bool `cbor:"allow_failures,omitempty"`

	// Sees names the group whose stored results the branch sees, if any.
	Sees string `cbor:"sees,omitempty"`
	// Transport is the one that the branch was last on.
	Transport string `cbor:"transport"`
	// Clock orders the history. It is in microseconds, and never goes back along a branch, into
	// a group or out of one, whatever the workers' clocks say.
	Clock int64 `cbor:"clock"`
}

func decodePlace(env *abi.Envelope) (p place, err error) {
	if err := decode(env.Place, &p); err != nil {
		return p, fmt.Errorf("its place in its flow is damaged: %w", err)
	}
	return p, nil
}

func (p place) depth() int { return strings.Count(p.Path, "/") }

// parent returns the path of the branch that this one stems from.
func (p place) parent() string {
	return p.Path[:strings.LastIndex(strings.TrimSuffix(p.Path, "/"), "/")+1]
}

// group returns the name of the group that this branch is in. It starts each branch's path.
func (p place) group() string { return p.Path[:strings.LastIndex(p.Path, ".")+1] }

// groupHere returns the name that a group has if it is the current step.
func (p place) groupHere() string { return p.Path + strconv.Itoa(p.Step) + "." }

// A phase is what a branch is doing.
type phase string

const (
	queued phase = "" // its message is in a queue, or is being handled
	// advancing lasts only within a settle, from the end of one step to the start of the next.
	advancing phase = "advancing"
	waiting   phase = "waiting" // for a signal
	joining   phase = "joining" // it waits for the branches of a group
	// In these three it has failed or was cancelled.
	draining phase = "draining" // it waits for the late branches inside it
	undoing  phase = "undoing"  // it waits for an undo
	hooking  phase = "hooking"  // it waits for its hook
	ended    phase = "ended"
)

// A branch is one line of steps in a flow.
type branch struct {
	place
	Phase phase `cbor:"phase,omitempty"`
	// Outcome is StatusDone, StatusFailed or StatusCancelled, from the moment that is decided.
	Outcome Status    `cbor:"outcome,omitempty"`
	Result  abi.Value `cbor:"result,omitzero"`
	Error   *Error    `cbor:"error,omitempty"`

	// Plan is what it has yet to do. It is only shown, and nothing is decided by it.
	Plan *plan `cbor:"plan,omitempty"`

	// Waiting is set while it waits for a signal or a time. Idle is set while it is at a wait
	// or a delay, or at a group whose open branches all are.
	Waiting *Waiting `cbor:"waiting,omitempty"`
	Idle    bool     `cbor:"idle,omitempty"`
	// Group and GroupWidth describe the group that it is at, or failed at.
	Group      string `cbor:"group,omitempty"`
	GroupWidth int    `cbor:"group_width,omitempty"`
	// Child is the path of the undo or hook that it waits for. Children numbers those.
	Child    string `cbor:"child,omitempty"`
	Children int    `cbor:"children,omitempty"`
	// Undone is set once it has queued an undo.
	Undone bool `cbor:"undone,omitempty"`

	// Parked is set while its message is. Replays is how often that has been retried by hand.
	Parked  bool `cbor:"parked,omitempty"`
	Replays int  `cbor:"replays,omitempty"`
	// Reopened is set once a retry by hand has brought it back.
	Reopened bool `cbor:"reopened,omitempty"`
	// Reported is set on a branch that was reopened at its group, until a branch of that group
	// fails anew. Its hook has told of the failures that remain.
	Reported bool `cbor:"reported,omitempty"`
	// Doomed is set once it cannot succeed, as it has a failure that no retry by hand can mend.
	Doomed bool `cbor:"doomed,omitempty"`
	// Detached is set if nothing waits for it, as the flow went on before it was retried by hand.
	Detached bool `cbor:"detached,omitempty"`

	changed bool
}

// A plan outlines a branch's current step and the first few after it. It is small, as it is
// written with each step.
type plan struct {
	// Step is the number of the current step, and Since is when that was sent, in microseconds.
	Step  int           `cbor:"step,omitempty"`
	Since int64         `cbor:"since"`
	Steps []plannedStep `cbor:"steps"`
	// More counts the steps after those.
	More int `cbor:"more,omitempty"`
	// Branches has the first step of each branch, if the current step is a narrow group.
	Branches []plannedStep `cbor:"branches,omitempty"`
}

type plannedStep struct {
	_      struct{} `cbor:",toarray"`
	Type   string
	Signal string
	Width  int
}

// A pin keeps a flow that is over from being removed. Parked is nil for a detached branch.
type pin struct {
	Parked *Parked `cbor:"parked,omitempty"`
}

// An undoEntry is a step that may have run, and has an undo.
type undoEntry struct {
	// Runs counts the attempts that may have called a handler.
	Runs int `cbor:"runs"`
	// Step is an envelope with what the undo needs of the step.
	Step []byte `cbor:"step"`
}

// A keptSignal is a signal that has been sent.
type keptSignal struct {
	Body abi.Value `cbor:"body,omitzero"`
}

// newestFirst returns text that sorts larger numbers first.
func newestFirst(n int64) string { return fmt.Sprintf("%016x", math.MaxInt64-n) }

// undoOrder turns a path into text that sorts later steps first, and keeps a branch's steps together.
func undoOrder(path string) string {
	var order strings.Builder
	for _, field := range strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '/' }) {
		n, _ := strconv.ParseInt(field, 10, 64) // only an undo or a hook has other fields, and those have no undos
		fmt.Fprintf(&order, "%010x.", 1<<40-1-n)
	}
	return order.String()
}

var (
	encoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano, Sort: cbor.SortBytewiseLexical}.EncMode()
	// The limits only need to let through what a body or a result may hold.
	decoding, _ = cbor.DecOptions{MaxNestedLevels: 2 * abi.MaxBodyDepth, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32}.DecMode()
)

func encode(record any) abi.Value {
	data, err := encoding.Marshal(record)
	if err != nil {
		panic("flow: a record does not encode: " + err.Error()) // its values were checked as they came in
	}
	return data
}

func decode(data abi.Value, into any) error { return decoding.Unmarshal(data, into) }
