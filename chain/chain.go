// Package chain runs messages one after another: each step starts only when every
// handler of the step before it has succeeded.
//
// The envelope carries what is left of the chain, so there is nothing else to
// store, and a retry picks up at the step that failed.
package chain

import (
	"context"
	"fmt"
	"slices"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// maxDone is how many finished steps an envelope names.
const maxDone = 20

// Middleware starts the next step when a message has been handled.
func Middleware(ctx context.Context, a *host.Attempt, next host.Next) error {
	if !a.Envelope.HasSteps() {
		return next(ctx, a)
	}
	if name, ok := a.BatchHandler(); ok {
		return host.Permanent(fmt.Errorf("steps cannot follow %s, as its handler %s takes batches; make it the last step",
			a.Envelope.Type, name))
	}
	if err := next(ctx, a); err != nil {
		return err
	}
	step, err := following(a.Envelope)
	if err != nil {
		return host.Permanent(err)
	}
	a.Continue(step)
	return nil
}

// following returns the step after env, carrying the rest of the chain.
func following(env *abi.Envelope) (*abi.Envelope, error) {
	scope, outer := abi.Resume{Chain: env.Chain, OnFailure: env.OnFailure}, env.Resume
	for len(scope.Chain) == 0 {
		if len(outer) == 0 {
			return nil, fmt.Errorf("the resume stamp of %s holds no step", env.Type)
		}
		scope, outer = outer[len(outer)-1], outer[:len(outer)-1]
	}
	step, err := abi.NewEnvelope(scope.Chain[0])
	if err != nil {
		return nil, err
	}

	if rest := scope.Chain[1:]; len(rest) > 0 {
		if step.Chain == nil && step.OnFailure == nil {
			step.Chain = rest
		} else {
			// The step's own chain or hook must not reach the rest, which waits with its hook.
			outer = append(slices.Clip(outer), abi.Resume{Chain: rest, OnFailure: scope.OnFailure})
		}
	}
	if step.OnFailure == nil {
		step.OnFailure = scope.OnFailure
	}
	if len(outer) > 0 {
		step.Resume = outer
	}

	step.Step = env.Step + 1
	step.Done = append(slices.Clip(env.Done[max(0, len(env.Done)-maxDone+1):]), env.Type)
	return step, nil
}
