// Package onfailure dispatches a message's hook when it fails for good.
package onfailure

import (
	"context"
	"errors"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
)

// Middleware answers each failure with the message's hook, stamped with what failed
// and why. The bus fires it only if the message is neither retried nor snoozed.
//
// The hook's envelope is a new one, so it inherits no hook and cannot loop.
func Middleware(ctx context.Context, a *host.Attempt, next host.Next) error {
	env := a.Envelope
	failure := next(ctx, a)
	if failure == nil || env.OnFailure == nil {
		return failure
	}
	hook, err := abi.NewEnvelope(*env.OnFailure)
	if err != nil {
		return errors.Join(failure, err)
	}
	hook.Failed = &abi.Failed{
		Message:  abi.FailedMessage{ID: env.ID, Type: env.Type, Body: env.Body, Headers: env.Headers},
		Errors:   a.Errors(failure),
		Attempts: env.Attempt,
	}
	a.FireHook(hook)
	return failure
}
