package flow

import (
	"context"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// ResultsOf returns the earlier results that a stored message's handlers are shown. In a
// branch those from before its group are in the flow's record, and not in the envelope.
// complete is false if it needed that record, and the flow has been removed.
func (e *Engine) ResultsOf(ctx context.Context, env *abi.Envelope) (results map[string]abi.Value, complete bool, err error) {
	if !e.Owns(env) {
		return env.Results, true, nil
	}
	p, err := e.placeOf(env)
	if err != nil || p.Sees == "" {
		return env.Results, err == nil, nil // a message with a damaged place has only its own
	}
	var outer map[string]abi.Value
	err = e.bus.Transact(ctx, func(t *host.Transition) error {
		f, err := e.load(ctx, t, p.Flow)
		if complete = f != nil && f.head.Run == p.Run; complete {
			outer, err = f.resultsSeen(p)
		}
		return err
	})
	return merged(outer, env.Results), complete, err
}
