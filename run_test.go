package wasmbus_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin"
	"github.com/wasmbus/wasmbus/internal/testing/wasmtest"
)

func newBus(t *testing.T, opts ...wasmbus.Option) *wasmbus.Bus {
	common := []wasmbus.Option{wasmbus.WithDSN("memory://"), wasmbus.WithLogger(slog.New(slog.DiscardHandler))}
	bus, err := wasmbus.New(t.Context(), append(common, opts...)...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, bus.Close()) })
	return bus
}

func TestOnlyWorkWarnsOfSchedules(t *testing.T) {
	var logs strings.Builder
	logger := wasmbus.WithLogger(slog.New(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.LevelWarn})))
	untilIdle := host.WorkerConfig{UntilIdle: true}
	bus, err := wasmbus.Open(t.Context(), "testdata/scheduled.yaml", logger)
	require.NoError(t, err)
	defer bus.Close()

	require.NoError(t, newBus(t, logger).Work(t.Context(), untilIdle))
	require.NoError(t, bus.Run(t.Context(), wasmbus.RunConfig{Worker: untilIdle, NoSchedules: true}))
	assert.Empty(t, logs.String())
	require.NoError(t, bus.Work(t.Context(), untilIdle))
	assert.Contains(t, logs.String(), "use Bus.Run")
}

func TestRunNoticesAPluginThatChangedBeforeItOrDuringIt(t *testing.T) {
	module := func(typ string) []byte { return wasmtest.Plugin{Manifest: wasmtest.Handles("step", typ)}.Bytes(t) }
	path := wasmtest.File(t, module("first"))
	bus := newBus(t, wasmbus.WithPlugin(plugin.Config{Path: path}))
	handled := func() string { return bus.Handlers()[0].Types[0] }
	require.NoError(t, os.WriteFile(path, module("second"), 0o600))

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	require.NoError(t, bus.Run(ctx, wasmbus.RunConfig{Ready: func(context.Context) error {
		assert.Equal(t, "second", handled())
		go func() {
			assert.Eventually(t, func() bool { return handled() == "the.third" }, time.Minute, 10*time.Millisecond)
			stop()
		}()
		return os.WriteFile(path, module("the.third"), 0o600)
	}}))

	require.NoError(t, os.WriteFile(path, []byte("not a module"), 0o600))
	assert.Error(t, bus.Reload(t.Context()))
	assert.Equal(t, "the.third", handled())
}

func TestLazyPluginsAreLoadedOnlyToHandle(t *testing.T) {
	bus := newBus(t, wasmbus.WithLazyPlugins(), wasmbus.WithPlugin(plugin.Config{Path: "missing.wasm"}))
	_, err := bus.Dispatch(t.Context(), abi.Message{Type: "job"})
	require.NoError(t, err)
	assert.Empty(t, bus.Plugins())

	assert.ErrorContains(t, bus.Work(t.Context(), host.WorkerConfig{UntilIdle: true}), "missing.wasm")
	assert.ErrorContains(t, bus.Run(t.Context(), wasmbus.RunConfig{}), "missing.wasm")
	_, err = bus.HTTPHandler(wasmbus.HTTPHandlerConfig{})
	assert.ErrorContains(t, err, "missing.wasm")
}

func TestRunReturnsTheErrorOfReady(t *testing.T) {
	notReady := errors.New("not ready")
	err := newBus(t).Run(t.Context(), wasmbus.RunConfig{Ready: func(context.Context) error { return notReady }})
	assert.ErrorIs(t, err, notReady)
}

// status answers a GET in memory, as if it came from the address given.
func status(handler http.Handler, path, from string, header http.Header) int {
	r := httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil)
	r.RemoteAddr, r.Header = from, header
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w.Code
}

const local, remote = "127.0.0.1:1234", "192.0.2.1:1234"

