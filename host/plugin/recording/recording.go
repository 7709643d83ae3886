// Package recording describes what the host told a plugin during a call that failed. A plugin
// with RecordFailures makes recordings, a parked message keeps them, and a test plays them back.
package recording

import (
	"context"
	"fmt"
	"time"

	"github.com/wasmbus/wasmbus/abi"
)

// A Recording covers one call of one handler. Its tags are a stored format.
type Recording struct {
	// Handler is the handler's full name.
	Handler string `cbor:"handler"`
	// Answers are in the order in which the plugin asked.
	Answers []Answer `cbor:"answers,omitempty"`
	// Clock has each reading of the time of day, in nanoseconds since 1970.
	Clock  []int64 `cbor:"clock,omitempty"`
	Random []byte  `cbor:"random,omitempty"`
	// Truncated is set if anything was left out for its size.
	Truncated bool `cbor:"truncated,omitempty"`
}

// A Kind says what a plugin asked for.
type Kind string

// The kinds of question whose answers are recorded.
const (
	State Kind = "state" // to read a key
	HTTP  Kind = "http"
	SQL   Kind = "sql"
)

// An Answer is what a plugin was told when it asked one question.
type Answer struct {
	Kind Kind `cbor:"kind"`
	// Question is a key, "METHOD URL" or "database: query". On playback "[redacted]" fits any text.
	Question string `cbor:"question"`
	// Took is how long the plugin waited. Playback moves the plugin's clock by as much.
	Took time.Duration `cbor:"took,omitempty"`

	// Value is the CBOR of a key's value or of a query's rows. It is nil for a key that was absent.
	Value []byte `cbor:"value,omitempty"`
	// Response and Error are both set if a body broke off.
	Response *Response `cbor:"response,omitempty"`
	Error    *Fault    `cbor:"error,omitempty"`

	// Unfinished is set if the handler ended, or gave up the request, before all of the answer came.
	Unfinished bool `cbor:"unfinished,omitempty"`
	// Omitted is set if the answer was too large to keep. Playback lets the test answer.
	Omitted bool `cbor:"omitted,omitempty"`
}

// A Response is an [abi.HTTPResponse] as it is stored.
type Response struct {
	Status     int                 `cbor:"status"`
	Headers    map[string][]string `cbor:"headers,omitempty"`
	Body       []byte              `cbor:"body,omitempty"`
	URL        string              `cbor:"url,omitempty"`
	Redirected bool                `cbor:"redirected,omitempty"`
	StatusText string              `cbor:"status_text,omitempty"`
}

// A Fault is an [abi.Fault] as it is stored.
type Fault struct {
	Message    string        `cbor:"message"`
	Code       string        `cbor:"code,omitempty"`
	Trace      string        `cbor:"trace,omitempty"`
	Permanent  bool          `cbor:"permanent,omitempty"`
	RetryAfter time.Duration `cbor:"retry_after,omitempty"`
	SQLState   string        `cbor:"sqlstate,omitempty"`
}

const version = 1

// stored is one item of the list in [abi.Envelope.Recording].
type stored struct {
	Version int `cbor:"v"`
	// Replays tells a stale item: a worker of an earlier release carries it through a retry by hand.
	Replays int         `cbor:"replays,omitempty"`
	Calls   []Recording `cbor:"calls"`
}

// Encode returns the stored form of a handler's recording on env, followed by those of the
// messages that it dispatched nested.
//
// For wasmbus's own use; it may change.
func Encode(env *abi.Envelope, calls []Recording) (abi.Value, error) {
	return abi.ValueOf(stored{Version: version, Replays: env.Replays, Calls: calls})
}

// Of returns the recordings of a parked message's last attempt, if it has any.
func Of(env *abi.Envelope) ([]Recording, error) {
	if env.Recording == nil {
		return nil, nil
	}
	var items []stored
	if err := env.Recording.Decode(&items); err != nil {
		return nil, fmt.Errorf("its recording is damaged: %w", err)
	}
	var all []Recording
	for _, item := range items {
		if item.Version != version {
			return nil, fmt.Errorf("its recording has version %d, and this release reads version %d", item.Version, version)
		}
		if item.Replays == env.Replays {
			all = append(all, item.Calls...)
		}
	}
	return all, nil
}

type playbackKey struct{}

// WithPlayback returns a context in which a plugin's handler is told what r holds, or with nil
// is told nothing recorded. Only a plugin that has a test's clock heeds it.
//
// For wasmbus's own use; it may change.
func WithPlayback(ctx context.Context, r *Recording) context.Context {
	return context.WithValue(ctx, playbackKey{}, r)
}

// Playback returns the recording that [WithPlayback] set, or nil.
//
// For wasmbus's own use; it may change.
func Playback(ctx context.Context) *Recording {
	r, _ := ctx.Value(playbackKey{}).(*Recording)
	return r
}
