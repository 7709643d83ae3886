package flow

import "github.com/wasmbus/wasmbus/abi"

// A Position says where a stored message is in its flow.
type Position struct {
	// Flow is the flow's name.
	Flow string
	// Run tells the flow from earlier ones of the same name.
	Run string
	// Branch is as in [Entry].
	Branch string
	Role   Role
}

// PositionOf reads a message's stamp Place. It returns the zero Position for a message that is
// in no flow, or whose stamp is damaged.
func PositionOf(env *abi.Envelope) Position {
	if env.Place == nil {
		return Position{}
	}
	p, err := decodePlace(env)
	if err != nil {
		return Position{}
	}
	return Position{Flow: p.Flow, Run: p.Run, Branch: p.Path, Role: p.Role}
}
