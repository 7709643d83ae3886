package flow

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"

	"github.com/wasmbus/wasmbus/abi"
)

// maxRecentSize bounds the stored form of a record that is remembered.
const maxRecentSize = 4 << 10

// recent remembers the records that this process last wrote or read, as a header or a place is
// needed several times for each step. It saves only the decoding: a record is found here only
// by its stored bytes.
//
// Copies of a record share its maps and pointers, so those are replaced and never changed.
type recent[R any] [1024]atomic.Pointer[recentRecord[R]]

type recentRecord[R any] struct {
	stored abi.Value
	record R
}

var recentSeed = maphash.MakeSeed()

func (r *recent[R]) slot(stored abi.Value) *atomic.Pointer[recentRecord[R]] {
	return &r[maphash.Bytes(recentSeed, stored)%uint64(len(r))]
}

// find fills in a record, and reports false if its stored form is not remembered.
func (r *recent[R]) find(stored abi.Value, into *R) bool {
	found := r.slot(stored).Load()
	if found == nil || !bytes.Equal(found.stored, stored) {
		return false
	}
	*into = found.record
	return true
}

func (r *recent[R]) remember(stored abi.Value, record *R) {
	if len(stored) <= maxRecentSize {
		// The bytes may be part of a large message, which should not be kept for their sake.
		r.slot(stored).Store(&recentRecord[R]{bytes.Clone(stored), *record})
	}
}

func (e *Engine) decodeHeader(stored abi.Value, into *header) error {
	if e.headers.find(stored, into) {
		into.Main.changed = false
		return nil
	}
	err := decode(stored, into)
	if err == nil {
		e.rememberHeader(stored, into)
	}
	return err
}

// rememberHeader leaves out a flow with an outcome, whose error and results are handed to callers.
func (e *Engine) rememberHeader(stored abi.Value, head *header) {
	if head.Main.Outcome == "" && len(head.Results) == 0 {
		e.headers.remember(stored, head)
	}
}

// placeOf is [decodePlace], remembered.
func (e *Engine) placeOf(env *abi.Envelope) (p place, err error) {
	if e.places.find(env.Place, &p) {
		return p, nil
	}
	if p, err = decodePlace(env); err == nil {
		e.places.remember(env.Place, &p)
	}
	return p, err
}

// stamp puts env at a place.
func (e *Engine) stamp(env *abi.Envelope, p place) {
	env.Flow, env.Place = p.Flow, encode(p)
	e.places.remember(env.Place, &p)
}
