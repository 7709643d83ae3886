package host

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

// Defaults of a [WorkerConfig].
const (
	DefaultConcurrency = 16
	DefaultGrace       = 30 * time.Second
)

// WorkerConfig describes a [Worker]. The zero value serves every transport but the
// failure ones, until its context ends.
type WorkerConfig struct {
	// Transports are served in turn.
	Transports []string
	// StrictOrder serves a transport only when those before it have nothing due.
	StrictOrder bool
	// Concurrency is how many messages are handled at once. With 1, each is settled
	// before the next is claimed, so due messages run in the order sent.
	Concurrency int
	// Grace is how long a worker that is stopping waits for its handlers. It then
	// cancels them and gives their messages back.
	Grace time.Duration

	// UntilIdle stops it when nothing is due or in flight.
	UntilIdle bool
	// Drain stops it when nothing is left: nothing delayed, and nothing leased by any worker.
	Drain bool
	// Limit, if above 0, stops it after that many deliveries.
	Limit int
	// TimeLimit, if above 0, stops it after that long.
	TimeLimit time.Duration

	// SkipRetryDelays makes each retry due at once. It is for tests: events still
	// give the delay that was chosen.
	SkipRetryDelays bool
}

// A Worker takes messages from queues and handles them. Use [Bus.Observe] to watch it.
type Worker struct {
	bus       *Bus
	cfg       WorkerConfig
	endpoints []*endpoint
	running   atomic.Pointer[scheduler]
}

// NewWorker checks cfg and returns a worker that has not started.
func (b *Bus) NewWorker(cfg WorkerConfig) (*Worker, error) {
	if cfg.Concurrency < 0 || cfg.Grace < 0 || cfg.Limit < 0 || cfg.TimeLimit < 0 {
		return nil, invalid("", "a worker's concurrency, grace period and limits cannot be negative")
	}
	cfg.Concurrency, cfg.Grace = cmp.Or(cfg.Concurrency, DefaultConcurrency), cmp.Or(cfg.Grace, DefaultGrace)
	w := &Worker{bus: b, cfg: cfg}
	for _, name := range cfg.Transports {
		e, err := b.queue(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(w.endpoints, e) {
			w.endpoints = append(w.endpoints, e)
		}
	}
	if len(cfg.Transports) == 0 {
		for _, t := range b.transports {
			if e := b.endpoints[t.Name]; !e.sync() && !e.parks {
				w.endpoints = append(w.endpoints, e)
			}
		}
	}
	return w, nil
}

// Work runs a new worker until it stops.
func (b *Bus) Work(ctx context.Context, cfg WorkerConfig) error {
	w, err := b.NewWorker(cfg)
	if err != nil {
		return err
	}
	return w.Run(ctx)
}

// Transports returns the names of the transports that it serves.
func (w *Worker) Transports() []string { return names(w.endpoints) }

// Run works until ctx ends or the config says to stop. It then takes nothing more,
// gives back what it has not started, settles the rest, and returns nil. A store
// that is down is logged and waited for, never returned.
func (w *Worker) Run(ctx context.Context) error {
	s := newScheduler(ctx, w)
	defer s.close()
	if !w.running.CompareAndSwap(nil, s) {
		return errors.New("the worker is already running")
	}
	defer w.running.Store(nil)
	s.run()
	return nil
}

// Health returns nil if the worker is running and taking messages, and else why it is not.
func (w *Worker) Health(ctx context.Context) error {
	s := w.running.Load()
	if s == nil {
		return errors.New("the worker is not running")
	}
	answer := make(chan error, 1)
	select {
	case s.posts <- func() { answer <- s.health() }:
	case <-s.leaving.Done():
	case <-ctx.Done():
	}
	select {
	case err := <-answer:
		return err
	case <-s.leaving.Done():
		return errors.New("the worker has stopped")
	case <-ctx.Done():
		return errors.New("the worker's loop does not answer")
	}
}
