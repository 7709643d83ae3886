package main

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/bench/order"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin"
)

// On both sides the sender is a client of its own, so the worker hears of a chain
// from the server, as it would from another process.

const (
	latencyChains = 100
	// rest lets a worker go idle between chains, and its cooldowns end.
	rest = 25 * time.Millisecond
)

// latency returns the median time from calling send to the time that comes on last.
func (l *lab) latency(send func(order.Order) error, last <-chan time.Time) (reading, error) {
	var took []time.Duration
	for i := range l.scaled(latencyChains) {
		time.Sleep(rest)
		start := time.Now()
		if err := send(order.Numbered(i)); err != nil {
			return reading{}, err
		}
		end, err := receive(l.ctx, last)
		if err != nil {
			return reading{}, err
		}
		took = append(took, end.Sub(start))
	}
	return reading{count: 1, took: median(took)}, nil
}

func chainLatency(l *lab) (r reading, err error) {
	dsn, err := postgres.start(l)
	if err != nil {
		return r, err
	}
	sender, err := l.bus(wasmbus.WithDSN(dsn))
	if err != nil {
		return r, err
	}
	bus, err := l.busWith(ordersGuest, plugin.Config{}, wasmbus.WithDSN(dsn))
	if err != nil {
		return r, err
	}
	last := make(chan time.Time, 1)
	bus.Intercept(func(ctx context.Context, call *host.Call, next func(context.Context, *host.Call) error) error {
		err := next(ctx, call)
		if call.Envelope().Type == lastStep {
			last <- time.Now()
		}
		return err
	})
	var want tally
	for i := range l.scaled(latencyChains) {
		_, checksum := threeSteps(order.Numbered(i))
		want = tally{want.messages + 3, want.checksum + checksum}
	}
	w := watch(bus, want)
	l.work(bus, host.WorkerConfig{})

	r, err = l.latency(func(o order.Order) error {
		m, _ := threeSteps(o)
		_, err := sender.Dispatch(l.ctx, m)
		return err
	}, last)
	if err != nil {
		return r, err
	}
	return r, errors.Join(w.wait(l.ctx), expectLeft(l.ctx, bus, 0))
}

// A stepJob inserts the next one, up to the third.
type stepJob struct {
	order.Order
	Step int `json:"step"`
}

func (stepJob) Kind() string { return "order.step" }

func riverLatency(l *lab) (r reading, err error) {
	driver, _, err := l.riverPostgres()
	if err != nil {
		return r, err
	}
	sender, err := river.NewClient(driver, &river.Config{Logger: l.log, FetchCooldown: riverPostgresCooldown})
	if err != nil {
		return r, err
	}
	last := make(chan time.Time, 1)
	client, err := riverClient(l, driver, riverPostgresCooldown, func(ctx context.Context, job *river.Job[stepJob]) error {
		if job.Args.Step == 3 {
			last <- time.Now()
			return nil
		}
		_, err := river.ClientFromContext[pgx.Tx](ctx).Insert(ctx, stepJob{job.Args.Order, job.Args.Step + 1}, nil)
		return err
	})
	if err == nil {
		err = client.Start(l.ctx)
	}
	if err != nil {
		return r, err
	}
	return l.latency(func(o order.Order) error {
		_, err := sender.Insert(l.ctx, stepJob{o, 1}, nil)
		return err
	}, last)
}
