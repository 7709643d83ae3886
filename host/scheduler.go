package host

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wasmbus/wasmbus/host/internal/crew"
)

// lastCall is how long cancelled handlers get to return after the grace period.
const lastCall = 3 * time.Second

// A scheduler is one run of a worker. One goroutine owns its fields, and its lanes'.
// That goroutine never blocks on a store or a handler: others do, and post the result.
type scheduler struct {
	bus *Bus
	cfg WorkerConfig

	// The stages of stopping. Each ends after the one before it.
	taking, working, leaving    context.Context
	endTaking, endWork, endWait context.CancelFunc
	stopping                    bool

	posts chan func()
	nudge chan struct{}
	crew  *crew.Crew

	lanes []*lane
	// turn is the lane to serve first.
	turn int
	// free counts the slots that nothing holds.
	free int
	// returning holds the deliveries that lent their slot and want it back.
	returning []*delivery
	batches   []*batch
	// suspect is a delivery that must run alone, and alone says that it has begun to.
	suspect *delivery
	alone   bool

	// taken counts deliveries towards the limit, and those being claimed.
	taken int
	// errands counts the goroutines that talk to a store for the scheduler.
	errands int
	// stalled counts the settles that wait for a store, and stallErr is the last reason.
	stalled  int
	stallErr error

	// epoch changes whenever a delivery may have made more work.
	epoch    uint64
	idle     bool
	counting bool
	// recount says that a lane has been looked at since the last count for Drain.
	recount bool
}

func newScheduler(ctx context.Context, w *Worker) *scheduler {
	s := &scheduler{
		bus: w.bus, cfg: w.cfg, free: w.cfg.Concurrency, epoch: 1, recount: true,
		posts: make(chan func(), 1024), nudge: make(chan struct{}, 1), crew: crew.New(),
	}
	s.leaving, s.endWait = context.WithCancel(context.WithoutCancel(ctx))
	s.working, s.endWork = context.WithCancel(s.leaving)
	if w.cfg.TimeLimit > 0 {
		s.taking, s.endTaking = context.WithTimeout(ctx, w.cfg.TimeLimit)
	} else {
		s.taking, s.endTaking = context.WithCancel(ctx)
	}
	for _, e := range w.endpoints {
		s.lanes = append(s.lanes, newLane(s, e))
	}
	return s
}

func (s *scheduler) close() {
	s.endTaking()
	s.endWait()
	s.crew.Close()
	for _, l := range s.lanes {
		l.close()
	}
	for _, b := range s.batches {
		b.timer.Stop()
	}
}

func (s *scheduler) run() {
	interrupt := s.taking.Done()
	for {
		if !s.stopping && s.taking.Err() != nil {
			interrupt = nil
			defer s.stop()()
		}
		s.step()
		if s.stopping && s.held() == 0 && s.errands == 0 {
			return
		}
		select {
		case post := <-s.posts:
			post()
			for range len(s.posts) {
				(<-s.posts)()
			}
		case <-s.nudge:
		case <-interrupt:
		case <-s.leaving.Done():
			s.bus.log.Warn("the worker stops with messages unsettled; their leases will expire", "messages", s.held())
			return
		}
	}
}

// step does all that can be done without waiting.
func (s *scheduler) step() {
	if s.stopping || s.suspect != nil || s.limitReached() && s.active() == 0 && !s.claiming() {
		s.flushAll() // nothing more will join them
	}
	if !s.stopping {
		s.watchIdle()
	}
	s.fillSlots()
	if s.limitReached() && s.held() == 0 && !s.claiming() {
		s.endTaking()
	}
	if s.taking.Err() == nil && s.stalled == 0 && s.suspect == nil {
		s.claim()
	}
}

// stop begins the grace period, and returns what ends its timers.
func (s *scheduler) stop() (cleanup func()) {
	s.stopping = true
	s.giveBackReady()
	if s.suspect != nil && !s.alone {
		s.giveBack(s.suspect)
	}
	grace, last := time.AfterFunc(s.cfg.Grace, s.endWork), time.AfterFunc(s.cfg.Grace+lastCall, s.endWait)
	return func() { grace.Stop(); last.Stop() }
}

// post has the scheduler's goroutine run do. It must not be called from that goroutine.
func (s *scheduler) post(do func()) {
	select {
	case s.posts <- do:
		return
	default:
	}
	select {
	case s.posts <- do:
	case <-s.leaving.Done():
	}
}

func (s *scheduler) after(d time.Duration, do func()) *time.Timer {
	return time.AfterFunc(d, func() { s.post(do) })
}

