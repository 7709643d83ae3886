//go:build unix

package crashtest

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport/postgres"
	"github.com/wasmbus/wasmbus/transport/sqlite"
)

// A producer sends a body with a broker's own client. An empty type is left out.
type producer func(typ, body string)

var producers = map[*store]func(*testing.T, *project) producer{
	onRedis: func(t *testing.T, p *project) producer {
		client := redis.NewClient(&redis.Options{Addr: p.store.server.Addr(), ReadTimeout: patience})
		t.Cleanup(func() { _ = client.Close() })
		return func(typ, body string) {
			fields := map[string]any{"body": body}
			if typ != "" {
				fields["type"] = typ
			}
			require.NoError(t, client.XAdd(t.Context(), &redis.XAddArgs{Stream: "{" + p.tenant + "}:inbox:async", Values: fields}).Err())
		}
	},
	onNATS: func(t *testing.T, p *project) producer {
		conn, err := nats.Connect(p.store.server.DSN, nats.Timeout(patience))
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
		require.NoError(t, err)
		return func(typ, body string) {
			m := &nats.Msg{Subject: p.tenant + ".async", Data: []byte(body)}
			if typ != "" {
				m.Header = nats.Header{"type": {typ}}
			}
			_, err := js.PublishMsg(t.Context(), m)
			require.NoError(t, err)
		}
	},
	onRabbitMQ: func(t *testing.T, p *project) producer {
		conn, err := amqp.Dial(p.store.server.DSN)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		ch, err := conn.Channel()
		require.NoError(t, err)
		require.NoError(t, ch.Confirm(false))
		return func(typ, body string) {
			m := amqp.Publishing{Body: []byte(body), MessageId: fmt.Sprint("m", ch.GetNextPublishSeqNo())}
			if typ != "" {
				m.Headers = amqp.Table{"type": typ}
			}
			confirm, err := ch.PublishWithDeferredConfirm("", p.tenant+".async", true, false, m)
			require.NoError(t, err)
			require.True(t, confirm.Wait())
		}
	},
}

func TestAnotherProducersJSONIsHandledOrParkedWithTheReason(t *testing.T) {
	on(t, func(t *testing.T, s *store) {
		p := newProject(t, s, settings{lease: patience, async: "type: hook"})
		p.cli("stats").succeed() // which makes the queues
		p.startWorkers(1)

		send := producers[s](t, p)
		send("step", `{"chain": 1, "step": 0}`)
		send("no such type", `{"chain": oops}`)
		send("", `{"chain": 2, "step": 3}`)
		p.awaitReceipts(2)
		p.finish(1)

		p.checkQueue("receipts", []string{stepKey(1, 0), stepKey(2, hookStep)})
		parked := p.envelopes("failed")
		require.Len(t, parked, 1)
		p.checkUndecodable(parked[0], `{"chain": oops}`, "has a space")
	}, onRedis, onNATS, onRabbitMQ)
}

func TestAnotherProducersMessageWithAKeyIsParkedUntilARetryPutsItInLine(t *testing.T) {
	on(t, func(t *testing.T, s *store) {
		p := newProject(t, s, settings{lease: patience})
		p.cli("stats").succeed() // which makes the queues
		p.startWorkers(1)

		producers[s](t, p)("", `{"type": "step", "key": "acme", "body": {"chain": 1, "step": 0}}`)
		p.await("it is parked", func() bool { return p.count("failed") == 1 })
		require.Contains(t, p.envelopes("failed")[0].Errors[0].Message, "its order cannot be kept")
		require.Zero(t, p.count("receipts"))

		p.cli("failed", "retry", "--all", "--yes").succeed()
		p.awaitReceipts(1)
		p.finish(1)
		p.checkQueue("receipts", []string{stepKey(1, 0)})
		require.Zero(t, p.count("failed"))
	}, onRedis, onNATS, onRabbitMQ)
}

// checkUndecodable checks a parked message, and that the command can print it.
func (p *project) checkUndecodable(env *abi.Envelope, raw, reason string) {
	t := p.t
	t.Helper()
	require.Equal(t, raw, string(env.Raw))
	require.Equal(t, "async", env.Origin)
	require.Len(t, env.Errors, 1)
	require.Equal(t, abi.KindUndecodable, env.Errors[0].Kind)
	require.Contains(t, env.Errors[0].Message, reason)

	require.Contains(t, p.cli("show", "failed").succeed(), env.ID)
	shown := p.cli("show", "failed", env.ID).succeed()
	require.Contains(t, shown, reason)
	require.Contains(t, shown, "oops")
	require.True(t, json.Valid([]byte(p.cli("show", "failed", env.ID, "--json").succeed())))
}

