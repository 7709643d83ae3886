package flow_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/host"
	. "github.com/wasmbus/wasmbus/internal/testing/rig"
)

// removeOne removes the parked message of that name.
func removeOne(t *testing.T, r *Rig, name string) {
	t.Helper()
	selection, err := r.Select(r.Ctx, host.Selector{Match: func(e host.Entry) bool { return NameOf(e.Envelope) == name }})
	require.NoError(t, err)
	n, err := selection.Remove(r.Ctx, nil)
	require.NoError(t, err)
	require.Equal(t, 1, n)
}

// startLate leaves the flow f at the wait "main", and a late branch of it at the wait "late".
func startLate(t *testing.T, r *Rig) {
	t.Helper()
	setBroken(r, true)
	r.Send(undone("a", Named("f"), Hook(Job("hook")), Then(
		Group(list(undone("x", untilMended, Then(Wait("late", long), undone("x2")))), AllowFailures),
		Wait("main", long), Job("bad", Fatal))))
	r.Settle()
	setBroken(r, false)
	require.NoError(t, retryOne(r, "x", false))
	r.Settle()
	require.Equal(t, "x", r.Ran())
	r.Forget()
}

func TestTheUndosWaitForALateBranchAndCoverIt(t *testing.T) {
	onStores(t, func(t *testing.T, r *Rig) {
		startLate(t, r)
		r.Send(Signal("main"))
		r.Settle()
		assert.Equal(t, "bad", r.Ran())
		assert.Equal(t, flow.StatusRunning, r.Flow("f").Status)

		r.Send(Signal("late"))
		assert.Equal(t, flow.StatusFailed, r.Finish("f").Status)
		assert.Equal(t, "bad x2 -x2 -x -a hook", r.Ran())
	})
}

func TestACancelEndsALateBranchsWait(t *testing.T) {
	onStores(t, func(t *testing.T, r *Rig) {
		startLate(t, r)
		cancel(r, "f")
		f := r.Finish("f")
		assert.Equal(t, "-x -a hook", r.Ran())
		assert.Empty(t, f.Waiting)
		assert.Equal(t, abi.SignalKept, r.Send(Signal("late")).Signal)
	})
}

func TestAReopenedGroupThatCannotSucceedIsUndone(t *testing.T) {
	x, y := undone("x", untilMended), Job("y", Fatal)
	for name, c := range map[string]struct {
		group               abi.Message
		removeBefore, after string
	}{
		"a sibling was removed before": {group: Group(list(x, y)), removeBefore: "y"},
		"a sibling was dropped":        {group: Group(list(x, Job("y", Fatal, To("lossy"))))},
		"a nested sibling is removed":  {group: Group(list(x, Group(list(y)))), after: "y"},
		"it is in a branch that is allowed to fail": {
			group: Group(list(Group(list(x, y))), AllowFailures, Then(Job("bad", Fatal))), after: "y",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := New(t, Flows(flow.Config{}))
			setBroken(r, true)
			r.Send(Job("a", Named("f"), Hook(Job("hook")), Then(c.group)))
			r.Finish("f")
			if c.removeBefore != "" {
				removeOne(t, r, c.removeBefore)
			}
			setBroken(r, false)
			require.NoError(t, retryOne(r, "x", false))
			r.Settle()
			if c.after != "" {
				assert.Equal(t, "x", r.Ran(), "the sibling may yet be retried")
				removeOne(t, r, c.after)
			}
			assert.Equal(t, flow.StatusFailed, r.Finish("f").Status)
			assert.Equal(t, "x -x", r.Ran(), "the hook does not fire again")
		})
	}
}

func TestRemovingAParkedHookDoesNotGiveUpOnTheGroup(t *testing.T) {
	r := New(t, Flows(flow.Config{}))
	setBroken(r, true)
	r.Send(Group(list(undone("x", untilMended), Job("y", untilMended)), Named("f"), Hook(Job("hook", Fatal))))
	r.Finish("f")
	setBroken(r, false)
	require.NoError(t, retryOne(r, "x", false))
	r.Settle()
	removeOne(t, r, "hook")
	require.NoError(t, retryOne(r, "y", false))
	assert.Equal(t, flow.StatusDone, r.Finish("f").Status)
	assert.Equal(t, "x y", r.Ran())
}

func TestRemovingACopyOfAMessageThatWasRetriedChangesNothing(t *testing.T) {
	r := New(t, Flows(flow.Config{}))
	setBroken(r, true)
	r.Send(Job("a", Named("f"), untilMended))
	r.Finish("f")
	duplicate(t, r, "failed")
	setBroken(r, false)

	first := true
	one, err := r.Select(r.Ctx, host.Selector{Match: func(host.Entry) bool { defer func() { first = false }(); return first }})
	require.NoError(t, err)
	_, err = one.Retry(r.Ctx, nil)
	require.NoError(t, err)
	removeOne(t, r, "a")
	assert.Equal(t, flow.StatusDone, r.Finish("f").Status)
}
