package host_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/internal/testing/rig"
	"github.com/wasmbus/wasmbus/transport"
)

func TestQueuesThatAreNotInTheConfigAreFound(t *testing.T) {
	rig.Databases(t, func(t *testing.T, r *rig.Rig) {
		var all transport.Settle
		for _, queue := range []string{"async", "wasmbus.entrance.async", "wasmbus.timers", "wasmbus.outbox", "asnyc", "asnyc", "wasmbus.entrance.asnyc", "wasmbus.entrance.zed"} {
			all.Send = append(all.Send, transport.Message{Queue: queue, Data: []byte("x")})
		}
		require.NoError(t, r.Store.Commit(r.Ctx, []transport.Settle{all})[0].Err)
		found, err := r.UnconfiguredQueues(r.Ctx)
		require.NoError(t, err)
		require.Len(t, found, 2)
		assert.Equal(t, []any{"asnyc", 2, 1}, []any{found[0].Name, found[0].Ready, found[0].Waiting})
		assert.Equal(t, []any{"zed", 0, 1}, []any{found[1].Name, found[1].Ready, found[1].Waiting})
	})
}