func TestWhomAMountedHandlerAnswers(t *testing.T) {
	token, crossSite := http.Header{"Authorization": {"Bearer open-sesame"}}, http.Header{"Sec-Fetch-Site": {"cross-site"}}
	for name, c := range map[string]struct {
		token  string
		cfg    wasmbus.HTTPHandlerConfig
		from   string
		header http.Header
		want   int
	}{
		"no token, this machine":    {from: local, want: 200},
		"no token, another":         {from: remote, want: 403},
		"a token that is sent":      {token: "open-sesame", from: remote, header: token, want: 200},
		"a token that is not":       {token: "open-sesame", from: local, want: 401},
		"own auth":                  {token: "open-sesame", cfg: wasmbus.HTTPHandlerConfig{OwnAuth: true}, from: remote, want: 200},
		"own auth, another site":    {cfg: wasmbus.HTTPHandlerConfig{OwnAuth: true}, from: remote, header: crossSite, want: 403},
		"webhooks and nothing else": {cfg: wasmbus.HTTPHandlerConfig{WebhooksOnly: true}, from: local, want: 404},
	} {
		handler, err := newBus(t, wasmbus.WithHTTP(wasmbus.HTTP{Token: c.token})).HTTPHandler(c.cfg)
		require.NoError(t, err)
		assert.Equal(t, c.want, status(handler, "/v1/stats", c.from, c.header), name)
		assert.Equal(t, c.want, status(handler, "/dashboard/live", c.from, c.header), name)
	}
}

func TestAMountedHandlerIsReadyUntilItsWorkerStops(t *testing.T) {
	bus := newBus(t)
	handler, err := bus.HTTPHandler(wasmbus.HTTPHandlerConfig{})
	require.NoError(t, err)
	readiness := func() int { return status(handler, "/readyz", local, nil) }
	assert.Equal(t, 200, readiness(), "a program that only sends has no worker")

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	require.NoError(t, bus.Register(host.Func("probe", "probe", func(context.Context, *host.Call, any) error {
		assert.Equal(t, 200, readiness())
		stop()
		return nil
	})))
	_, err = bus.Dispatch(ctx, abi.Message{Type: "probe"})
	require.NoError(t, err)
	require.NoError(t, bus.Work(ctx, host.WorkerConfig{}))
	assert.Equal(t, 503, readiness())
}

// cents is dollars in JSON, so a whole number could be either.
type cents int64

func (c cents) MarshalJSON() ([]byte, error) { return json.Marshal(float64(c) / 100) }

func (c *cents) UnmarshalJSON(data []byte) error {
	var dollars float64
	err := json.Unmarshal(data, &dollars)
	*c = cents(math.Round(dollars * 100))
	return err
}

func TestStateIsSetInTheFormThatAPluginReads(t *testing.T) {
	shop := newBus(t).State("shop")
	for _, want := range []cents{2000, 1999} {
		require.NoError(t, shop.Set(t.Context(), "price", want, 0))
		value, err := shop.Get(t.Context(), "price")
		require.NoError(t, err)
		var got cents
		require.NoError(t, value.DecodeState(&got))
		assert.Equal(t, want, got)
	}
}

func TestStateIsSharedWithHandlers(t *testing.T) {
	const keys = 450 // more than two pages
	bus := newBus(t, wasmbus.WithRoute("*"), wasmbus.WithHandler(host.Func("shop/fill", "fill", func(ctx context.Context, call *host.Call, _ any) error {
		value, err := call.State().Get(ctx, "value")
		for i := range keys {
			err = errors.Join(err, call.State().Set(fmt.Sprintf("k/%03d", i), value, 0))
		}
		return err
	})))
	ctx, shop := t.Context(), bus.State("shop")
	require.NoError(t, shop.Set(ctx, "value", 7, time.Hour))
	_, err := bus.Dispatch(ctx, abi.Message{Type: "fill"})
	require.NoError(t, err)
	require.NoError(t, shop.Delete(ctx, "k/000"))

	listed := 0
	for entry, err := range shop.List(ctx, "k/") {
		require.NoError(t, err)
		listed++
		require.Equal(t, wasmbus.StateEntry{Key: fmt.Sprintf("k/%03d", listed), Value: abi.IntValue(7)}, entry)
	}
	assert.Equal(t, keys-1, listed)
	value, err := bus.State("other").Get(ctx, "value")
	require.NoError(t, err)
	assert.Nil(t, value)

	var invalid *host.InvalidError
	assert.ErrorAs(t, bus.State("shop/fill").Delete(ctx, "value"), &invalid)
	assert.ErrorAs(t, bus.State(".schedule").Delete(ctx, "value"), &invalid)
	assert.ErrorAs(t, shop.Set(ctx, "", 1, 0), &invalid)
	assert.ErrorAs(t, shop.Set(ctx, "value", nil, 0), &invalid)
	assert.ErrorAs(t, shop.Set(ctx, "value", 1, -time.Second), &invalid)
	assert.ErrorAs(t, shop.Set(ctx, "value", make([]byte, host.MaxStateValue), 0), &invalid)
	assert.ErrorAs(t, shop.Set(ctx, "value", abi.Value{0xa1}, 0), &invalid, "CBOR that is cut short")
}
