package database

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/text/redact"
)

// minPatience is the least that the host waits for a connection, a lock or a commit.
const minPatience = 10 * time.Second

// A Tracer starts a span for one statement. ctx descends from the handler's, and system is
// "postgresql", "mysql" or "sqlite". It is never told the values. end is called once, with
// the error's code or "".
type Tracer func(ctx context.Context, system, database, query string) (end func(code string))

// ClientConfig says what one plugin may reach.
//
// For wasmbus's own use; it may change.
type ClientConfig struct {
	Databases []*DB
	// Timeout is the longest that a handler runs.
	Timeout time.Duration
	// Secrets are blanked out of errors.
	Secrets []string
	Logger  *slog.Logger
	// Tracer may be nil.
	Tracer Tracer
}

// A Client runs the SQL of one plugin. It is safe for concurrent use.
//
// For wasmbus's own use; it may change.
type Client struct {
	cfg     ClientConfig
	secrets redact.Redactor
	pools   []*pool
	// patience bounds each wait that is not the handler's own.
	patience time.Duration

	// background ends when the client is closed. mu orders that with the start of a sweep.
	mu         sync.Mutex
	background context.Context
	stop       context.CancelFunc
	sweeps     sync.WaitGroup
}

// NewClient returns a client that connects when it is first used.
//
// For wasmbus's own use; it may change.
func NewClient(cfg ClientConfig) *Client {
	c := &Client{cfg: cfg, secrets: redact.New(cfg.Secrets), patience: max(cfg.Timeout, minPatience)}
	c.background, c.stop = context.WithCancel(context.Background())
	for _, db := range cfg.Databases {
		c.pools = append(c.pools, newPool(db, cfg.Timeout+c.patience))
	}
	return c
}

// Close closes each connection once it is not in use.
func (c *Client) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.sweeps.Wait()
	for _, p := range c.pools {
		p.close()
	}
}

// errRunAlone fails a whole batch, which makes the bus run each of its messages alone.
var errRunAlone = errors.New("the batch's messages cannot commit together")

// Transact wraps one call of a handler, for one message or for a batch. It calls handle with a
// context for [Client.Run], and then commits or rolls back. If another delivery has committed,
// the call gets that one's outcome instead.
//
// handle gives each call its outcome, and returns each one's failure, or else one error for the
// whole batch. Transact returns what [host.Handler.HandleBatch] should.
func (c *Client) Transact(ctx context.Context, calls []*host.Call, handle func(context.Context) ([]error, error)) error {
	s := &session{client: c, calls: calls}
	if slices.ContainsFunc(calls, func(call *host.Call) bool { return call.OutcomeRecord().MayExist() }) {
		if found, err := s.recall(ctx, c.pools); found || err != nil {
			return err
		}
	}

	defer s.rollback() // in case of a panic
	failures, err := handle(context.WithValue(ctx, sessionKey{}, s))
	used := s.pools()
	if err == nil && len(used) > 0 {
		var recorded bool
		if recorded, err = s.finish(ctx, errors.Join(failures...) == nil); recorded {
			return nil
		}
	}
	s.rollback()

	// This run recorded nothing. The reason may be that another did: the handler found its own
	// rows there, and so failed or wrote nothing, or its record was refused as a duplicate.
	if found, recallErr := s.recall(ctx, used); found || recallErr != nil && err == nil {
		return recallErr
	}
	if err != nil {
		return err
	}
	if len(calls) == 1 {
		return failures[0]
	}
	for i, failure := range failures {
		calls[i].Fail(failure)
	}
	return nil
}

// recall looks for a record of the session's calls, and gives a lone call its outcome.
func (s *session) recall(ctx context.Context, pools []*pool) (found bool, err error) {
	if len(pools) == 0 || s.calls[0].OutcomeRecord().Nested() {
		return false, nil
	}
	waiting, cancel := context.WithTimeout(ctx, s.client.patience)
	defer cancel()
	for _, p := range pools {
		if p.db.cfg.ReadOnly {
			continue
		}
		var outcome []byte
		err := p.use(waiting, s.calls[0].Depth(), func(conn *pooledConn) (err error) {
			outcome, err = p.db.findRecord(waiting, conn, s.calls)
			return err
		})
		switch {
		case err != nil:
			return false, s.failure(p, err)
		case outcome == nil:
			continue
		case len(s.calls) > 1:
			return true, errRunAlone
		}
		if err := s.calls[0].OutcomeRecord().Restore(outcome); err != nil {
			return true, fmt.Errorf("database %q has the handler's writes, but their outcome cannot be restored: %w", p.db.Name(), err)
		}
		return true, nil
	}
	return false, nil
}

// sweepIfDue deletes expired records in the background.
func (c *Client) sweepIfDue(p *pool) {
	if !p.db.sweepIsDue() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.background.Err() != nil {
		return
	}
	c.sweeps.Go(func() {
		ctx, cancel := context.WithTimeout(c.background, sweepInterval)
		defer cancel()
		if err := p.sweep(ctx); err != nil && ctx.Err() == nil {
			c.cfg.Logger.Warn("expired records could not be deleted", "database", p.db.Name(), "error", c.secrets.Text(err.Error()))
		}
	})
}
