package host

import (
	"cmp"
	"strconv"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/ids"
	"github.com/wasmbus/wasmbus/host/internal/topology"
	"github.com/wasmbus/wasmbus/transport"
)

// undecodableType is the type of a parked envelope whose bytes gave none.
const undecodableType = "wasmbus.undecodable"

// decode reads what a store holds: an envelope, or another producer's JSON. If that
// fails it returns the error, and an envelope that holds the bytes as they are.
func (b *Bus) decode(from *topology.Transport, data []byte, foreign *transport.Foreign) (*abi.Envelope, error) {
	var err error
	if foreign == nil && len(data) > 0 && data[0]>>5 == 5 { // a CBOR map, which no JSON starts as
		env := new(abi.Envelope)
		if err = env.UnmarshalCBOR(data); err == nil {
			env.Attempt = max(env.Attempt, 1)
			return env, nil
		}
	}

	if err == nil {
		var env *abi.Envelope
		if env, err = b.adopt(from, data, cmp.Or(foreign, &transport.Foreign{})); err == nil {
			return env, nil
		}
	}
	return b.rawEnvelope(data, foreign), err
}

// rawEnvelope returns an envelope that holds some bytes as they are, and what came with them.
func (b *Bus) rawEnvelope(data []byte, foreign *transport.Foreign) *abi.Envelope {
	raw := &abi.Envelope{Type: undecodableType, Raw: append([]byte{}, data...)}
	if foreign != nil {
		keepForeign(raw, foreign)
	}
	b.stampForeign(raw, data, cmp.Or(foreign, &transport.Foreign{}))
	return raw
}

// stampForeign gives the same stamps on each delivery, as far as the store allows.
func (b *Bus) stampForeign(env *abi.Envelope, data []byte, foreign *transport.Foreign) {
	if env.ID == "" && abi.CheckName(foreign.ID) == nil {
		env.ID = foreign.ID
	}
	if env.Correlation == "" && abi.CheckName(foreign.Correlation) == nil {
		env.Correlation = foreign.Correlation
	}
	b.stampFirst(env)
	if env.Nonce != "" {
		env.Nonce = ids.Derive(string(data), foreign.ID, strconv.FormatInt(foreign.SentAt.UnixMicro(), 10))
	}
	if !foreign.SentAt.IsZero() {
		env.SentAt = foreign.SentAt
	}
}
