package keys_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/flow/keys"
	"github.com/wasmbus/wasmbus/host"
	. "github.com/wasmbus/wasmbus/internal/testing/rig"
	"github.com/wasmbus/wasmbus/transport"
)

// loseFront deletes the first message of async behind the bus's back, and returns its bytes.
func loseFront(t *testing.T, r *Rig) []byte {
	t.Helper()
	got, err := r.Store.Claim(r.Ctx, transport.Claim{Queue: "async", Max: 1, Lease: time.Minute})
	require.NoError(t, err)
	require.Len(t, got.Deliveries, 1)
	require.NoError(t, r.Store.Commit(r.Ctx, []transport.Settle{{Lease: &got.Deliveries[0].Lease}})[0].Err)
	return got.Deliveries[0].Data
}

func release(t *testing.T, r *Rig, names ...string) []string {
	t.Helper()
	released, err := r.Keys.Release(r.Ctx, "async", names...)
	require.NoError(t, err)
	return released
}

func TestAKeyWhoseFrontMessageIsLostIsListedAndCanBeReleased(t *testing.T) {
	Databases(t, func(t *testing.T, r *Rig) {
		const key = "a/b c"
		r.Send(of("a1", Key(key)), of("a2", Key(key)), of("a3", Key(key)))
		since := r.Now()
		loseFront(t, r)
		r.Advance(time.Minute)
		r.Send(of("b1"))
		active, err := r.Keys.Active(r.Ctx)
		require.NoError(t, err)
		assert.Equal(t, []keys.Status{{Transport: "async", Key: key, Since: since, Backlog: 2}, {Transport: "async", Key: "b", Since: r.Now()}}, active)

		assert.Equal(t, []string{key}, release(t, r, key, "b", "c", key))
		assert.Empty(t, release(t, r, key), "a2 is queued now")
		handle(r, 3, host.WorkerConfig{})
		assert.Equal(t, []string{"a2", "a3"}, ranOf(r, "a"))
	}, ordered)
}

func TestAReleasedMessageThatTurnsUpStillRunsAndIsRetried(t *testing.T) {
	test := func(t *testing.T, r *Rig) {
		r.Send(of("a1", Fails(1)), of("a2"))
		data := loseFront(t, r)
		release(t, r, "a")
		r.Settle()
		require.NoError(t, storeTx{}.Send(r.Ctx, r.Store, []transport.Message{{Queue: "async", Data: data}}).Err)
		r.Settle()
		assert.Equal(t, "a2 a1 a1", r.Ran())
		requireNothingLeft(t, r)
	}
	t.Run("one store", func(t *testing.T) { Local(t, test, ordered) })
	t.Run("state elsewhere", func(t *testing.T) {
		Local(t, test, ordered, func(s *Setup) { s.State = s.Rig.OpenStore("memory") })
	})
}

func TestAReleasedKeyGoesOnPastItsParkedMessage(t *testing.T) {
	Everywhere(t, func(t *testing.T, r *Rig) {
		r.Send(of("a1", Fatal), of("a2"))
		handle(r, 1, host.WorkerConfig{})
		assert.Equal(t, []string{"a"}, release(t, r, "a"))
		assert.Equal(t, 1, r.Replay())
		handle(r, 2, host.WorkerConfig{})
		assert.Equal(t, "a1 a2 a1", r.Ran())
	}, ordered)
}

func damage(t *testing.T, r *Rig, scope, name string) {
	t.Helper()
	require.NoError(t, r.Transact(r.Ctx, func(tr *host.Transition) error {
		tr.Set(transport.Key{Scope: scope, Name: name}, abi.IntValue(7), 0)
		return nil
	}))
}

func TestAMessageThatIsParkedOverADamagedFlowIsListedAsHoldingItsKey(t *testing.T) {
	r := New(t, ordered)
	first := r.Send(of("a1", Named("f")))
	r.Send(of("a2"))
	damage(t, r, ".flows", "flow/f")
	r.Settle()
	assert.Equal(t, abi.KindUndecodable, r.Parked().Errors[0].Kind)
	held, err := r.Keys.Held(r.Ctx)
	require.NoError(t, err)
	assert.Equal(t, []keys.Status{{Transport: "async", Key: "a", Held: true, Type: "job", ID: first.ID, Since: r.Now(), Backlog: 1}}, held)
}

func TestAMessageWhoseLineIsDamagedIsParked(t *testing.T) {
	r := New(t, ordered)
	r.Send(of("a1"))
	damage(t, r, ".keys", "front/async/a/")
	r.Settle()
	assert.Equal(t, "a1", r.Ran())
	assert.Contains(t, r.Parked().Errors[0].Message, "is damaged")
}

func TestACancelDoesNotWaitForAHeldKey(t *testing.T) {
	Databases(t, func(t *testing.T, r *Rig) {
		r.Send(of("a1", Fatal), of("a2", Named("f")), of("a3"))
		r.Settle()
		require.Len(t, r.Flow("f").Waiting, 1)
		w := r.Flow("f").Waiting[0]
		assert.Equal(t, []any{flow.ForKey, "a"}, []any{w.For, w.Key})

		r.Send(abi.Message{Cancel: "f"})
		r.Settle()
		assert.Equal(t, flow.StatusCancelled, r.Flow("f").Status)
		assert.Equal(t, []string{"a3"}, waiting(t, r, "async"))
	}, ordered)
}

func TestACancelFindsADelayedStepThatHasJoinedAHeldKey(t *testing.T) {
	r := New(t, ordered)
	r.Send(of("a1", Fatal), of("a2", Named("f"), func(m *abi.Message) { m.Delay = time.Minute }))
	r.Advance(time.Hour)
	r.Settle()
	require.Equal(t, []string{"a2"}, waiting(t, r, "async"))
	r.Send(abi.Message{Cancel: "f"})
	r.Settle()
	assert.Equal(t, flow.StatusCancelled, r.Flow("f").Status)
	assert.Empty(t, waiting(t, r, "async"))
}
