// Package replaytest parks messages on a real worker, and runs their exports as scenarios.
package replaytest

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin/recording"
	"github.com/wasmbus/wasmbus/internal/product/scenario"
	"github.com/wasmbus/wasmbus/internal/testing/testenv"
)

const secret = "sk-live-51Hq8"

const config = `
transports:
  async: {dsn: "sqlite://queue.db", retry: {max_retries: 1, delay: 1ms}}
routing: {quote: [], "*": async}
databases:
  shop: {dsn: "sqlite://shop.db"}
plugins:
  shop:
    path: %q
    record_failures: true
    allow:
      sql: [shop]
      http: [{origin: %[2]q, headers: {authorization: "${SHOP_KEY}"}}]
    config: {api: %[2]q, key: "${SHOP_KEY}", mended: "no"}
  dice: {path: dice.wasm, kind: command, handles: [roll], record_failures: true}
`

func serveAPI(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/odd":
		w.Header().Set("Set-Cookie", "session=c00k1e")
		_, _ = fmt.Fprintf(w, `{"price": "12.50", "for": %q}`, r.Header.Get("Authorization"))
	case "/binary":
		_, _ = w.Write(bytes.Repeat([]byte{0xff, 0, 1}, 50_000))
	case "/silent":
		<-r.Context().Done()
	case "/huge":
		_, _ = w.Write(make([]byte, 300<<10))
	}
}

func find(t *testing.T, bus *wasmbus.Bus, transport string, filter host.Filter) *abi.Envelope {
	for entry, err := range bus.List(t.Context(), transport, filter) {
		require.NoError(t, err)
		return entry.Envelope
	}
	require.FailNow(t, "there is no such message", "%+v", filter)
	return nil
}

// run checks a scenario against the schema, and runs it beside the config in dir.
func run(t *testing.T, dir string, text []byte) scenario.Result {
	schema, err := jsonschema.NewCompiler().Compile(testenv.Path("schema", "scenario.schema.json"))
	require.NoError(t, err)
	var doc any
	require.NoError(t, yaml.Unmarshal(text, &doc))
	assert.NoError(t, schema.Validate(doc))

	file := filepath.Join(dir, "parked.test.yaml")
	require.NoError(t, os.WriteFile(file, text, 0o600))
	tests, err := scenario.Load([]string{file}, "")
	require.NoError(t, err, "%.3000s", text)
	require.Len(t, tests, 1)
	return tests[0].Run(t.Context())
}

