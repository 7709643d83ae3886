// Package sqlite is a store in one SQLite file, which any number of processes on one
// machine can share. It has every feature, and a commit survives a power cut.
//
// A DSN is sqlite://relative.db, sqlite:///absolute.db or sqlite://C:/absolute.db. The
// path is taken as written, with no escapes. The file must be on a local disk. It is
// created if missing and put in WAL mode, and may hold other tables: ours start with
// wasmbus_. See [Tx] for sending together with changes to those.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/watch"
)

func init() { transport.Register("sqlite", open) }

const (
	maxReaders    = 4
	readerOptions = "_pragma=busy_timeout(10000)&_pragma=query_only(1)"
)

type store struct {
	path string
	file os.FileInfo
	now  func() time.Time

	writer   *writer
	readerDB *sql.DB
	readers  *statements
	// nextSweep is guarded by the writer's lock.
	nextSweep time.Time

	watchers watch.Set
	// poller runs startPolling once, and gives the function that stops it.
	poller func() (stop func())
}

func open(ctx context.Context, dsn string, opts transport.Options) (transport.Store, error) {
	path, err := Path(dsn, opts.Dir)
	if err != nil {
		return nil, err
	}
	s := &store{path: path, now: opts.Now}
	s.poller = sync.OnceValue(s.startPolling)
	if err := s.connect(ctx); err != nil {
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *store) connect(ctx context.Context) (err error) {
	if s.writer, err = openWriter(ctx, s.path); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = s.writer.close()
		}
	}()
	if err := s.migrate(ctx); err != nil {
		return err
	}
	if s.file, err = os.Stat(s.path); err != nil {
		return err
	}
	if s.readerDB, err = sql.Open("sqlite", fileURI(s.path, readerOptions)); err != nil {
		return err
	}
	s.readerDB.SetMaxOpenConns(maxReaders)
	s.readerDB.SetMaxIdleConns(maxReaders)
	s.readers = newStatements(s.readerDB)
	return nil
}

func (s *store) Features() transport.Features {
	return transport.Features{Atomic: true, List: true, Find: true, State: true, Guess: true, Unique: true, Rate: true}
}

func (s *store) Ping(ctx context.Context) error {
	// An open file still takes writes once deleted, and they are lost with the process.
	if !s.isAt(s.path) {
		return s.explain(errors.New("the file was deleted or replaced while in use; restart this process"))
	}
	return s.explain(s.read(ctx).checkFormat())
}

func (s *store) isAt(path string) bool {
	file, err := os.Stat(path)
	return err == nil && os.SameFile(file, s.file)
}

func (s *store) Close() error {
	s.poller()()
	return s.explain(errors.Join(s.readers.close(), s.readerDB.Close(), s.writer.close()))
}

// read returns a session in which each statement sees the last commit.
func (s *store) read(ctx context.Context) session {
	return session{ctx, s.readers, s.now()}
}

// write runs work in one transaction.
func (s *store) write(ctx context.Context, work func(session) error) error {
	return s.writer.transact(ctx, func() error {
		// Reading the clock under the lock keeps due times in the order sent. And work is
		// short, so it is not worth the goroutine that a statement needs to watch ctx.
		tx := session{context.Background(), s.writer.statements, s.now()}
		if err := tx.checkFormat(); err != nil {
			return err
		}
		if err := tx.followClock(); err != nil {
			return err
		}
		return work(tx)
	})
}

// explain adds the file to an error, and what to do about it where that is known.
func (s *store) explain(err error) error {
	if err == nil {
		return nil
	}
	var advice string
	switch code(err) {
	case sqlite3.SQLITE_NOTADB:
		advice = "; point the DSN at a SQLite file, or at one that does not exist yet"
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY:
		advice = "; it must be a file that this user can write, in a folder that this user can write"
		if _, statErr := os.Stat(filepath.Dir(s.path)); errors.Is(statErr, os.ErrNotExist) {
			advice = "; create its folder first"
		}
	case sqlite3.SQLITE_FULL:
		advice = "; free some space on its disk"
	case sqlite3.SQLITE_BUSY:
		advice = "; another connection is keeping a write transaction open"
	}
	return fmt.Errorf("sqlite store %s: %w%s", s.path, err, advice)
}
