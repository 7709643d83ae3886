package nats

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/wasmbus/wasmbus/transport"
)

// A lease is a message that this store claimed.
type lease struct {
	msg      *nats.Msg
	delivery transport.Delivery
	stream   time.Time // when its stream was created
	ends     time.Time // no later than the server's deadline; guarded by leases.mu
}

// leases knows which leases still hold. The server takes an ack from anyone, even
// after it has given the message to another.
type leases struct {
	mu      sync.Mutex
	byToken map[uint64]*lease
	swept   time.Time
}

func (ls *leases) add(l *lease) (token uint64) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byToken == nil {
		ls.byToken = map[uint64]*lease{}
	}
	if now := time.Now(); now.Sub(ls.swept) > time.Second {
		maps.DeleteFunc(ls.byToken, func(_ uint64, l *lease) bool { return now.After(l.ends) })
		ls.swept = now
	}
	token = rand.Uint64()
	ls.byToken[token] = l
	return token
}

// find returns nil for a lease that has ended.
func (ls *leases) find(held transport.Lease) *lease {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byToken[held.Token]
	if l == nil || l.delivery.Lease.Key != held.Key || l.delivery.Lease.Queue != held.Queue || time.Now().After(l.ends) {
		return nil
	}
	return l
}

func (ls *leases) extend(l *lease, ends time.Time) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.ends = ends
}

func (ls *leases) remove(held transport.Lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.byToken, held.Token)
}

// extension makes a lease last d from now. Unlike a progress ack, a delayed nak
// takes any length, and it counts no delivery until it runs out.
func extension(msg *nats.Msg, d time.Duration) *nats.Msg {
	return &nats.Msg{Subject: msg.Reply, Data: fmt.Appendf(nil, `-NAK {"delay":%d}`, d)}
}

func (s *store) Renew(ctx context.Context, held []transport.Lease, d time.Duration) []error {
	b := s.newBatch(ctx, len(held))
	live := make([]*lease, len(held))
	for i := range held {
		if live[i], _ = b.lease(i, held[i]); live[i] != nil {
			b.add(i, extension(live[i].msg, d))
		}
	}
	ends := time.Now().Add(d)
	b.flush()
	for i, err := range b.errs {
		if err == nil {
			s.leases.extend(live[i], ends)
		}
		b.errs[i] = s.wrap(err)
	}
	return b.errs
}
