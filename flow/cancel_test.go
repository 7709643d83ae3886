package flow_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/host"
	. "github.com/wasmbus/wasmbus/internal/testing/rig"
	"github.com/wasmbus/wasmbus/internal/testing/rig/script"
)

func TestNoAttemptStartsAfterACancelAndTheUndosCoverWhatWasRunning(t *testing.T) {
	onStores(t, func(t *testing.T, r *Rig) {
		during(r, "running", func() {
			assert.Equal(t, abi.CancelCancelling, cancel(r, "f"))
			assert.Equal(t, flow.StatusCancelling, r.Flow("f").Status)
		})
		r.Send(undone("a", Named("f"), As("a"), Hook(Job("hook")), Then(
			Group(list(undone("running", Then(Job("inline"))), undone("queued"))), Job("never", Hook(Job("not this one"))))))
		f := r.Finish("f")
		assert.Equal(t, "a running -running -a hook", r.Ran())
		assert.Equal(t, flow.StatusCancelled, f.Status)
		assert.Equal(t, abi.KindCancelled, f.Error.Kind)

		failed := r.Envelope("hook").Failed
		assert.Equal(t, abi.TypeCancel, failed.Message.Type)
		assert.Equal(t, abi.KindCancelled, failed.Errors[0].Kind)
		assert.Equal(t, "a", r.Seen("hook").Results["a"])
		assert.Empty(t, r.Queue("failed"))
	})
}

func TestAStepThatFailsDuringACancelIsNeitherRetriedNorParked(t *testing.T) {
	onStores(t, func(t *testing.T, r *Rig) {
		during(r, "retry", func() { cancel(r, "retry") })
		during(r, "fatal", func() { cancel(r, "fatal") })
		r.Send(undone("retry", Named("retry"), Broken), undone("fatal", Named("fatal"), Fatal))
		r.Run(host.WorkerConfig{UntilIdle: true, Concurrency: 1})
		assert.Equal(t, "retry fatal -retry", r.Ran())
		assert.Empty(t, r.Queue("async"))
		assert.Empty(t, r.Queue("failed"))
		assert.Equal(t, flow.StatusCancelled, r.Flow("fatal").Status)
	})
}

func TestACancelEndsWaitsDelaysAndRetriesAtOnce(t *testing.T) {
	later := Do(script.Action{Fail: 1, RetryAfter: time.Hour.Milliseconds()})
	Everywhere(t, func(t *testing.T, r *Rig) {
		parts := map[string]abi.Message{"wait": Wait("s", long), "delay": undone("delay", delay(time.Hour)), "retry": undone("retry", later)}
		parts["all"] = Group(list(parts["wait"], parts["delay"], Group(list(parts["retry"]))))
		_, stop, done := r.Start(host.WorkerConfig{})
		for name, part := range parts {
			r.Send(Job("a", Named(name), As("a"), Hook(Job("hook "+name)), Then(part)))
			for want := map[bool]int{false: 1, true: 4}[name == "all"]; len(r.Flow(name).Waiting) < want; {
				time.Sleep(time.Millisecond)
			}
			assert.Equal(t, abi.CancelCancelling, cancel(r, name))
			f, err := r.Flows.Wait(r.Ctx, name)
			require.NoError(t, err)
			assert.Equal(t, flow.StatusCancelled, f.Status)
			assert.Contains(t, r.Envelope("hook "+name).Results, "a")
		}
		stop()
		<-done
		assert.Len(t, r.Runs("-retry"), 2)
		assert.Empty(t, r.Runs("delay", "-delay"))
		assert.Equal(t, abi.SignalKept, r.Send(Signal("s")).Signal)
		if r.Store.Features().List {
			assert.Empty(t, r.Queue("async"))
		}
	}, Flows(flow.Config{}))
}

func TestCancellingWhatIsOverOrUnknown(t *testing.T) {
	onStores(t, func(t *testing.T, r *Rig) {
		assert.Equal(t, abi.CancelUnknown, cancel(r, "done"))
		r.Send(Job("a", Named("done")), Job("bad", Named("failed"), Fatal, Hook(Job("hook"))))
		r.Settle()
		assert.Equal(t, abi.CancelEnded, cancel(r, "done"))
		assert.Equal(t, abi.CancelEnded, cancel(r, "failed"))
		r.Settle()
		assert.Equal(t, "a bad hook", r.Ran())
		assert.Equal(t, flow.StatusDone, r.Flow("done").Status)
		assert.Equal(t, flow.StatusFailed, r.Flow("failed").Status)
		assert.ErrorIs(t, retryOne(r, "bad", false), flow.ErrUndone)
	})
}

func TestACopyThatWasRunningCommitsNothingOnceAnotherHasEndedItsCancelledStep(t *testing.T) {
	onStores(t, func(t *testing.T, r *Rig) {
		during(r, "a", func() {
			cancel(r, "f")
			deliver(r, 1) // the other copy
		})
		r.Send(Job("a", Named("f"), Do(script.Action{Add: "paid", Dispatch: Encode(Job("receipt", To("sink")))})))
		duplicate(t, r, "async")
		deliver(r, 1)
		assert.Equal(t, "a", r.Ran())
		assert.Equal(t, flow.StatusCancelled, r.Flow("f").Status)
		assert.Empty(t, r.Queue("async"))
		assert.Empty(t, r.Queue("sink"))
		assert.Zero(t, r.Counter("paid"))
	})
}

func TestACancelDuringTheRetryOfAnInlineStepLosesNoWrite(t *testing.T) {
	onStores(t, func(t *testing.T, r *Rig) {
		attempts := 0
		during(r, "b", func() {
			if attempts++; attempts == 2 {
				cancel(r, "f")
			}
		})
		r.Send(Job("a", Named("f"), Do(script.Action{Add: "a"}), Then(Job("b", To("now-retry"), Do(script.Action{Add: "b", Fail: 1})))))
		assert.Equal(t, flow.StatusCancelled, r.Finish("f").Status)
		assert.Equal(t, "a b b", r.Ran())
		assert.Equal(t, 1, r.Counter("a"))
		assert.Equal(t, 1, r.Counter("b"))
	})
}

func TestACopyThatOutlastsItsFlowCommitsNothing(t *testing.T) {
	r := New(t, Flows(flow.Config{Keep: time.Second}))
	during(r, "a", func() {
		cancel(r, "f")
		deliver(r, 1) // the other copy
		r.Advance(2 * time.Second)
		r.Run(host.WorkerConfig{UntilIdle: true, Transports: []string{"other"}})
		_, err := r.Flows.Show(r.Ctx, "f")
		assert.ErrorIs(t, err, flow.ErrNotFound)
	})
	r.Send(Job("a", Named("f"), Do(script.Action{Add: "paid", Dispatch: Encode(Job("receipt", To("sink")))})))
	duplicate(t, r, "async")
	deliver(r, 1)
	assert.Equal(t, "a", r.Ran())
	assert.Empty(t, r.Queue("async"))
	assert.Empty(t, r.Queue("sink"))
	assert.Zero(t, r.Counter("paid"))
}