func TestARecordedFailureIsReplayedWithNoServer(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(serveAPI))
	defer api.Close()
	dir := t.TempDir()
	text := fmt.Sprintf(config, testenv.GoGuest(t, "internal/e2e/replaytest/testdata/shop"), api.URL)
	configure := func(text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "wasmbus.yaml"), []byte(text), 0o600))
	}
	configure(text)
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", filepath.Join(dir, "dice.wasm"), "./testdata/dice")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	printed, err := build.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	t.Setenv("SHOP_KEY", secret)
	bus, err := wasmbus.Open(t.Context(), dir, wasmbus.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	defer bus.Close()

	page := func(path string) any { return map[string]string{"Path": path} }
	_, err = bus.DispatchAll(t.Context(), []abi.Message{
		{Type: "quote", ID: "odd", Body: page("/odd"), Transports: []string{"async"}},
		{Type: "quote", ID: "huge", Body: page("/huge"), Transports: []string{"async"}},
		{Type: "outer", ID: "nested", Body: page("/odd")},
		{Type: "stream", ID: "stream", Body: page("/binary")},
		{Type: "impatient", ID: "impatient", Body: page("/silent")},
		{Type: "seed", Chain: []abi.Message{{Type: "tell", ID: "tell"}}},
		{Type: "roll", ID: "command", Body: "six"},
		{Type: "charge", As: "charge", Undo: &abi.Message{Type: "refund", ID: "undo"}, Chain: []abi.Message{{Type: "nobody.handles"}}},
	})
	require.NoError(t, err)
	require.NoError(t, bus.Work(t.Context(), host.WorkerConfig{UntilIdle: true, SkipRetryDelays: true}))
	// One at a time, so that the message to export comes second in its batch.
	_, err = bus.DispatchAll(t.Context(), []abi.Message{{Type: "tally"}, {Type: "tally", ID: "batch"}})
	require.NoError(t, err)
	require.NoError(t, bus.Work(t.Context(), host.WorkerConfig{UntilIdle: true, Concurrency: 1}))
	api.Close()
	export := func(t *testing.T, id string) []byte {
		exported, err := bus.ExportParked(t.Context(), id)
		require.NoError(t, err)
		return exported
	}

	for _, id := range []string{"odd", "nested", "stream", "impatient", "tell", "batch", "command", "undo"} {
		t.Run(id+" fails the same way", func(t *testing.T) {
			parked := find(t, bus, "failed", host.Filter{ID: id})
			require.NotEmpty(t, parked.Recording)
			assert.NotContains(t, string(parked.Recording), secret)
			assert.NotContains(t, string(parked.Recording), "c00k1e")
			if parked.Flow == "" {
				assert.Equal(t, abi.Version, parked.Format(), "an earlier release must be able to read it")
			}

			result := run(t, dir, export(t, id))
			assert.Equal(t, scenario.Failed, result.Outcome)
			assert.ErrorContains(t, result.Err, parked.Errors[len(parked.Errors)-1].Message)
		})
	}

	t.Run("it passes once the handler is mended", func(t *testing.T) {
		assert.Contains(t, string(export(t, "odd")), `body: '{"price": "12.50", "for": "[redacted]"}'`)
		configure(strings.Replace(text, `mended: "no"`, `mended: "yes"`, 1))
		defer configure(text)
		assert.NoError(t, run(t, dir, export(t, "odd")).Err)
		assert.NoError(t, run(t, dir, export(t, "nested")).Err)
	})

	t.Run("an answer past the limit is left to a stub", func(t *testing.T) {
		assert.Less(t, len(find(t, bus, "failed", host.Filter{ID: "huge"}).Recording), 2<<10)
		assert.Contains(t, string(export(t, "huge")), "reached a size limit")
		assert.ErrorContains(t, run(t, dir, export(t, "huge")).Err, "stub")
	})

	t.Run("the route serves the same", func(t *testing.T) {
		handler, err := bus.HTTPHandler(wasmbus.HTTPHandlerConfig{})
		require.NoError(t, err)
		server := httptest.NewServer(handler)
		defer server.Close()
		get := func(id string) (int, []byte) {
			response, err := server.Client().Get(server.URL + "/v1/failed/" + id + "/export")
			require.NoError(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			return response.StatusCode, body
		}
		status, body := get("odd")
		assert.Equal(t, http.StatusOK, status)
		assert.Equal(t, export(t, "odd"), body)
		status, _ = get("unknown")
		assert.Equal(t, http.StatusNotFound, status)
	})

	t.Run("the first release retries a message with a recording", func(t *testing.T) {
		old := filepath.Join(dir, "released.yaml")
		require.NoError(t, os.WriteFile(old, []byte(`transports: {async: {dsn: "sqlite://queue.db"}}`), 0o600))
		out, err := exec.CommandContext(t.Context(), testenv.ReleasedCLI(t), "-c", old, "failed", "retry", "stream").CombinedOutput()
		require.NoError(t, err, "%s", out)

		retried := find(t, bus, "async", host.Filter{ID: "stream"})
		require.NotEmpty(t, retried.Recording, "it keeps a key that it does not know")
		recordings, err := recording.Of(retried)
		require.NoError(t, err)
		assert.Empty(t, recordings, "the recording is of an attempt before the retry")
	})

	t.Run("a retry by hand drops the recording", func(t *testing.T) {
		_, err := bus.Retry(t.Context(), "failed", host.Filter{ID: "odd"}, nil)
		require.NoError(t, err)
		assert.Nil(t, find(t, bus, "async", host.Filter{ID: "odd"}).Recording)
		_, err = bus.ExportParked(t.Context(), "odd")
		assert.ErrorIs(t, err, wasmbus.ErrNotParked)
	})
}
