package scenario

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/testharness"
)

// A branch's envelope lacks the results from before its group, and a hook's has what failed.
func TestAnExportShowsTheHandlerWhatItSaw(t *testing.T) {
	seen := map[string]abi.Envelope{}
	handlers := []wasmbus.Option{
		wasmbus.WithHandler(host.Handler{Name: "first", Types: []string{"first"}, Handle: func(_ context.Context, c *host.Call) error {
			return c.SetResult(map[string]any{"total": 12.5})
		}}),
		wasmbus.WithHandler(host.Handler{Name: "broken", Types: []string{"branch", "hook"}, Handle: func(_ context.Context, c *host.Call) error {
			seen[c.Envelope().Type] = *c.Envelope()
			return host.Permanent(errors.New("two\nlines \x1b[2J"))
		}}),
	}
	bus, err := wasmbus.New(t.Context(), append(handlers, wasmbus.WithDSN("memory://"), wasmbus.WithLogger(slog.New(slog.DiscardHandler)))...)
	require.NoError(t, err)
	defer bus.Close()
	awkward := map[string]any{"true": "null", "<<": "007", "": []any{}, "n": nil, "big": uint64(1 << 63), "text": "é\u202e\x1b \"a\"\n"}
	_, err = bus.Dispatch(t.Context(), abi.Message{
		Type: "first", As: "order", OnFailure: &abi.Message{Type: "hook", Body: map[int][]byte{7: {0xff}}},
		Chain: []abi.Message{{Parallel: []abi.Message{{Type: "branch", Body: awkward, Headers: map[string]string{"tenant": "1e3"}}}}},
	})
	require.NoError(t, err)
	require.NoError(t, bus.Work(t.Context(), host.WorkerConfig{UntilIdle: true}))
	require.Contains(t, seen["branch"].Results, "order")
	require.NotNil(t, seen["hook"].Failed)

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "wasmbus.yaml"), []byte("transports: {async: {dsn: 'memory://'}}\n"), 0o600))
	for _, typ := range []string{"branch", "hook"} {
		want := seen[typ]
		delete(seen, typ)
		exported, err := bus.ExportParked(t.Context(), want.ID)
		require.NoError(t, err)
		assert.NotContains(t, string(exported), "\x1b")
		assert.NotContains(t, string(exported), "\u202e")
		file := filepath.Join(dir, "parked.test.yaml")
		require.NoError(t, os.WriteFile(file, exported, 0o600))
		tests, err := Load([]string{file}, "")
		require.NoError(t, err, "%s", exported)
		tests[0].options = append(tests[0].options, testharness.WithBusOptions(handlers...))
		assert.Equal(t, Failed, tests[0].Run(t.Context()).Outcome)
		assert.Equal(t, shown(want), shown(seen[typ]), "%s", exported)
	}
}

// shown is what a plugin is given of an envelope.
func shown(e abi.Envelope) abi.Delivery {
	return abi.Delivery{
		ID: e.ID, Type: e.Type, Body: e.Body, Attempt: e.Attempt, SentAt: e.SentAt, Correlation: e.Correlation,
		Cause: e.Cause, Headers: e.Headers, Results: e.Results, Failed: e.Failed,
	}
}

func TestMistakesInAReplayAreNamed(t *testing.T) {
	answer := func(text string) string { return "{type: a, recordings: [{handler: h, answers: [" + text + "]}]}" }
	for step, want := range map[string]string{
		"{body: 1}":                       "type",
		"{type: a, sent_at: yesterday}":   "expected a time",
		"{type: a, body: !cbor gg==}":     "!cbor",
		answer("{status: 200}"):           "give one of state, http, sql",
		answer("{http: GET /}"):           `has a "status"`,
		answer("{state: k, body: text}"):  "no part of an HTTP response",
		answer(`{sql: "shop: SELECT 1"}`): `needs a "value"`,
	} {
		_, err := load(t, "tests: [{name: t, steps: [{replay: "+step+"}]}]")
		assert.ErrorContains(t, err, want, step)
	}
}
