package database

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin/database/internal/driver"
)

// A session holds the transactions of one call of a handler.
type session struct {
	client       *Client
	calls        []*host.Call
	transactions []*transaction
}

type sessionKey struct{}

// A transaction is a session's work on one database.
type transaction struct {
	pool *pool
	// conn is nil if it could not begin, and once it has ended.
	conn *pooledConn
	// whyReadOnly is empty if it may write.
	whyReadOnly string
	// madeReadOnly is set if the handler itself has forbidden writes.
	madeReadOnly bool
	// mayHaveWritten is set at the end, if the database cannot tell.
	mayHaveWritten bool
	// broken is the error after which it cannot commit.
	broken error
}

// Run serves a plugin's sql call, under the context that [Client.Transact] gave. The statement
// must end by *deadline, which Run first moves on by the time that it waits for its turn.
func (c *Client) Run(ctx context.Context, deadline *time.Time, req *abi.SQLRequest) (*abi.SQLResult, *abi.Fault) {
	i := slices.IndexFunc(c.pools, func(p *pool) bool { return p.db.Name() == req.Database })
	if i < 0 {
		return nil, faultOf(driver.Refuse(abi.CodeDenied, "the database %.100q is not in the plugin's allow.sql", req.Database))
	}
	p, s := c.pools[i], ctx.Value(sessionKey{}).(*session)
	statement, refusal := p.db.statementOf(req)
	if refusal != nil {
		return nil, faultOf(s.explain(p, refusal))
	}
	end := func(string) {}
	if c.cfg.Tracer != nil {
		end = c.cfg.Tracer(ctx, p.db.dialect.System, p.db.Name(), c.secrets.Text(statement.Query))
	}
	var answer driver.Answer
	if err := s.run(ctx, deadline, p, statement, &answer); err != nil {
		fault := faultOf(s.explain(p, err))
		end(fault.Code)
		return nil, fault
	}
	end("")
	return &answer.SQLResult, nil
}

func (db *DB) statementOf(req *abi.SQLRequest) (s *driver.Statement, err error) {
	s = &driver.Statement{Query: req.Query, Args: req.Many}
	if req.Parts != nil {
		s.Query = db.join(req.Parts...)
	}
	if req.Many == nil {
		s.Args = [][]any{req.Args}
	}
	s.Query = strings.TrimPrefix(s.Query, "\uFEFF") // as in a query that was read from a file
	switch {
	case strings.TrimSpace(s.Query) == "":
		return nil, driver.Refuse(abi.CodeInvalid, "the query is empty")
	case strings.Contains(s.Query, "\x00"):
		return nil, driver.Refuse(abi.CodeInvalid, "the query has a zero byte")
	case slices.ContainsFunc(s.Args, func(args []any) bool { return len(args) > maxArgs }):
		return nil, driver.Refuse(abi.CodeLimit, "a statement takes at most %d values; run it for many lists of values instead", maxArgs)
	}
	s.Class, err = db.dialect.Classify(s.Query)
	return s, err
}

// maxArgs is SQLite's limit, the lowest of the three.
const maxArgs = 32_766

func (s *session) run(ctx context.Context, deadline *time.Time, p *pool, statement *driver.Statement, into *driver.Answer) error {
	if len(statement.Args) == 0 {
		return nil
	}
	tx, isNew := s.transactionOn(p)
	if err := p.db.injectedFault(false); err != nil {
		tx.broken = cmp.Or(tx.broken, err)
		if tx.conn != nil {
			tx.conn.spoiled = true
		}
		return err
	}
	if !isNew {
		return tx.run(ctx, *deadline, statement, into)
	}

	began, original := time.Now(), *deadline
	waiting, cancel := context.WithTimeout(ctx, s.client.patience)
	defer cancel()
	conn, err := p.takeWorking(waiting, s.calls[0].Depth(), func(conn *pooledConn) error {
		if err := tx.begin(waiting, conn); err != nil {
			return errors.New(err.Error()) // not wrapped, so that it counts as an outage
		}
		*deadline = original.Add(time.Since(began))
		*into = driver.Answer{}
		return tx.run(ctx, *deadline, statement, into)
	})
	if tx.conn = conn; conn == nil {
		*deadline, tx.broken = original.Add(time.Since(began)), err
	}
	return err
}

// transactionOn returns the session's transaction on a pool. A new one has not begun.
func (s *session) transactionOn(p *pool) (tx *transaction, isNew bool) {
	if i := slices.IndexFunc(s.transactions, func(tx *transaction) bool { return tx.pool == p }); i >= 0 {
		return s.transactions[i], false
	}
	tx = &transaction{pool: p}
	switch {
	case p.db.cfg.ReadOnly:
		tx.whyReadOnly = "it is read_only in the config"
	case s.calls[0].OutcomeRecord().Nested():
		tx.whyReadOnly = "a nested message can only read, as its writes could not be undone if its caller failed; dispatch it deferred"
	}
	s.transactions = append(s.transactions, tx)
	return tx, true
}

func (tx *transaction) begin(ctx context.Context, conn *pooledConn) error {
	tx.conn, tx.broken = conn, nil
	if tx.whyReadOnly == "" {
		if err := tx.pool.db.ensureTable(ctx, conn); err != nil {
			return err
		}
	}
	return conn.Begin(ctx, tx.whyReadOnly != "")
}

