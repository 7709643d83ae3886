package host

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

// A lane is a scheduler's work on one transport.
type lane struct {
	*endpoint
	worker *scheduler

	held      map[*delivery]struct{}
	heldBytes int
	// ready holds those not started, and resume those that need a slot again.
	ready, resume []*delivery
	// running counts those being handled, up to limit, and batched those waiting for a batch.
	running, limit, batched int
	// cost is the mean time that one holds a slot.
	cost time.Duration

	claiming bool
	// due says that a claim may get something, and busy that the last one did.
	due, busy bool
	woken     atomic.Bool
	throttled bool
	// emptyAt is the epoch in which the last claim began, if it got nothing.
	emptyAt uint64
	// window caps a claim. It closes after a suspect, as all else claimed goes back.
	window int
	// rateNext is the state of a rate that the store cannot keep.
	rateNext time.Time
	err      error
	failures int

	renewing    bool
	poll, renew *time.Timer
	unwatch     func()
}

func newLane(s *scheduler, e *endpoint) *lane {
	l := &lane{
		endpoint: e, worker: s, held: map[*delivery]struct{}{}, due: true, busy: true, window: maxClaim,
		limit: min(cmp.Or(e.Concurrency, s.cfg.Concurrency), s.cfg.Concurrency),
	}
	l.poll = s.after(pollInterval, func() { l.due = true })
	l.renew = s.after(l.renewInterval(), l.renewLeases)
	l.unwatch = e.store.Watch(e.Name, func() {
		if !l.woken.Swap(true) {
			select {
			case s.nudge <- struct{}{}:
			default:
			}
		}
	})
	return l
}

func (l *lane) close() {
	l.unwatch()
	l.poll.Stop()
	l.renew.Stop()
}

func (l *lane) measure(took time.Duration) {
	l.cost = max(1, cmp.Or(l.cost, took)+(took-cmp.Or(l.cost, took))/8)
}

// renewInterval leaves a lease time for a second try, when a renewal fails.
func (l *lane) renewInterval() time.Duration { return max(l.Lease/5, time.Millisecond) }

// renewLeases extends the leases that have been held for a while.
func (l *lane) renewLeases() {
	l.renew.Reset(l.renewInterval())
	now := time.Now()
	aged := func(d *delivery) bool { return now.Sub(d.renewed) >= l.renewInterval() }

	// Handlers have turned slow since these were fetched, and other workers may be free.
	if len(l.ready) > l.limit && aged(l.ready[0]) {
		for _, d := range l.ready[l.limit:] {
			l.worker.giveBack(d)
		}
		l.ready, l.cost = slices.Clip(l.ready[:l.limit]), prefetchTime*time.Duration(l.limit+1)
	}
	if l.renewing {
		return
	}
	var deliveries []*delivery
	var leases []transport.Lease
	for d := range l.held {
		if aged(d) {
			deliveries, leases = append(deliveries, d), append(leases, d.Lease)
		}
	}
	if l.renewing = len(leases) > 0; !l.renewing {
		return
	}
	l.worker.errand(func(ctx context.Context) func() {
		ctx, cancel := context.WithTimeout(ctx, max(l.Lease/2, time.Second))
		defer cancel()
		errs := l.store.Renew(ctx, leases, l.Lease)
		return func() {
			l.renewing = false
			for i, err := range errs {
				if err == nil {
					deliveries[i].renewed = now
				} else if errors.Is(err, transport.ErrLeaseLost) {
					l.lose(deliveries[i])
				}
			}
		}
	})
}

// lose stops work on a message that another worker now has.
func (l *lane) lose(d *delivery) {
	s := l.worker
	if d.cancel != nil {
		d.cancel(transport.ErrLeaseLost)
	} else if i := slices.Index(l.ready, d); i >= 0 {
		l.ready = slices.Delete(l.ready, i, i+1)
		s.taken--
		s.release(d)
	}
}
