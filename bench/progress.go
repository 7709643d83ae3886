package main

// These workloads time what could stall for a long time, or for ever.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"syscall"
	"time"

	"github.com/wasmbus/wasmbus"
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/bench/order"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/host/plugin"
	"github.com/wasmbus/wasmbus/internal/testing/testserver"
	"github.com/wasmbus/wasmbus/transport"
)

// retryByID times one request to the API, for ids that are spread over the whole queue.
func retryByID(s store) func(*lab) (reading, error) {
	return func(l *lab) (r reading, err error) {
		dsn, err := s.start(l)
		if err != nil {
			return r, err
		}
		ids, err := l.park(dsn, l.scaled(1_000_000), 500)
		if err == nil && s.filled != nil {
			err = s.filled(l.ctx, dsn)
		}
		if err != nil {
			return r, err
		}
		bus, err := l.bus(wasmbus.WithDSN(dsn))
		if err != nil {
			return r, err
		}
		api, err := bus.HTTPHandler(wasmbus.HTTPHandlerConfig{OwnAuth: true})
		if err != nil {
			return r, err
		}
		body, _ := json.Marshal(map[string]any{"ids": ids}) // strings always encode
		answer := httptest.NewRecorder()
		r, _ = l.timed(1, func() error {
			api.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/v1/failed/retry", bytes.NewReader(body)))
			return nil
		})
		if err := l.expectHeld(bus, queue, len(ids)); err != nil {
			return r, fmt.Errorf("%w; the answer was %s", err, answer.Body)
		}
		return r, nil
	}
}

// park stores count parked messages directly, and returns the ids of up to pick of them.
func (l *lab) park(dsn string, count, pick int) (ids []string, err error) {
	store, err := transport.Open(l.ctx, dsn, transport.Options{})
	if err != nil {
		return nil, err
	}
	defer store.Close()
	var batch []transport.Message
	for i := range count {
		env := abi.Envelope{
			ID: fmt.Sprintf("01a2b192-5ed1-7ccd-a97c-%012d", i), Type: "order.place", Body: encoded(order.Numbered(i)),
			Origin: queue, ParkedAt: time.Now(),
		}
		data, err := env.AppendCBOR(nil)
		if err != nil {
			return nil, err
		}
		if i%max(count/pick, 1) == 0 && len(ids) < pick {
			ids = append(ids, env.ID)
		}
		if batch = append(batch, transport.Message{Queue: parking, ID: env.ID, Type: env.Type, Data: data}); len(batch) == 5000 || i == count-1 {
			if err := store.Commit(l.ctx, []transport.Settle{{Send: batch}})[0].Err; err != nil {
				return nil, err
			}
			batch = batch[:0]
		}
	}
	return ids, nil
}

// fanOut makes one settle that takes NATS far longer than any single wait is allowed.
func fanOut(l *lab) (r reading, err error) {
	dsn, err := nats.start(l)
	if err != nil {
		return r, err
	}
	local, err := sqlite.start(l)
	if err != nil {
		return r, err
	}
	bus, err := l.busWith(ordersGuest, plugin.Config{}, wasmbus.WithDSN(local),
		wasmbus.WithTransport(wasmbus.Transport{Name: queue, DSN: dsn}), wasmbus.WithTransport(wasmbus.Transport{Name: "pages", DSN: dsn}))
	if err != nil {
		return r, err
	}
	n := l.scaled(100_000)
	job := abi.Message{Type: "order.print", Body: order.Print{Copies: n, Size: 1, To: "pages"}, Transports: []string{queue}}
	if _, err := bus.Dispatch(l.ctx, job); err != nil {
		return r, err
	}
	r, err = l.timed(n, func() error { return bus.Work(l.ctx, host.WorkerConfig{Transports: []string{queue}, Limit: 1}) })
	return r, errors.Join(err, l.expectHeld(bus, "pages", n))
}

// silentShutdown stops a busy worker whose connections have stopped carrying anything.
func silentShutdown(l *lab) (r reading, err error) {
	if err := needProc(); err != nil { // and so signals
		return r, err
	}
	server, err := testserver.StartPostgres()
	if err != nil {
		return r, err
	}
	l.afterRun(server.Close)
	link, err := server.StartProxy()
	if err != nil {
		return r, err
	}
	l.afterRun(link.Close)
	bus, err := l.bus(wasmbus.WithDSN(server.DSN))
	if err != nil {
		return r, err
	}
	if _, err := fill(l.ctx, bus, l.scaled(backlog), placed); err != nil {
		return r, err
	}
	dir, err := l.scratch()
	if err != nil {
		return r, err
	}
	p, err := l.launchOn(link.DSN, dir, false, "--grace", "2s")
	if err != nil {
		return r, err
	}
	<-p.started
	time.Sleep(300 * time.Millisecond) // for it to get going
	link.Silence()
	time.Sleep(time.Second) // and to be caught in a call
	return l.timed(1, func() error {
		err := p.Process.Signal(syscall.SIGTERM)
		<-p.exited
		return errors.Join(err, p.err)
	})
}

// clockSetBack times the first message of a backlog that was sent before the clock lost an hour.
func clockSetBack(l *lab) (r reading, err error) {
	n := l.scaled(backlog)
	file, err := l.backlogFile(n, 0)
	if err != nil {
		return r, err
	}
	earlier := func() time.Time { return time.Now().Add(-time.Hour) }
	bus, err := l.busWith(ordersGuest, plugin.Config{}, wasmbus.WithDSN("sqlite://"+file), wasmbus.WithClock(earlier))
	if err != nil {
		return r, err
	}
	r, err = l.timed(1, func() error { return bus.Work(l.ctx, host.WorkerConfig{Limit: 1, TimeLimit: time.Minute}) })
	return r, errors.Join(err, l.expectHeld(bus, queue, n-1))
}