// openDB opens the store's database as the user's own program would.
func (p *project) openDB() *sql.DB {
	driver, dsn := "sqlite", filepath.Join(p.dir, "bus.db")+"?_pragma=busy_timeout(60000)&_txlock=immediate"
	if p.store == onPostgres {
		driver, dsn = "pgx", p.store.server.DSN
	}
	db, err := sql.Open(driver, dsn)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = db.Close() })
	return db
}

// transact runs work in a transaction, and then commits it or rolls it back.
func transact(t *testing.T, db *sql.DB, end func(*sql.Tx) error, work func(*sql.Tx)) {
	t.Helper()
	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	work(tx)
	require.NoError(t, end(tx))
}

var commit, rollback = (*sql.Tx).Commit, (*sql.Tx).Rollback

func TestSQLDispatchesAChainOnlyIfItsTransactionCommits(t *testing.T) {
	on(t, func(t *testing.T, s *store) {
		p := newProject(t, s, settings{})
		p.cli("migrate").succeed()
		p.startWorkers(1)
		db := p.openDB()
		dispatch := func(end func(*sql.Tx) error, message string) (id string) {
			transact(t, db, end, func(tx *sql.Tx) {
				require.NoError(t, tx.QueryRow(`SELECT `+p.tenant+`.dispatch($1::json, 'async')`, message).Scan(&id))
			})
			return id
		}
		const failing = `{"type": "step", "body": {"chain": %[1]d, "step": 0},
			"chain": [{"type": "step", "body": {"chain": %[1]d, "step": 1}},
			          {"type": "step", "body": {"chain": %[1]d, "step": 2, "fail": "permanently"}}],
			"on_failure": {"type": "hook", "body": {"chain": %[1]d, "step": 3}}}`
		const invalid = `{"type": "step", "body": "oops", "chian": []}`
		dispatch(rollback, fmt.Sprintf(failing, 1))
		id := dispatch(commit, fmt.Sprintf(failing, 2))
		invalidID := dispatch(commit, invalid)
		p.finish(1)

		p.checkQueue("receipts", []string{stepKey(2, 0), stepKey(2, 1), stepKey(2, hookStep)})
		require.Equal(t, id, p.envelopes("receipts")[0].Cause)
		parked := map[string]*abi.Envelope{}
		for _, env := range p.envelopes("failed") {
			parked[env.Correlation] = env
		}
		require.Len(t, parked, 2)
		require.Contains(t, parked, id)
		require.True(t, parked[id].HookFired)
		require.Contains(t, parked, invalidID)
		p.checkUndecodable(parked[invalidID], invalid, "chian")
	}, onPostgres)
}

func TestGoDispatchesAChainOnlyIfItsTransactionCommits(t *testing.T) {
	on(t, func(t *testing.T, s *store) {
		p := newProject(t, s, settings{})
		p.cli("migrate").succeed()
		p.startWorkers(1)
		db, wrap := p.openDB(), sqlite.Tx
		if s == onPostgres {
			wrap = postgres.SQLTx
		}
		orders := "orders_" + p.tenant
		_, err := db.Exec(`CREATE TABLE ` + orders + ` (id integer)`)
		require.NoError(t, err)

		chains := newChains(3, 0)
		chains[2][1].Fail = "each time"
		for i, end := range []func(*sql.Tx) error{rollback, commit, commit} {
			transact(t, db, end, func(tx *sql.Tx) {
				_, err := tx.Exec(`INSERT INTO `+orders+` VALUES ($1)`, i)
				require.NoError(t, err)
				_, err = p.Bus.DispatchTx(t.Context(), wrap(tx), chains[i].message())
				require.NoError(t, err)
			})
		}
		p.finish(1)

		p.checkChains(chains[1:])
		var rows int
		require.NoError(t, db.QueryRow(`SELECT count(*) FROM `+orders).Scan(&rows))
		require.Equal(t, 2, rows)
	}, onSQLite, onPostgres)
}
