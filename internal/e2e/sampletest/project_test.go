package sampletest

import (
	"database/sql"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/abi/abijson"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/testing/testenv"
)

// samples is the folder of the release that brought these formats.
const samples = "testdata/2"

// written is the time on the clock when the samples were written.
var written = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// earlierExport was imported before the samples were written.
const earlierExport = `{"wasmbus_state": 1, "id": "earlier"} {"scope": "guest", "key": "imported", "int": 1} {"end": 1}`

// A project is a folder with the config of testdata, and a clock that only the test moves.
type project struct {
	*require.Assertions
	t       *testing.T
	dir     string
	elapsed atomic.Int64
	bus     *wasmbus.Bus
}

func newProject(t *testing.T) *project {
	p := &project{Assertions: require.New(t), t: t, dir: t.TempDir()}
	guest := filepath.ToSlash(testenv.GoGuest(t, "internal/e2e/sampletest/testdata/guest"))
	config := strings.Replace(p.read("testdata/wasmbus.yaml"), "${GUEST}", guest, 1)
	p.NoError(os.WriteFile(filepath.Join(p.dir, "wasmbus.yaml"), []byte(config), 0o600))
	return p
}

func (p *project) read(path string) string {
	text, err := os.ReadFile(path)
	p.NoError(err)
	return string(text)
}

func (p *project) open(opts ...wasmbus.Option) *wasmbus.Bus {
	now := func() time.Time { return written.Add(time.Duration(p.elapsed.Load())) }
	opts = append(opts, wasmbus.WithClock(now), wasmbus.WithLazyPlugins(), wasmbus.WithLogger(slog.New(slog.DiscardHandler)))
	bus, err := wasmbus.Open(p.t.Context(), p.dir, opts...)
	p.NoError(err)
	p.t.Cleanup(func() { _ = bus.Close() })
	return bus
}

// dsn names the SQLite file NAME.db.
func (p *project) dsn(name string) string {
	return "sqlite://" + filepath.ToSlash(filepath.Join(p.dir, name+".db"))
}

// database opens the SQLite file NAME.db.
func (p *project) database(name string) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(p.dir, name+".db")+"?_pragma=busy_timeout(10000)&_txlock=immediate")
	p.NoError(err)
	p.t.Cleanup(func() { _ = db.Close() })
	return db
}

// texts returns the only column of a query's rows.
func (p *project) texts(db *sql.DB, query string, args ...any) (all []string) {
	rows, err := db.QueryContext(p.t.Context(), query, args...)
	p.NoError(err)
	defer rows.Close()
	for rows.Next() {
		var text string
		p.NoError(rows.Scan(&text))
		all = append(all, text)
	}
	p.NoError(rows.Err())
	return all
}

func (p *project) parse(json string) abi.Message {
	m, err := abijson.ParseMessage([]byte(json))
	p.NoError(err, json)
	return m
}

func (p *project) send(json string) abi.Receipt {
	receipt, err := p.bus.Dispatch(p.t.Context(), p.parse(json))
	p.NoError(err, json)
	return receipt
}

// work handles all that is due on the transports given, or on all of them.
func (p *project) work(transports ...string) {
	p.NoError(p.bus.Work(p.t.Context(), host.WorkerConfig{Transports: transports, UntilIdle: true, Concurrency: 1}))
}

func (p *project) importState(export string) int {
	n, err := p.bus.ImportState(p.t.Context(), strings.NewReader(export), host.ImportOptions{})
	p.NoError(err)
	return n
}
