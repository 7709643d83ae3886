package host

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host/internal/settle"
	"github.com/wasmbus/wasmbus/host/internal/topology"
	"github.com/wasmbus/wasmbus/host/internal/worker"
	"github.com/wasmbus/wasmbus/transport"
)

// A message with a key gets its place in line when it is sent, which takes a write to state.
// SQL and a caller's transaction cannot make that write. So they put such messages in the
// transport's entrance, a queue from which workers send them on in the order that they came.
//
// No lock keeps that order. A worker lists the entrance, and sends on only the messages at
// its front that it holds itself. While another worker holds an earlier one, it waits.

const (
	entrancePage      = 256
	entrancePageBytes = 8 << 20
	// entrancePause is the wait when another worker is at the front.
	entrancePause = 50 * time.Millisecond
)

// An entranceTask is a worker's task for a message that it claimed from an entrance.
type entranceTask struct {
	bus  *Bus
	held *worker.Delivery
}

// Run implements worker.Task. No handler runs, so all the work is in Finish.
func (*entranceTask) Run() {}

// Finish implements worker.Task.
func (e *entranceTask) Finish() {
	e.held.ReleaseSlot()
	ctx, entrance := e.held.SettleContext(), e.held.Queue()
	front, others, err := e.takeFront(ctx)
	if err == nil {
		var unsent []*transport.Delivery
		unsent, err = e.sendOn(ctx, front)
		others = append(others, unsent...)
	}
	if err != nil {
		e.held.WaitOutOutage(err)
	} else if len(front) == 0 {
		worker.Sleep(ctx, entrancePause)
	}
	giveBacks := make([]*settle.Part, len(others))
	for i, d := range others {
		giveBacks[i] = settle.GiveBack(entrance, &d.Lease)
	}
	settle.CommitParts(giveBacks) // failing that, the leases expire
}

// takeFront leases the messages at the front of the entrance, up to the first that another
// worker holds. It returns those in order, and apart from them any others that it holds.
func (e *entranceTask) takeFront(ctx context.Context) (front, others []*transport.Delivery, err error) {
	entrance, claimed := e.held.Queue(), &e.held.Delivery
	lister := entrance.Store.Store.(transport.Lister)
	others = []*transport.Delivery{claimed}
	page, err := lister.List(ctx, transport.Query{Queue: entrance.Name, Limit: entrancePage, MaxBytes: entrancePageBytes})
	if err != nil {
		return nil, others, &StoreError{"listing " + entrance.Name, err}
	}
	var free []string
	for _, item := range page {
		if item.Key == claimed.Lease.Key {
			continue
		}
		if item.Leased {
			break
		}
		free = append(free, item.Key)
	}
	taken, err := lister.Take(ctx, entrance.Name, free, entrance.Lease)
	if err != nil {
		return nil, others, &StoreError{"taking from " + entrance.Name, err}
	}
	for i := range taken {
		others = append(others, &taken[i])
	}
	for _, item := range page {
		i := slices.IndexFunc(others, func(d *transport.Delivery) bool { return d.Lease.Key == item.Key })
		if i < 0 {
			break
		}
		front = append(front, others[i])
		others = slices.Delete(others, i, i+1)
	}
	return front, others, nil
}

// sendOn sends messages through the engines: those of one key in order, and different keys at
// once, so that they share commits. After a failure it leaves the rest of that key's unsent.
func (e *entranceTask) sendOn(ctx context.Context, front []*transport.Delivery) (unsent []*transport.Delivery, err error) {
	entrance := e.held.Queue()
	byKey := map[string][]*arrival{}
	for _, d := range front {
		a := &arrival{stored: d, to: entrance.EntranceOf, ack: settle.Ack{From: entrance, Lease: &d.Lease}}
		a.env, a.rejection = e.bus.decode(a.to, d.Data, d.Foreign)
		byKey[a.env.Key] = append(byKey[a.env.Key], a)
	}

	var mu sync.Mutex
	var keys sync.WaitGroup
	for _, line := range byKey {
		keys.Go(func() {
			for i, a := range line {
				s := e.bus.newSession(a)
				s.policy, s.drains = e.bus.policies[a.to.Name], entrance.Store
				if _, failure := s.drive(ctx); failure != nil {
					mu.Lock()
					defer mu.Unlock()
					for _, left := range line[i:] {
						unsent = append(unsent, left.stored)
					}
					if !errors.Is(failure, transport.ErrLeaseLost) {
						err = failure
					}
					return
				}
			}
		})
	}
	keys.Wait()
	return unsent, err
}

// An arrival is the source of one message on its way from an entrance to its transport.
type arrival struct {
	caller
	stored *transport.Delivery
	to     *topology.Transport
	ack    settle.Ack

	env *abi.Envelope
	// rejection is set if the bytes did not decode.
	rejection error
}

func (*arrival) attended() bool { return false }

func (a *arrival) start(ctx context.Context, r *run, _ *Failure) error {
	// With state in another store, a crash may have come between the send and the ack.
	a.ack.Envelope, a.ack.Result, a.ack.MustRecord = a.env, settle.Progressed, true
	r.plan.Ack = &a.ack
	if r.conflicts > 0 {
		if sends, found, err := a.ack.Recorded(ctx, r.bus.top); found || err != nil {
			r.plan.Handlers.Sends, a.ack.MustRecord = sends, false
			return publicError(err)
		}
	}
	if a.rejection != nil {
		r.reject(a.env, a.rejection)
	} else {
		r.resend(ctx, a.env, a.to)
	}
	return nil
}

// CountArriving returns how many messages with keys are in a transport's entrance: they were
// sent by SQL or with [Bus.DispatchTx], and no worker has put them in line yet.
//
// For wasmbus's own use; it may change.
func (b *Bus) CountArriving(ctx context.Context, name string) (int, error) {
	queue, err := b.queue(name)
	if err != nil || queue.Entrance == nil {
		return 0, err
	}
	counts, err := queue.Store.Count(ctx, queue.Entrance.Name)
	if err != nil {
		return 0, &StoreError{"counting " + queue.Entrance.Name, err}
	}
	return counts.Total(), nil
}

// ListArriving is [Bus.List] for the messages in a transport's entrance.
//
// For wasmbus's own use; it may change.
func (b *Bus) ListArriving(ctx context.Context, name string, filter Filter) iter.Seq2[Entry, error] {
	queue, err := b.queue(name)
	switch {
	case err != nil:
		return func(yield func(Entry, error) bool) { yield(Entry{}, err) }
	case queue.Entrance == nil:
		return func(func(Entry, error) bool) {}
	}
	return b.list(ctx, queue.Entrance, filter)
}

// SelectArriving is [Bus.Select] for the messages in a transport's entrance that match accepts.
//
// For wasmbus's own use; it may change.
func (b *Bus) SelectArriving(ctx context.Context, name string, match func(Entry) bool) (*Selection, error) {
	queue, err := b.queue(name)
	if err != nil {
		return nil, err
	}
	s := &Selection{bus: b}
	if queue.Entrance != nil {
		if err := s.addFrom(ctx, queue.Entrance, queue.Store.Store.(transport.Lister), Filter{}, match); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// toEntrance redirects the send of a message with a key. Its delay and its unique key are
// applied when a worker sends it on.
func toEntrance(s *settle.Send) error {
	if s.To.Entrance == nil {
		return invalid("key", "transport %q cannot take a message with a key in a transaction", s.To.Name)
	}
	s.Message.Queue, s.Message.Delay, s.Message.Unique = s.To.Entrance.Name, 0, ""
	return nil
}
