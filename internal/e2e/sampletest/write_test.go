package sampletest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/testing/storetest"
	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/sqlite"
)

var write = flag.Bool("write", false, "write the samples again; only for a release that has not been made yet")

func init() {
	transport.Register("down", func(context.Context, string, transport.Options) (transport.Store, error) {
		store := storetest.New()
		store.Fail(errors.New("it is down"), storetest.Any)
		return store, nil
	})
	transport.Register("foreign", func(ctx context.Context, _ string, _ transport.Options) (transport.Store, error) {
		store := foreignStore{storetest.New()}
		sends := []transport.Message{{Queue: "inbox", Data: []byte(foreignBody)}, {Queue: "inbox", Data: []byte(foreignWhole)}}
		return store, store.Commit(ctx, []transport.Settle{{Send: sends}})[0].Err
	})
}

// Another producer sent these two, with no type. It meant the second as a whole message, which it is not.
const (
	foreignBody  = `{"name": "adopted"}`
	foreignWhole = `{"name": "no message"}`
)

// A foreignStore delivers its messages as those of another producer.
type foreignStore struct{ transport.Store }

func (s foreignStore) Features() transport.Features { return transport.Features{} }

func (s foreignStore) Claim(ctx context.Context, c transport.Claim) (transport.Claimed, error) {
	got, err := s.Store.Claim(ctx, c)
	for i, d := range got.Deliveries {
		got.Deliveries[i].Foreign = &transport.Foreign{Whole: string(d.Data) == foreignWhole}
	}
	return got, err
}

// The tests that read the samples are parallel, and so run after this one. Saving one database
// before a message is handled, and another after, leaves what a crash between two commits would.
func TestWriteTheSamples(t *testing.T) {
	if !*write {
		t.Skip("it needs -write")
	}
	p, ctx := newProject(t), t.Context()
	p.bus = p.open()
	_, err := p.database("shop").ExecContext(ctx, "CREATE TABLE jobs (name TEXT)")
	p.NoError(err)
	p.Equal(1, p.importState(earlierExport))
	p.pauseWithALateBranch()
	p.releaseAMessageThatTurnsUp()
	p.parkForeignMessages()
	for line := range strings.Lines(p.read("testdata/messages.jsonl")) {
		p.send(line)
	}
	p.work()

	// Its state is committed, with an outcome record. It is not acked, and its job is not sent.
	p.send(`{"type": "job", "body": {"name": "relay", "sends": "relayed"}, "transports": ["remote"]}`)
	p.save("remote")
	p.NoError(p.bus.Work(ctx, host.WorkerConfig{Transports: []string{"remote"}, Limit: 1, Concurrency: 1}))

	// Its first step cannot reach its store, and waits in the outbox.
	cutOff := p.open(wasmbus.WithTransport(wasmbus.Transport{Name: "remote", DSN: "down://"}))
	_, err = cutOff.Dispatch(ctx, p.parse(`{"flow": "outbox", "type": "job", "body": {"name": "forwarded"}, "transports": ["remote"]}`))
	p.NoError(err)

	// It waits in the entrance.
	tx, err := p.database("bus").BeginTx(ctx, nil)
	p.NoError(err)
	_, err = p.bus.DispatchTx(ctx, sqlite.Tx(tx), p.parse(`{"type": "job", "key": "k", "body": {"name": "k4", "log": "line"}}`))
	p.NoError(errors.Join(err, tx.Commit()))

	// Its SQL is committed, with a row in wasmbus_outcomes. It is not settled.
	p.send(`{"type": "job", "body": {"name": "insert", "inserts": true, "sends": "inserted"}, "transports": ["orders"]}`)
	p.save("bus")
	var export strings.Builder
	_, err = p.bus.ExportState(ctx, &export)
	p.NoError(errors.Join(err, os.WriteFile(filepath.Join(samples, "state.jsonl"), []byte(export.String()), 0o644)))
	p.work("orders")
	p.save("shop")
	p.savePostgresSchema()
}

// pauseWithALateBranch retries a branch after its group has gone on, and pauses its transport.
func (p *project) pauseWithALateBranch() {
	ctx := p.t.Context()
	p.send(`{"flow": "late", "type": "job", "body": {"name": "open"}, "undo": {"type": "job", "body": {"name": "close", "log": "undone"}},
		"chain": [{"allow_failures": true, "parallel": [{"type": "job", "body": {"name": "lend", "needs": "cleared"}, "transports": ["paused"],
			"chain": [{"type": "job", "body": {"name": "note"}, "undo": {"type": "job", "body": {"name": "erase", "log": "undone"}}}]}]},
		{"wait": "never", "timeout": "5m"}]}`)
	p.work()
	p.NoError(p.bus.Pause(ctx, "paused"))
	p.NoError(p.bus.State("guest").Set(ctx, "cleared", true, 0))
	retried, err := p.bus.Retry(ctx, "failed", host.Filter{}, nil)
	p.NoError(err)
	p.Equal(1, retried)
}

// releaseAMessageThatTurnsUp sends a key's front message to the wrong store, and fetches it after the release.
func (p *project) releaseAMessageThatTurnsUp() {
	ctx := p.t.Context()
	astray := p.open(wasmbus.WithTransport(wasmbus.Transport{Name: "paused", DSN: p.dsn("astray")}))
	_, err := astray.Dispatch(ctx, p.parse(`{"type": "job", "key": "r", "body": {"name": "r1"}, "transports": ["paused"]}`))
	p.NoError(err)
	p.send(`{"type": "job", "key": "r", "body": {"name": "r2"}, "transports": ["paused"]}`)
	released, err := p.bus.ReleaseKeys(ctx, "paused", "r")
	p.NoError(err)
	p.Equal([]string{"r"}, released)
	_, err = astray.MoveTo(ctx, "paused", p.dsn("bus"), nil)
	p.NoError(err)
}

// parkForeignMessages works inbox as it was before the config gave it a type.
func (p *project) parkForeignMessages() {
	untyped := p.open(wasmbus.WithTransport(wasmbus.Transport{Name: "inbox", DSN: "foreign://"}))
	p.NoError(untyped.Work(p.t.Context(), host.WorkerConfig{Transports: []string{"inbox"}, Limit: 2, Concurrency: 1}))
}

// savePostgresSchema writes the script that sets up a database. That takes no server.
func (p *project) savePostgresSchema() {
	store, err := transport.Open(p.t.Context(), "postgres:///unused?host="+url.QueryEscape(p.dir), transport.Options{})
	p.NoError(err)
	defer store.Close()
	script := frozen + "\n" + store.(transport.Migrator).MigrationSQL()
	p.NoError(os.WriteFile(filepath.Join(samples, "postgres.sql"), []byte(script), 0o644))
}

const frozen = "-- Every later release must open this, so never change it once it is released."

// save writes the script that makes a database again.
func (p *project) save(name string) {
	db := p.database(name)
	lines := []string{frozen}
	lines = append(lines, p.texts(db, `SELECT sql || ';' FROM sqlite_schema WHERE sql IS NOT NULL`)...)
	for _, table := range p.texts(db, `SELECT name FROM sqlite_schema WHERE type = 'table'`) {
		values := p.texts(db, `SELECT 'quote("' || name || '")' FROM pragma_table_info(?)`, table)
		lines = append(lines, p.texts(db, fmt.Sprintf(
			`SELECT 'INSERT INTO %[1]s VALUES (' || concat_ws(', ', %[2]s) || ');' FROM %[1]s`, table, strings.Join(values, ", ")))...)
	}
	p.NoError(os.WriteFile(filepath.Join(samples, name+".sql"), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}
