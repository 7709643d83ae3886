package flow_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/host"
	. "github.com/wasmbus/wasmbus/internal/testing/rig"
	"github.com/wasmbus/wasmbus/internal/testing/rig/script"
	"github.com/wasmbus/wasmbus/transport"
)

func TestMain(m *testing.M) { Main(m) }

// A server keeps its own time, so a test that needs a timer to fire makes it brief.
const (
	brief = 50 * time.Millisecond
	long  = 72 * time.Hour
)

// onStores runs a test on each store that keeps state.
func onStores(t *testing.T, test func(*testing.T, *Rig), options ...Option) {
	t.Helper()
	Databases(t, test, append([]Option{Flows(flow.Config{})}, options...)...)
}

func list(messages ...abi.Message) []abi.Message { return messages }

func delay(d time.Duration) Trait { return func(m *abi.Message) { m.Delay = d } }

func optional(m *abi.Message) { m.Optional = true }

// untilMended fails for good while the state key "broken" is set.
var untilMended = Do(script.Action{FailIf: "broken", Permanent: true})

func setBroken(r *Rig, broken bool) {
	action := script.Action{Delete: "broken"}
	if broken {
		action = script.Action{Set: "broken"}
	}
	r.Send(Job("switch", Do(action)))
	r.Forget()
}

func nameIn(t *testing.T, result abi.Value) string {
	t.Helper()
	var seen script.Seen
	require.NoError(t, result.Decode(&seen))
	return seen.Name
}

// retryOne retries the parked message of that name.
func retryOne(r *Rig, name string, force bool) error {
	i := slices.IndexFunc(r.Queue("failed"), func(env *abi.Envelope) bool { return NameOf(env) == name })
	selection, err := r.Select(r.Ctx, host.Selector{IDs: []string{r.Queue("failed")[i].ID}})
	if err != nil {
		return err
	}
	retry := selection.Retry
	if force {
		retry = selection.ForceRetry
	}
	_, err = retry(r.Ctx, nil)
	return err
}

func cancel(r *Rig, name string) abi.CancelStatus { return r.Send(abi.Message{Cancel: name}).Cancel }

// during calls do while the handler of the named message is about to run.
func during(r *Rig, name string, do func()) {
	r.Intercept(func(ctx context.Context, call *host.Call, next func(context.Context, *host.Call) error) error {
		if NameOf(call.Envelope()) == name {
			do()
		}
		return next(ctx, call)
	})
}

// keys returns the names of the keys that flows have in the store.
func keys(t *testing.T, r *Rig) []string {
	t.Helper()
	entries, err := r.Store.(transport.StateStore).ListState(r.Ctx, ".flows", "", "", 100_000)
	require.NoError(t, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Key.Name)
	}
	return names
}

// duplicate stores a second copy of each queued message, as a crash between stores can.
func duplicate(t *testing.T, r *Rig, queue string) {
	t.Helper()
	var s transport.Settle
	for _, env := range r.Queue(queue) {
		data, err := env.AppendCBOR(nil)
		require.NoError(t, err)
		s.Send = append(s.Send, transport.Message{Queue: queue, Data: data, ID: env.ID, Type: env.Type})
	}
	require.NoError(t, r.Store.Commit(r.Ctx, []transport.Settle{s})[0].Err)
}

// deliver handles n queued messages, one at a time.
func deliver(r *Rig, n int) { r.Run(host.WorkerConfig{Concurrency: 1, Limit: n}) }
