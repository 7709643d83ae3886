package wasmbus_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/flow/keys"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin"
	"github.com/wasmbus/wasmbus/internal/product/app"
	"github.com/wasmbus/wasmbus/internal/product/config"
	"github.com/wasmbus/wasmbus/internal/testing/wasmtest"
	"github.com/wasmbus/wasmbus/retry"
	"github.com/wasmbus/wasmbus/transport"
)

func TestOptionsAddToAConfigFileAndReplaceItsNamesakes(t *testing.T) {
	dir := t.TempDir()
	text := "dsn: nowhere://\ntransports: {a: {lease: 1m}, b: {lease: 1m}}\nrouting: {x: a, y: a}"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "wasmbus.yaml"), []byte(text), 0o600))
	bus, err := wasmbus.Open(t.Context(), dir,
		wasmbus.WithDSN("memory://"), wasmbus.WithStateDSN("sqlite://state.db"),
		wasmbus.WithTransport(wasmbus.Transport{Name: "b", Lease: time.Hour}), wasmbus.WithRoute("y", "b"), wasmbus.WithRoute("z"),
		wasmbus.WithBus("events", wasmbus.Stack{AllowNoHandler: true}),
		wasmbus.WithPlugin(plugin.Config{Path: wasmtest.Plugin{Manifest: wasmtest.Handles("h", "x")}.File(t)}))
	require.NoError(t, err)
	defer bus.Close()

	assert.Equal(t, map[string][]string{"x": {"a"}, "y": {"b"}, "z": nil}, bus.Routes())
	assert.Equal(t, time.Minute, bus.Transports()[0].Lease)
	assert.Equal(t, time.Hour, bus.Transports()[1].Lease)
	assert.Equal(t, "guest/h", bus.Handlers()[0].Name)
	assert.FileExists(t, filepath.Join(dir, "state.db"))
	_, err = bus.Dispatch(t.Context(), abi.Message{Type: "z", Bus: "events"})
	assert.NoError(t, err)
}

func TestABusFromOptionsHasTheDefaultStack(t *testing.T) {
	now := time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	var ran, dispatched []string
	bus, err := wasmbus.New(t.Context(),
		wasmbus.WithDSN("memory://"), wasmbus.WithLogger(slog.New(slog.DiscardHandler)), wasmbus.WithClock(func() time.Time { return now }),
		wasmbus.WithTransport(wasmbus.Transport{Name: "q", Retry: &retry.Policy{MaxRetries: 1}}), wasmbus.WithRoute("*", "q"),
		wasmbus.WithOnDispatch(func(_ context.Context, env *abi.Envelope) error {
			dispatched = append(dispatched, env.Type)
			return nil
		}),
		wasmbus.WithMiddleware("note", func(ctx context.Context, a *host.Attempt, next host.Next) error {
			ran = append(ran, a.Envelope.Type)
			return next(ctx, a)
		}),
		wasmbus.WithHandler(host.Func("h", "*", func(_ context.Context, c *host.Call, _ any) error {
			assert.Equal(t, now, c.Envelope().SentAt.UTC())
			if c.Envelope().Type == "bad" {
				return errors.New("no")
			}
			return nil
		})))
	require.NoError(t, err)
	defer bus.Close()

	_, err = bus.Dispatch(t.Context(), abi.Message{Type: "good", Chain: []abi.Message{{Type: "bad"}}, OnFailure: &abi.Message{Type: "hook"}})
	require.NoError(t, err)
	require.NoError(t, bus.Work(t.Context(), host.WorkerConfig{Drain: true, Concurrency: 1}))
	assert.Equal(t, []string{"good", "bad", "bad", "hook"}, ran)
	assert.Equal(t, []string{"good", "bad", "hook"}, dispatched)
	parked, err := bus.Count(t.Context(), "failed")
	require.NoError(t, err)
	assert.Equal(t, 1, parked.Ready)
}

func TestAnOptionCanGiveATransportEverySettingOfTheConfig(t *testing.T) {
	spec := app.Spec{Config: &config.Config{}}
	wasmbus.WithTransport(wasmbus.Transport{
		Name: "crm", DSN: "memory://", Retry: &retry.Policy{}, FailureTransport: "dead", PerKey: &keys.Policy{}, Lease: time.Minute,
		Concurrency: 1, Weight: 2, PauseAfter: host.PauseAfter{Failures: 3}, Rate: transport.Rate{Count: 4}, MaxSnooze: time.Hour, Type: "t",
	})(&spec)
	for field, value := range reflect.ValueOf(spec.Config.Transports[0]).Fields() {
		if !strings.HasSuffix(field.Name, "Line") {
			assert.False(t, value.IsZero(), "no option sets %s", field.Name)
		}
	}
}

func TestOptionsSetUpKeysFlowsAndWeights(t *testing.T) {
	ctx := t.Context()
	var ran []string
	bus, err := wasmbus.New(ctx, wasmbus.WithDSN("memory://"), wasmbus.WithFlows(flow.Config{Record: []string{"audited"}}),
		wasmbus.WithTransport(wasmbus.Transport{Name: "crm", PerKey: &keys.Policy{Concurrency: 2}}),
		wasmbus.WithTransport(wasmbus.Transport{Name: "bulk"}), wasmbus.WithTransport(wasmbus.Transport{Name: "urgent", Weight: 4}),
		wasmbus.WithHandler(host.Func("h", "*", func(_ context.Context, c *host.Call, _ any) error {
			ran = append(ran, c.Envelope().Type)
			return nil
		})))
	require.NoError(t, err)
	defer bus.Close()
	send := func(n int, m abi.Message) (last abi.Receipt) {
		for range n {
			last, err = bus.Dispatch(ctx, m)
			require.NoError(t, err)
		}
		return last
	}

	send(5, abi.Message{Type: "update", Key: "acme", Transports: []string{"crm"}})
	waiting, err := bus.CountWaiting(ctx, "crm")
	require.NoError(t, err)
	assert.Equal(t, 3, waiting, "two of the key's messages are queued at once")

	assert.NotEmpty(t, send(1, abi.Message{Type: "audited", Transports: []string{"crm"}}).Flow)

	send(100, abi.Message{Type: "bulk", Transports: []string{"bulk"}})
	send(100, abi.Message{Type: "urgent", Transports: []string{"urgent"}})
	require.NoError(t, bus.Work(ctx, host.WorkerConfig{Transports: []string{"bulk", "urgent"}, Concurrency: 1, Limit: 100}))
	assert.InDelta(t, 80, strings.Count(strings.Join(ran, " "), "urgent"), 8)
}