func (tx *transaction) run(ctx context.Context, deadline time.Time, statement *driver.Statement, into *driver.Answer) error {
	// Only PostgreSQL can mend a broken transaction, by going back to a savepoint.
	mends := statement.Class == driver.Savepoint && tx.conn != nil && tx.pool.db.dialect.AbortsOnError && !tx.conn.spoiled
	if tx.broken != nil && !mends {
		return afterFailure(tx.broken)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	tx.conn.changed = tx.conn.changed || statement.Class == driver.Setting
	err := tx.conn.Run(ctx, statement, into)
	switch {
	case err == nil:
		tx.broken = nil
		tx.madeReadOnly = tx.madeReadOnly || statement.Class != driver.Write && setsReadOnly.MatchString(statement.Query)
		return nil
	case ctx.Err() != nil:
		err = &driver.Error{Code: abi.CodeTimeout, Message: "the statement ran out of time", Cause: driver.Transient}
		tx.conn.spoiled = true
	case isReadOnly(err) && tx.whyReadOnly != "":
		err = driver.Refuse(abi.CodeDenied, "%s", tx.whyReadOnly)
	case isReadOnly(err) && tx.madeReadOnly:
		err = asPermanent(err)
	case isOutage(err) || errors.Is(err, driver.ErrTooLarge):
		tx.conn.spoiled = true
	}
	if tx.conn.spoiled || !tx.conn.CanCommit() {
		tx.broken = cmp.Or(tx.broken, err)
	}
	return err
}

func (s *session) pools() (pools []*pool) {
	for _, tx := range s.transactions {
		pools = append(pools, tx.pool)
	}
	return pools
}

// finish commits, if the handler succeeded for all of its messages. It reports whether a
// record went with that.
func (s *session) finish(ctx context.Context, succeeded bool) (recorded bool, err error) {
	switch {
	case !succeeded && len(s.calls) > 1:
		return false, errRunAlone // what it wrote for the others cannot be told apart
	case !succeeded:
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.client.patience)
	defer cancel()
	writer, records, err := s.chooseWriter(ctx)
	if err != nil {
		return false, err
	}
	// The others only read, but they commit too, for the sake of a NOTIFY. They go first, as
	// nothing may fail once the writer has committed. One that may have written is left to roll
	// back, as without a record its writes could repeat.
	for _, tx := range s.transactions {
		if tx != writer && !tx.mayHaveWritten {
			if err := tx.commit(ctx, nil); err != nil {
				return false, s.failure(tx.pool, err)
			}
		}
	}
	if writer == nil {
		return false, nil
	}
	if err := writer.pool.db.injectedFault(true); err != nil {
		return false, s.failure(writer.pool, err)
	}
	if err := writer.commit(ctx, records); err != nil {
		return false, s.failure(writer.pool, err)
	}
	s.client.sweepIfDue(writer.pool)
	return true, nil
}

// chooseWriter returns the transaction that wrote, if any did, and its records.
func (s *session) chooseWriter(ctx context.Context) (writer *transaction, records *driver.Statement, err error) {
	var unsure *transaction
	for _, tx := range s.transactions {
		if tx.broken != nil {
			return nil, nil, s.failure(tx.pool, afterFailure(tx.broken))
		}
		switch wrote, err := tx.conn.Wrote(ctx); {
		case err != nil:
			return nil, nil, s.failure(tx.pool, err)
		case wrote == driver.Yes && tx.whyReadOnly != "": // after SET TRANSACTION READ WRITE
			return nil, nil, s.failure(tx.pool, driver.Refuse(abi.CodeDenied, "%s", tx.whyReadOnly))
		case wrote == driver.Maybe:
			tx.mayHaveWritten = true
			unsure = tx
		case wrote == driver.Yes && writer != nil:
			return nil, nil, s.failure(tx.pool, driver.Refuse(abi.CodeDenied,
				"the handler also wrote to %q, and two databases cannot commit as one; dispatch a message for the second write", writer.pool.db.Name()))
		case wrote == driver.Yes:
			writer = tx
		}
	}
	if writer != nil {
		if records, err = writer.pool.db.insertRecords(s.calls); err != nil {
			return nil, nil, s.failure(writer.pool, err)
		}
		return writer, records, nil
	}
	// A transaction that most likely only read gets a record if it can, and is never refused.
	if unsure != nil {
		if records, err := unsure.pool.db.insertRecords(s.calls); err == nil {
			return unsure, records, nil
		}
	}
	return nil, nil, nil
}

func (tx *transaction) commit(ctx context.Context, records *driver.Statement) error {
	err := tx.conn.Commit(ctx, records)
	if err == nil {
		tx.release()
		return nil
	}
	if isReadOnly(err) && tx.madeReadOnly {
		return asPermanent(err)
	}
	// Class 42 is a missing table or a missing right, and the handler's statements have all run.
	if refusal, ok := errors.AsType[*driver.Error](err); ok && records != nil && strings.HasPrefix(refusal.State, "42") {
		return tx.pool.db.blameTable(err)
	}
	if ctx.Err() != nil {
		return errors.New("the commit was not confirmed in time")
	}
	return err
}

func (tx *transaction) release() {
	tx.pool.put(tx.conn)
	tx.conn = nil
}

// rollback ends the transactions that are still open.
func (s *session) rollback() {
	for _, tx := range s.transactions {
		if tx.conn == nil {
			continue
		}
		if !tx.conn.spoiled { // closing a spoiled one rolls it back
			ctx, cancel := context.WithTimeout(context.Background(), minPatience)
			tx.conn.spoiled = tx.conn.Rollback(ctx) != nil
			cancel()
		}
		tx.release()
	}
}
