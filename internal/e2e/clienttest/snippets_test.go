package clienttest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/testing/testenv"
	"github.com/wasmbus/wasmbus/internal/testing/testserver"
)

func TestAnAppDispatchesInItsTransactionAndGetsTheResult(t *testing.T) {
	server := testserver.Postgres(t)
	db, err := pgx.Connect(t.Context(), server.DSN)
	require.NoError(t, err)
	defer db.Close(t.Context())
	_, err = db.Exec(t.Context(), `CREATE TABLE orders (id int)`)
	require.NoError(t, err)

	t.Setenv("DATABASE_URL", server.DSN)
	t.Setenv("WASMBUS_READ_TOKEN", "read-token")
	w := startWorker(t, "dsn: ${DATABASE_URL}\nhttp: {token: admin-token, read_token: read-token}\n", wasmbus.WithHandler(host.Handler{
		Name: "charge", Types: []string{"order.charge"},
		Handle: func(_ context.Context, call *host.Call) error { return call.SetResult(call.Envelope().Body) },
	}))
	handler, err := w.HTTPHandler(wasmbus.HTTPHandlerConfig{})
	require.NoError(t, err)
	var asked sync.Map
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// However quick the worker was, each app's first request finds no flow.
		if _, again := asked.LoadOrStore(r.URL.Path, true); !again {
			r.URL.Path += "/not-begun"
		}
		handler.ServeHTTP(w, r)
	}))
	defer api.Close()
	t.Setenv("WASMBUS_URL", api.URL)
	t.Setenv("no_proxy", "127.0.0.1")

	assertOrdered := func(t *testing.T, id int) {
		assert.NoError(t, db.QueryRow(t.Context(), `SELECT id FROM orders WHERE id = $1`, id).Scan(&id))
	}
	t.Run("python", func(t *testing.T) {
		assert.Equal(t, "done {'id': 7}\n", run(t, pythonWithPsycopg(t), "-c", blocks(t, "producers.md", "python")[0]))
		assertOrdered(t, 7)
	})
	t.Run("node", func(t *testing.T) {
		needNodePackages(t)
		assert.Equal(t, "done { id: 8 }\n", run(t, "node", "--no-warnings", "--input-type=module", "-e", blocks(t, "producers.md", "js")[0]))
		assertOrdered(t, 8)
	})
}

// pythonWithPsycopg also tries Debian's Python, which another may hide on PATH.
func pythonWithPsycopg(t *testing.T) string {
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(python, "-c", "import psycopg").Run() == nil {
			return python
		}
	}
	testenv.Missing(t, "no Python has psycopg")
	return ""
}
