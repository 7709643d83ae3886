package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"sync"
	"time"
)

type preparer interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// statements prepares each query once, on a pool, a connection or a transaction.
type statements struct {
	on       preparer
	prepared sync.Map // query to *sql.Stmt
}

func newStatements(on preparer) *statements { return &statements{on: on} }

func (s *statements) get(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt, ok := s.prepared.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	first, raced := s.prepared.LoadOrStore(query, stmt)
	if raced {
		_ = stmt.Close()
	}
	return first.(*sql.Stmt), nil
}

func (s *statements) close() (err error) {
	for query, stmt := range s.prepared.Range {
		s.prepared.Delete(query)
		err = errors.Join(err, stmt.(*sql.Stmt).Close())
	}
	return err
}

// A session runs the statements of one call to the store, all at one time.
type session struct {
	ctx        context.Context
	statements *statements
	now        time.Time
}

type args = []any

func (s session) exec(query string, args ...any) error {
	_, err := s.change(query, args...)
	return err
}

// change is exec that also returns the number of rows changed.
func (s session) change(query string, args ...any) (int64, error) {
	stmt, err := s.statements.get(s.ctx, query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(s.ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// each scans a row into dest and calls more, until that returns false. SQLite works out
// a row only when asked for it, so this serves as a LIMIT, which as a parameter would
// have the statement compiled again on each run.
func (s session) each(query string, args, dest []any, more func() bool) error {
	stmt, err := s.statements.get(s.ctx, query)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(s.ctx, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if !more() {
			return rows.Close()
		}
	}
	return rows.Err()
}

// row scans the first row, if there is one.
func (s session) row(query string, args []any, dest ...any) (found bool, err error) {
	err = s.each(query, args, dest, func() bool {
		found = true
		return false
	})
	return found, err
}

// in returns the stored form of the time d from now.
func (s session) in(d time.Duration) int64 { return s.now.UnixMicro() + d.Microseconds() }

// until is the inverse of in.
func (s session) until(stored int64) time.Duration {
	return time.UnixMicro(stored).Sub(time.UnixMicro(s.in(0)))
}

// jsonArray makes a set of keys one parameter, for json_each.
func jsonArray(keys []int64) string {
	text := append(make([]byte, 0, 2+17*len(keys)), '[')
	for i, key := range keys {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, key, 10)
	}
	return string(append(text, ']'))
}
