package keys_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow/keys"
	"github.com/wasmbus/wasmbus/host"
	. "github.com/wasmbus/wasmbus/internal/testing/rig"
)

func expires(m *abi.Message) { m.Expires = time.Minute }

func TestAMessageThatExpiresIsParkedAndFiresItsHook(t *testing.T) {
	Everywhere(t, func(t *testing.T, r *Rig) {
		r.Send(Job("late", Async, expires, Hook(Job("hook"))))
		r.Advance(time.Minute + time.Millisecond)
		r.Send(Job("retried", Async, expires, Fails(1)))
		r.Observe(func(e host.Event) {
			if e.WillRetry {
				r.Advance(time.Hour) // only the first attempt must start in time
			}
		})
		handle(r, 2, host.WorkerConfig{Concurrency: 1})
		assert.Equal(t, "hook retried retried", r.Ran())
		assert.Equal(t, abi.KindExpired, r.Parked().Errors[0].Kind)

		assert.Equal(t, 1, r.Replay())
		handle(r, 1, host.WorkerConfig{})
		assert.Len(t, r.Runs("late"), 1)
	}, ordered)
}

func TestAStepAndAHookExpireFromTheirOwnSend(t *testing.T) {
	for name, first := range map[string]abi.Message{
		"step":           Job("first", Async, Then(Job("next", To("other"), expires))),
		"step of a flow": Job("first", Async, Then(Job("next", To("other"), expires)), func(m *abi.Message) { m.Flow = "f" }),
		"hook":           Job("first", To("lossy"), Fatal, Hook(Job("next", To("other"), expires))),
	} {
		for waited, want := range map[time.Duration]string{time.Minute - time.Second: "first next", time.Minute + time.Second: "first"} {
			r := New(t, ordered)
			r.Send(first)
			r.Advance(time.Hour)
			r.Run(host.WorkerConfig{Transports: []string{"async", "lossy"}, UntilIdle: true})
			r.Advance(waited)
			r.Settle()
			assert.Equal(t, want, r.Ran(), "a %s that waited for %s", name, waited)
		}
	}
}

func TestAnExpiredMessageHoldsItsKeyUnlessTheTransportContinues(t *testing.T) {
	r := New(t, engines(keys.Policy{ContinueOnParked: true}))
	r.Send(of("a1", expires), of("a2"), of("b1", To("other"), expires), of("b2", To("other")))
	r.Advance(time.Hour)
	r.Settle()
	assert.Equal(t, "b2", r.Ran())
	held, err := r.Keys.Held(r.Ctx)
	require.NoError(t, err)
	require.Len(t, held, 1)
	assert.Equal(t, "a", held[0].Key)
}
