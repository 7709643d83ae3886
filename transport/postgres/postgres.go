// Package postgres keeps queues and state in PostgreSQL 13 or later. Importing it
// registers the schemes postgres:// and postgresql://, and Doctrine's pgsql:// and pdo-pgsql://.
//
// A DSN is a libpq URL. Its parameter schema, by default wasmbus, says where the
// tables live. Opening a store does not connect: the first use does, and creates
// the schema if need be.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/remote"
)

func init() {
	for _, scheme := range []string{"postgres", "postgresql", "pgsql", "pdo-pgsql"} {
		transport.Register(scheme, open)
	}
}

// callTimeout bounds the wait for a connection, and for a server that makes no progress.
var callTimeout = 30 * time.Second

// closeTimeout is how long closing waits for the server before it cuts the connections.
const closeTimeout = time.Second

type store struct {
	pool    *pgxpool.Pool
	schema  string
	checked atomic.Bool   // the schema is known to be of our format
	txHolds atomic.Uint64 // unique keys taken in callers' transactions
	wakes   *wakes
	floors  floors
	queries sync.Map // of sql
	// These pace the reading and the writing of the clock's mark.
	clockChecks, marks pacer
	// stateSweeps paces the sweeps of commits that leave nothing to expire.
	stateSweeps  pacer
	closeSockets func()
}

var _ interface {
	transport.Store
	transport.CommitClaimer
	transport.Lister
	transport.Finder
	transport.StateStore
	transport.Migrator
} = (*store)(nil)

func open(ctx context.Context, dsn string, opts transport.Options) (transport.Store, error) {
	c, err := parseDSN(dsn, opts.Dir)
	if err != nil {
		return nil, err
	}
	alive, closeSockets := context.WithCancel(context.WithoutCancel(ctx))
	c.pool.ConnConfig.DialFunc = guardSockets(alive, c.pool.ConnConfig.DialFunc)
	c.pool.AfterConnect = useColumnCodec
	pool, err := pgxpool.NewWithConfig(alive, c.pool)
	if err != nil {
		closeSockets()
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return &store{pool: pool, schema: c.schema, wakes: newWakes(pool, c), closeSockets: closeSockets}, nil
}

func (s *store) Features() transport.Features {
	features := remote.Features
	features.Guess = true
	return features
}

func (s *store) Watch(queue string, wake func()) (stop func()) { return s.wakes.watch(queue, wake) }

func (s *store) Ping(ctx context.Context) error {
	return s.call(ctx, "reaching the store", func(ctx context.Context, conn *pgx.Conn) error { return conn.Ping(ctx) })
}

func (s *store) Close() error {
	defer s.closeSockets()
	defer time.AfterFunc(closeTimeout, s.closeSockets).Stop()
	s.wakes.close()
	s.pool.Close()
	return nil
}

// sql fills in {schema} and {now}. Unlike now(), that moves on within a transaction.
func (s *store) sql(query string) string {
	filled, ok := s.queries.Load(query)
	if !ok {
		filled = strings.NewReplacer("{schema}", `"`+s.schema+`"`, "{now}", "statement_timestamp()").Replace(query)
		s.queries.Store(query, filled)
	}
	return filled.(string)
}

// call runs do on a connection. The pool drops one that is left in a transaction,
// which rolls it back. do needs no deadline, as a socket that stalls closes itself.
func (s *store) call(ctx context.Context, doing string, do func(context.Context, *pgx.Conn) error) error {
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := s.ensureSchema(bounded)
	if err == nil {
		err = s.pool.AcquireFunc(bounded, func(conn *pgxpool.Conn) error {
			err := do(ctx, conn.Conn())
			if conn.Conn().IsClosed() && ctx.Err() == nil {
				s.pool.Reset() // the idle connections went the same way
			}
			return s.adviseGrants(err)
		})
	}
	return s.explain(doing, err)
}

// once runs the statements that add queues as one transaction, in one round trip.
func (s *store) once(ctx context.Context, doing string, d durability, add func(*pgx.Batch)) error {
	return s.call(ctx, doing, func(ctx context.Context, conn *pgx.Conn) error {
		b := begin(d)
		add(b)
		return commit(ctx, conn, b)
	})
}

func (s *store) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	s.checked.Store(false)
	return fmt.Errorf("postgres: %s: %w", doing, blameDSN(err))
}

type durability bool

const (
	durable durability = true
	// volatile does not wait for the disk. It is for leases, since one that a crash
	// undoes is like one that has expired.
	volatile durability = false
)

// A queue's statistics are always stale, so the planner is left no choice but the
// index that each statement is written for. The timeouts free the locks of a
// worker that froze. All of it ends with the transaction, as poolers require.
const settings = `SELECT
	set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('enable_sort', 'off', true), set_config('jit', 'off', true),
	set_config('plan_cache_mode', 'force_generic_plan', true),
	set_config('idle_in_transaction_session_timeout', '5s', true), set_config('tcp_user_timeout', '30s', true)`

func begin(d durability) *pgx.Batch {
	b := &pgx.Batch{}
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	if d == durable {
		b.Queue(settings)
	} else {
		b.Queue(settings + `, set_config('synchronous_commit', 'off', true)`)
	}
	return b
}

func send(ctx context.Context, conn *pgx.Conn, b *pgx.Batch) error {
	return conn.SendBatch(ctx, b).Close()
}

func commit(ctx context.Context, conn *pgx.Conn, b *pgx.Batch) error {
	b.Queue(`COMMIT`)
	return send(ctx, conn, b)
}

// scan stores the one row of a queued statement.
func scan(q *pgx.QueuedQuery, into ...any) {
	q.QueryRow(func(row pgx.Row) error { return row.Scan(into...) })
}

// each stores each row of a queued statement in turn, and calls f.
func each(q *pgx.QueuedQuery, into []any, f func()) {
	q.Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, into, func() error { f(); return nil })
		return err
	})
}

// These are SQLSTATE codes.
const (
	badSettingValue       = "22023"
	unknownStatement      = "26000"
	insufficientPrivilege = "42501"
	unknownSetting        = "42704"
	duplicateStatement    = "42P05"
	duplicateTable        = "42P07"
	fixedSetting          = "55P02"
)

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
