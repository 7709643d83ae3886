package keys

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// scope holds every key of this engine. All in this file is a stored format. LINE is a
// transport's name and a key, each escaped as a path segment and followed by a slash.
//
//	back/LINE           a back
//	front/LINE          a front
//	wait/LINE NUMBER    the envelope of a message that waits for its turn
//	later/LINE DUE      a copy of a delayed message
//	held/LINE TOKEN     a heldRecord, for a message that is parked and holds the key
//	released/LINE TOKEN 1, for a turn that was ended by hand as its message seemed lost; it expires
//	rate/LINE           the Unix microsecond before which no message may start; it expires
//
// A key that has no messages has none of these, once those that expire have done so.
const scope = ".keys"

// A back is the senders' end of a line. Workers write it only when the line runs empty, so a
// sender and a worker seldom conflict, however busy the key is.
type back struct {
	// Next is the number of the next message to wait.
	Next int64 `cbor:"next,omitempty"`
	// Running counts the messages that have their turn.
	Running int `cbor:"running"`
	// Delayed counts the copies of delayed messages.
	Delayed int `cbor:"delayed,omitempty"`
}

// A front is the workers' end of a line.
type front struct {
	// Next is the number of the message that goes next, and Purged counts the gaps after it.
	Next   int64 `cbor:"next,omitempty"`
	Purged int64 `cbor:"purged,omitempty"`
	// Tokens has that of each message which has its turn.
	Tokens []string `cbor:"tokens"`
	// Steps has, by token, the position in its chain of an inline step that has taken a turn
	// with it into a retry or a failure transport.
	Steps map[string]int `cbor:"steps,omitempty"`
}

// A turn says where a message is among those of its key.
type turn struct {
	Transport string `cbor:"transport"`
	Key       string `cbor:"key"`
	// Token is set on a message that has its turn, and Later on one that is delayed.
	Token string `cbor:"token,omitempty"`
	Later string `cbor:"later,omitempty"`
}

// A storedTurn is what an envelope's Turn holds: a turn, and what is needed to guess the front at its end.
type storedTurn struct {
	turn
	// Next is that of the front as the turn began. Gaps is set if that had any from a purge.
	Next int64 `cbor:"next,omitempty"`
	Gaps bool  `cbor:"gaps,omitempty"`
}

// storedTurnOf returns the zero turn for a message that has none.
func storedTurnOf(env *abi.Envelope) (s storedTurn, err error) {
	if err := env.Turn.Decode(&s); err != nil {
		return s, fmt.Errorf("its turn among the messages of its key is damaged: %w", err)
	}
	return s, nil
}

func turnOf(env *abi.Envelope) (turn, error) {
	s, err := storedTurnOf(env)
	return s.turn, err
}

// A heldRecord describes a parked message that holds its key.
type heldRecord struct {
	Type string `cbor:"type"`
	ID   string `cbor:"id"`
	// Since is when it was parked, and Replays how often it had been retried by hand.
	Since   time.Time `cbor:"since"`
	Replays int       `cbor:"replays,omitempty"`
}

// newToken tells a turn from the key's other turns, even those of a message with the same id.
func (e *Engine) newToken(env *abi.Envelope) string {
	return strconv.FormatInt(e.bus.Now().UnixMicro(), 36) + "." + e.tieBreaker(env)
}

// timeOfToken returns when a turn began.
func timeOfToken(token string) time.Time {
	text, _, _ := strings.Cut(token, ".")
	micros, _ := strconv.ParseInt(text, 36, 64)
	return time.UnixMicro(micros).UTC()
}

// A lineID says which line a record belongs to.
type lineID struct{ transport, key string }

func (id lineID) compare(other lineID) int {
	return cmp.Or(cmp.Compare(id.transport, other.transport), cmp.Compare(id.key, other.key))
}

// lineOfName is the inverse of [prefix].
func lineOfName(name string) (id lineID) {
	if parts := strings.Split(name, "/"); len(parts) > 2 {
		id.transport, _ = url.PathUnescape(parts[1])
		id.key, _ = url.PathUnescape(parts[2])
	}
	return id
}

// prefix returns the start of the names of one kind, for a transport or for one of its keys.
func prefix(kind string, names ...string) string {
	var b strings.Builder
	b.WriteString(kind + "/")
	for _, name := range names {
		b.WriteString(url.PathEscape(name) + "/")
	}
	return b.String()
}

func stateKey(name string) transport.Key { return transport.Key{Scope: scope, Name: name} }

// number returns text that sorts as n does.
func number(n int64) string { return hex.EncodeToString(binary.BigEndian.AppendUint64(nil, uint64(n))) }

func encode(record any) abi.Value {
	data, _ := abi.ValueOf(record) // text, integers and times always encode
	return data
}

func decode(name string, data abi.Value, into any) error {
	var err error
	if env, ok := into.(*abi.Envelope); ok {
		err = env.UnmarshalCBOR(data)
	} else {
		err = data.Decode(into)
	}
	if err != nil {
		return fmt.Errorf("the key %q in the scope %s is damaged: %w", name, scope, err)
	}
	return nil
}