// errand runs talk on a goroutine of its own, and then what it returns on the scheduler's.
func (s *scheduler) errand(talk func(context.Context) (then func())) {
	s.errands++
	go func() {
		ctx, cancel := context.WithTimeout(s.working, storeTimeout)
		defer cancel()
		then := talk(ctx)
		s.post(func() { s.errands--; then() })
	}()
}

// inTurn returns the nth lane to serve.
func (s *scheduler) inTurn(n int) *lane { return s.lanes[(s.turn+n)%len(s.lanes)] }

// served moves the turn past l.
func (s *scheduler) served(l *lane) {
	if !s.cfg.StrictOrder {
		s.turn = slices.Index(s.lanes, l) + 1
	}
}

// fillSlots gives out the free slots: first to work that has begun, then to each lane in turn.
func (s *scheduler) fillSlots() {
	for ; s.free > 0 && len(s.returning) > 0; s.free-- {
		pop(&s.returning).granted <- struct{}{}
	}
	if s.suspect != nil && !s.alone && !s.stopping && s.held() == 1 && !s.claiming() {
		s.alone = true
		s.start(s.suspect)
	}
	for s.free > 0 {
		l := s.nextLane()
		if l == nil {
			return
		}
		if len(l.resume) > 0 {
			d := pop(&l.resume)
			s.occupy(d)
			d.granted <- struct{}{}
		} else {
			s.start(pop(&l.ready))
		}
		s.served(l)
	}
}

func (s *scheduler) nextLane() *lane {
	outranked := false
	for n := range s.lanes {
		l := s.inTurn(n)
		if l.running >= l.limit {
			continue
		}
		if len(l.resume) > 0 || len(l.ready) > 0 && !outranked {
			return l
		}
		// A lane that had messages a moment ago keeps its priority while it fetches more.
		outranked = outranked || s.cfg.StrictOrder && l.busy && s.stalled == 0 && (l.claiming || !s.limitReached())
	}
	return nil
}

func (s *scheduler) occupy(d *delivery) {
	s.free--
	d.lane.running++
	d.started = time.Now()
}

func (s *scheduler) vacate(d *delivery) {
	s.free++
	d.lane.running--
	d.lane.measure(time.Since(d.started))
}

func (s *scheduler) start(d *delivery) {
	s.occupy(d)
	d.seated = true
	d.ctx, d.cancel = context.WithCancelCause(s.working)
	s.crew.Go(d.begin)
}

// giveBack returns a delivery that has not started.
func (s *scheduler) giveBack(d *delivery) {
	s.taken--
	go func() {
		d.giveBack()
		s.post(func() { s.release(d); d.lane.due = true })
	}()
}

func (s *scheduler) giveBackReady() {
	for _, l := range s.lanes {
		for len(l.ready) > 0 {
			s.giveBack(pop(&l.ready))
		}
	}
}

// release forgets a delivery that has ended, one way or another.
func (s *scheduler) release(d *delivery) {
	delete(d.lane.held, d)
	d.lane.heldBytes -= len(d.Data)
	if s.suspect == d {
		s.suspect, s.alone = nil, false
	}
	s.progress()
}

func (s *scheduler) stall(err error) {
	if s.stalled++; s.stalled == 1 {
		s.bus.log.Error("the worker cannot settle, and takes nothing until it can", "error", err)
	}
	s.stallErr = err
}

func (s *scheduler) unstall() {
	if s.stalled--; s.stalled == 0 && s.working.Err() == nil {
		s.bus.log.Info("the worker can settle again")
	}
}

func (s *scheduler) health() error {
	if s.stopping {
		return errors.New("the worker is stopping")
	}
	var errs []error
	if s.stalled > 0 {
		errs = append(errs, s.stallErr)
	}
	for _, l := range s.lanes {
		errs = append(errs, l.err)
	}
	return errors.Join(errs...)
}

func (s *scheduler) limitReached() bool { return s.cfg.Limit > 0 && s.taken >= s.cfg.Limit }

func (s *scheduler) claiming() bool {
	return slices.ContainsFunc(s.lanes, func(l *lane) bool { return l.claiming })
}

// held counts the deliveries that it has leases on.
func (s *scheduler) held() (n int) {
	for _, l := range s.lanes {
		n += len(l.held)
	}
	return n
}

// active counts those that are not waiting for a batch to fill.
func (s *scheduler) active() (n int) {
	for _, l := range s.lanes {
		n += len(l.held) - l.batched
	}
	return n
}

func pop(queue *[]*delivery) *delivery {
	first := (*queue)[0]
	(*queue)[0], *queue = nil, (*queue)[1:]
	return first
}
