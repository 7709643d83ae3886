package host_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/testing/rig"
	"github.com/wasmbus/wasmbus/internal/testing/testenv"
)

func TestAPausedTransportTakesSendsAndRunsNothing(t *testing.T) {
	rig.Databases(t, func(t *testing.T, r *rig.Rig) {
		require.NoError(t, r.Pause(r.Ctx, "async"))
		r.Send(rig.Job("held", rig.To("async")), rig.Job("free", rig.To("other")))
		r.Run(host.WorkerConfig{Drain: true})
		assert.Equal(t, "free", r.Ran())
		pauses, err := r.Pauses(r.Ctx)
		require.NoError(t, err)
		assert.Equal(t, map[string]host.Pause{"async": {}}, pauses)

		require.NoError(t, r.Resume(r.Ctx, "async"))
		r.Settle()
		assert.Equal(t, "free held", r.Ran())
		assert.ErrorContains(t, r.Pause(r.Ctx, "asnyc"), `did you mean "async"`)
		assert.ErrorContains(t, r.Pause(r.Ctx, "now"), "has no queue")
	})
}

func TestAPauseIsLoggedOnceAndNotForTheEntrance(t *testing.T) {
	var logs testenv.Buffer
	r := rig.New(t, rig.Keys(nil), func(s *rig.Setup) { s.Logger = slog.New(slog.NewTextHandler(&logs, nil)) })
	require.NoError(t, r.Pause(r.Ctx, "async"))
	r.Run(host.WorkerConfig{Drain: true})
	assert.Equal(t, 1, strings.Count(logs.String(), "the transport is paused"), logs.String())
}

func TestATransportPausesItselfAfterFailuresInARow(t *testing.T) {
	r := rig.New(t, func(s *rig.Setup) {
		s.Transport("async").PauseAfter = host.PauseAfter{Failures: 2, For: time.Minute}
	})
	async := rig.To("async")
	r.Send(
		rig.Job("a", async, rig.Fails(1)), rig.Job("b", async), // a success starts the count again
		rig.Job("c", async, rig.Fatal), // a permanent failure does not count
		rig.Job("d", async, rig.Fails(1)), rig.Job("e", async, rig.Fails(1)), rig.Job("f", async))
	r.Run(host.WorkerConfig{Concurrency: 1, UntilIdle: true})
	assert.Equal(t, "a b c d e", r.Ran())
	pauses, err := r.Pauses(r.Ctx)
	require.NoError(t, err)
	assert.Equal(t, map[string]host.Pause{"async": {Until: r.Now().Add(time.Minute)}}, pauses)

	r.Advance(time.Minute)
	r.Settle()
	assert.Empty(t, r.Queue("async"))
	assert.Equal(t, "c", r.Queued("failed"))
}
