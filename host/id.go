package host

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/wasmbus/wasmbus/abi"
)

// The ways in which one message stems from another. They go into derived ids, so
// changing one would change the ids that a redelivery gives after an upgrade.
const (
	roleStep     = "step"
	roleDispatch = "dispatch"
	roleNested   = "nested"
	roleHook     = "hook"
)

// stampFirst stamps a message that stems from no other.
func (b *Bus) stampFirst(env *abi.Envelope) {
	env.SentAt, env.Attempt = b.stampTime(), 1
	if id := b.random.id(env.SentAt); env.ID == "" {
		env.ID = id
	} else {
		env.Nonce = id
	}
	env.Correlation = cmp.Or(env.Correlation, env.ID)
}

// stampFrom stamps a message that stems from the attempt's. Its id depends only on
// where it stands, so a redelivery gives the same one.
func (a *Attempt) stampFrom(env *abi.Envelope, role, source string, position int) {
	cause := a.Envelope
	id := derive(cause.ID, a.Transport(), role, source, strconv.Itoa(position))
	if env.ID == "" {
		env.ID, env.Nonce = id, cause.Nonce
	} else {
		env.Nonce = derive(id, cause.Nonce)
	}
	env.Cause = cause.ID
	env.Correlation = cmp.Or(env.Correlation, cause.Correlation)
	env.Bus = cmp.Or(env.Bus, cause.Bus)
	env.SentAt, env.Attempt = a.flow.bus.stampTime(), 1
}

// stampTime is the time as an envelope keeps it, so that an inline handler sees
// what a queued one would.
func (b *Bus) stampTime() time.Time { return time.UnixMilli(b.now().UnixMilli()).UTC() }

// turn tells one run of a message from its other runs, but not from a redelivery.
func turn(env *abi.Envelope) string {
	return strconv.Itoa(env.Replays) + "." + strconv.Itoa(env.Attempt) + "." + strconv.FormatInt(env.Snoozed.Milliseconds(), 10)
}

// derive hashes parts into a version 8 UUID.
func derive(parts ...string) string {
	data := make([]byte, 0, 256)
	for _, part := range parts {
		data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(data)
	return formatUUID(uuid.UUID(sum[:16]), 8)
}

func formatUUID(id uuid.UUID, version byte) string {
	id[6] = id[6]&0x0f | version<<4
	id[8] = id[8]&0x3f | 0x80
	return id.String()
}

// A randomSource lets goroutines share a reader that may be a seeded generator.
type randomSource struct {
	mu   sync.Mutex
	from io.Reader
}

func (r *randomSource) read() (data [16]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := io.ReadFull(r.from, data[:]); err != nil {
		panic("wasmbus: the source of randomness failed: " + err.Error())
	}
	return data
}

// id returns a version 7 UUID, which sorts by time.
func (r *randomSource) id(now time.Time) string {
	id := r.read()
	binary.BigEndian.PutUint64(id[:], uint64(now.UnixMilli())<<16|uint64(binary.BigEndian.Uint16(id[6:])))
	return formatUUID(id, 7)
}

// float returns a number in [0, 1).
func (r *randomSource) float() float64 {
	data := r.read()
	return float64(binary.BigEndian.Uint64(data[:])>>11) / (1 << 53)
}
