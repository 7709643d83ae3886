package database

import (
	"context"
	"fmt"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin/database/internal/driver"
	"github.com/wasmbus/wasmbus/internal/text/units"
)

const (
	// maxOutcome keeps a record within MariaDB's default limit on a statement.
	maxOutcome = 15 << 20
	// createInterval is the least time between two tries at creating the table.
	createInterval = 5 * time.Second
	sweepInterval  = time.Minute
)

// findTable reports whether the table of records exists, and notes its name.
func (db *DB) findTable(ctx context.Context, conn driver.Conn) (bool, error) {
	if db.table.Load() != nil {
		return true, nil
	}
	var answer driver.Answer
	if err := conn.Run(ctx, driver.Own(db.dialect.FindTable), &answer); err != nil || len(answer.Rows) == 0 {
		return false, err
	}
	db.table.Store(new(fmt.Sprint(answer.Rows[0][0])))
	return true, nil
}

// ensureTable creates the table if it is missing. A role that may not is no error yet, as the
// handler may only read.
func (db *DB) ensureTable(ctx context.Context, conn driver.Conn) error {
	if found, err := db.findTable(ctx, conn); found || err != nil {
		return err
	}
	db.creating.Lock()
	defer db.creating.Unlock()
	if db.table.Load() != nil || time.Now().Before(db.nextCreate) {
		return nil
	}
	err := conn.Script(ctx, db.dialect.CreateTable)
	if err != nil && isOutage(err) && !isReadOnly(err) {
		return err
	}
	if err != nil {
		db.cannotCreate, db.nextCreate = err, time.Now().Add(createInterval)
	}
	_, err = db.findTable(ctx, conn) // even after an error, as another worker may have been first
	return err
}

// errNoTable says why there is no table. It counts as an outage, so messages wait for one.
func (db *DB) errNoTable() error {
	db.creating.Lock()
	defer db.creating.Unlock()
	return fmt.Errorf("the table %s is missing; create it with `wasmbus migrate`: %s", driver.Table, fmt.Sprint(db.cannotCreate))
}

// blameTable turns the database's refusal to read or write the table into an outage. The table
// may have been dropped, so it is looked for again.
func (db *DB) blameTable(err error) error {
	db.table.Store(nil)
	return fmt.Errorf("the role must be able to select, insert and delete in %s: %s", driver.Table, err.Error())
}

// insertRecords returns the statement that records the calls' outcomes.
func (db *DB) insertRecords(calls []*host.Call) (*driver.Statement, error) {
	table := db.table.Load()
	if table == nil {
		return nil, db.errNoTable()
	}
	s := &driver.Statement{
		Query: db.join("INSERT INTO "+*table+" (id, message, handler, outcome, expires_at) VALUES (", ", ", ", ", ", ", ", ", ")"),
		Own:   true,
	}
	expires := db.cfg.Now().Add(db.cfg.Remember).UnixMilli()
	for _, call := range calls {
		outcome, err := call.OutcomeRecord().Outcome()
		if err != nil {
			return nil, driver.Refuse(abi.CodeDenied, "%v", err)
		}
		if len(outcome) > maxOutcome {
			return nil, driver.Refuse(abi.CodeLimit, "a handler that writes may return, dispatch and set at most %s in all", units.FormatSize(maxOutcome))
		}
		s.Args = append(s.Args, []any{call.OutcomeRecord().Key(), call.Envelope().ID, call.Handler(), outcome, expires})
	}
	return s, nil
}

// findRecord returns the recorded outcome of one of the calls, or nil if none has any.
func (db *DB) findRecord(ctx context.Context, conn driver.Conn, calls []*host.Call) ([]byte, error) {
	if _, err := db.findTable(ctx, conn); err != nil {
		return nil, err
	}
	table := db.table.Load()
	if table == nil {
		return nil, nil
	}
	parts, keys := []string{"SELECT outcome FROM " + *table + " WHERE id IN ("}, []any{}
	for _, call := range calls {
		parts, keys = append(parts, ", "), append(keys, call.OutcomeRecord().Key())
	}
	parts[len(calls)] = ") LIMIT 1"
	var answer driver.Answer
	if err := conn.Run(ctx, driver.Own(db.join(parts...), keys...), &answer); err != nil {
		if !isOutage(err) {
			err = db.blameTable(err)
		}
		return nil, err
	}
	if len(answer.Rows) == 0 {
		return nil, nil
	}
	outcome, _ := answer.Rows[0][0].([]byte)
	return outcome, nil
}

// sweepIsDue reports true to one caller in each sweepInterval.
func (db *DB) sweepIsDue() bool {
	now, next := db.cfg.Now(), db.nextSweep.Load()
	return now.UnixMilli() >= next && db.nextSweep.CompareAndSwap(next, now.Add(sweepInterval).UnixMilli())
}

// sweep deletes the expired records, a few at a time so that it holds no lock for long.
func (p *pool) sweep(ctx context.Context) error {
	for table := p.db.table.Load(); table != nil; {
		var answer driver.Answer
		s := driver.Own(fmt.Sprintf(p.db.dialect.Sweep, *table), p.db.cfg.Now().UnixMilli())
		err := p.use(ctx, 0, func(conn *pooledConn) error {
			err := conn.Begin(ctx, false)
			if err == nil {
				err = conn.Run(ctx, s, &answer)
			}
			if err == nil {
				err = conn.Commit(ctx, nil)
			}
			conn.spoiled = err != nil
			return err
		})
		if err != nil || answer.Affected < driver.SweepSize {
			return err
		}
	}
	return nil
}
