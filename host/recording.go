package host

import "github.com/wasmbus/wasmbus/abi"

// KeepIfParked offers an account of the call, for whoever must debug it. If the handler fails
// and this attempt parks the message, the bus calls encode and adds its value to the list in
// the parked envelope's Recording. A retry by hand drops that list.
//
// For wasmbus's own use; it may change.
func (c *Call) KeepIfParked(encode func() (abi.Value, error)) { c.recording = encode }

// withRecordings returns env with the recordings of the handlers that failed. It leaves them
// out if they would make the message too large, as nothing may keep that from being parked.
func (a *Attempt) withRecordings(env *abi.Envelope) *abi.Envelope {
	if len(a.recordings) == 0 {
		return env
	}
	recorded := *env
	var err error
	if recorded.Recording, err = a.encodeRecordings(); err != nil {
		a.run.bus.log.Warn("a message is parked without its recording", "type", env.Type, "id", env.ID, "error", err)
		return env
	}
	if data, err := recorded.AppendCBOR(nil); err != nil || len(data) > a.run.bus.MaxMessageSize() {
		a.run.bus.log.Warn("a message is parked without its recording, as together they pass the size limit", "type", env.Type, "id", env.ID)
		return env
	}
	return &recorded
}

func (a *Attempt) encodeRecordings() (_ abi.Value, err error) {
	values := make([]abi.Value, len(a.recordings))
	for i, encode := range a.recordings {
		if values[i], err = encode(); err != nil {
			return nil, err
		}
	}
	return encode("recording", values)
}
