package host

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/ids"
	"github.com/wasmbus/wasmbus/transport"
)

// A Record lets a handler commit exactly once to a database that is not the bus's. The handler
// stores its Outcome under its Key, in the transaction that holds its own writes. A later
// delivery finds it there and calls Restore, in place of doing the work again.
//
// For wasmbus's own use; it may change.
type Record struct{ call *Call }

// OutcomeRecord returns the record of the call's outcome.
//
// For wasmbus's own use; it may change.
func (c *Call) OutcomeRecord() Record { return Record{c} }

// Key returns a UUID that stands for this handler and this message. It is the same for every
// delivery and every attempt, and is a stored format.
//
// It includes the body because a dispatched message's id comes from its position alone, and a
// parent that runs again can put another message there.
func (r Record) Key() string {
	a := r.call.attempt
	return ids.Derive("record", a.Envelope.ID, a.Envelope.Nonce, a.Envelope.Type, string(a.Envelope.Body), a.Transport(), r.call.Handler())
}

// MayExist reports whether the bus knows of an earlier run of the message. False is no promise
// that there was none, so the stored key must also be unique.
func (r Record) MayExist() bool {
	a := r.call.attempt
	return a.run.expiries > 0 || a.run.runs > 1 || a.Envelope.Attempt > 1 || a.Envelope.Replays > 0 || a.Envelope.Snoozed > 0
}

// Nested reports whether the message was dispatched nested. Its effects then depend on its
// caller's success, so it has no outcome of its own to record.
func (r Record) Nested() bool { return r.call.attempt.job.kind == nestedJob }

// recordVersion is the format of a recordedOutcome.
const recordVersion = 1

// A recordedOutcome is a stored format.
type recordedOutcome struct {
	Version int    `cbor:"v"`
	Result  []byte `cbor:"result,omitempty"`
	// Then holds encoded messages, and Dispatch envelopes, which have their ids already.
	Then     [][]byte        `cbor:"then,omitempty"`
	Dispatch [][]byte        `cbor:"dispatch,omitempty"`
	Writes   []recordedWrite `cbor:"writes,omitempty"`
}

type recordedWrite struct {
	Scope string        `cbor:"scope"`
	Name  string        `cbor:"name"`
	Op    transport.Op  `cbor:"op"`
	Data  []byte        `cbor:"data,omitempty"`
	Int   int64         `cbor:"int,omitempty"`
	TTL   time.Duration `cbor:"ttl,omitempty"`
}

// Outcome encodes what the handler has done so far: its result, its steps, its dispatches and
// its state writes, with those of its nested messages.
//
// A conflict on state is mended by running handlers again, which a recorded one never does.
// So Outcome refuses a handler whose work a conflict would have to redo. It also refuses a
// message that could come back as another, because the handler that sent it runs again.
func (r Record) Outcome() ([]byte, error) {
	c, a := r.call, r.call.attempt
	writes := a.run.stateWrites[c.start.writes:]
	// What a caller dispatched inline is never delivered again. Only a conflict could repeat it.
	_, fromCaller := a.run.source.(*inlineDispatch)
	switch {
	case r.Nested():
		return nil, errors.New("a nested message has no outcome of its own")
	case a.start.reads > 0:
		return nil, errors.New("the message runs inline after a handler that read state, so a conflict could change it once its writes had committed; route it to a transport")
	case a.job.mayChange && (!fromCaller || a.run.stateReads > 0):
		return nil, errors.New("the message runs inline after a handler that wrote no SQL, which could run again and send it in another form once its writes had committed; route it to a transport")
	case a.run.stateReads > c.start.reads && len(writes) > 0:
		return nil, errors.New("the handler both reads and writes state, so a conflict could undo that once its own writes had committed; keep the value in the database, or use state's add")
	}

	c.recorded, a.run.mayHaveRecord = true, true
	a.run.mustNotRepeat = a.run.mustNotRepeat || a.job.mayChange
	outcome := recordedOutcome{Version: recordVersion, Result: c.result}
	for _, step := range c.then {
		data, err := step.AppendCBOR(nil)
		if err != nil {
			return nil, err
		}
		outcome.Then = append(outcome.Then, data)
	}
	for i := c.start.deferred; i < len(a.run.deferred); i++ {
		d := &a.run.deferred[i]
		d.fixed = true
		data, err := d.env.AppendCBOR(nil)
		if err != nil {
			return nil, err
		}
		outcome.Dispatch = append(outcome.Dispatch, data)
	}
	for _, w := range writes {
		outcome.Writes = append(outcome.Writes, recordedWrite{w.Key.Scope, w.Key.Name, w.Op, w.Data, w.Int, w.TTL})
	}
	return abi.ValueOf(outcome)
}

// Restore drops what the handler has done so far, and puts an earlier Outcome in its place.
// The handler should then return nil.
func (r Record) Restore(data []byte) error {
	c, a, run := r.call, r.call.attempt, r.call.attempt.run
	var outcome recordedOutcome
	if err := abi.Value(data).Decode(&outcome); err != nil {
		return err
	}
	if outcome.Version != recordVersion {
		return fmt.Errorf("it has version %d, and this release reads version %d", outcome.Version, recordVersion)
	}
	c.recorded, run.mayHaveRecord = true, true
	run.rewind(c.start)
	c.result, c.then = outcome.Result, nil

	steps := make([]abi.Message, len(outcome.Then))
	for i, data := range outcome.Then {
		if err := steps[i].UnmarshalCBOR(data); err != nil {
			return err
		}
	}
	if err := c.Then(steps...); err != nil {
		return err
	}
	run.deferred = slices.Grow(run.deferred, len(outcome.Dispatch))
	for _, data := range outcome.Dispatch {
		env := new(abi.Envelope)
		if err := env.UnmarshalCBOR(data); err != nil {
			return err
		}
		if _, err := run.bus.checkDeferred(env); err != nil { // the config may have changed since
			return err
		}
		run.deferredSize += len(data)
		run.deferred = append(run.deferred, deferred{env: env, values: a.inner, kind: deferredJob, inHook: a.job.inHook, fixed: true})
	}
	for _, w := range outcome.Writes {
		if run.bus.top.State == nil {
			return ErrNoState
		}
		key := transport.Key{Scope: w.Scope, Name: w.Name}
		if err := run.write(transport.Write{Key: key, Op: w.Op, Data: w.Data, Int: w.Int, TTL: w.TTL}); err != nil {
			return err
		}
	}
	return nil
}

// NoteOutage tells the bus that something which the handler needs is down. If the attempt then
// fails, a worker waits and runs the message again, and that spends no retry.
//
// For wasmbus's own use; it may change.
func (c *Call) NoteOutage(err error) { c.attempt.run.outage = err }
