package plugin

import (
	"context"
	"slices"
	"sync"
	"time"
)

// maxIdle is how long an unused instance is kept.
const maxIdle = time.Minute

// A pool bounds and reuses the instances of one module. A call first takes a permit,
// and then an idle instance or a new one.
type pool struct {
	permits chan struct{}
	maxIdle time.Duration

	mu sync.Mutex
	// reserves has one more permit for each depth of nested dispatch. Whoever holds it
	// can wait only for a deeper one, so calls that nest never deadlock.
	reserves map[int]chan struct{}
	idle     []*instance // the longest unused first
	busy     map[*instance]struct{}
	sweeper  *time.Timer
	waiting  int
	// retired is set once the module is replaced or closed. The pool still serves, but
	// keeps an instance only for a call that is waiting.
	retired bool
}

func newPool(size int) *pool {
	return &pool{
		permits: make(chan struct{}, size), maxIdle: maxIdle,
		reserves: map[int]chan struct{}{}, busy: map[*instance]struct{}{},
	}
}

// tryPermit returns a permit, or nil if none is free. Receiving from it gives it back.
func (p *pool) tryPermit(depth int) chan struct{} {
	select {
	case p.permits <- struct{}{}:
		return p.permits
	default:
	}
	reserve := p.reserve(depth)
	select {
	case reserve <- struct{}{}:
		return reserve
	default:
		return nil
	}
}

// awaitPermit is tryPermit that gives up only when ctx ends.
func (p *pool) awaitPermit(ctx context.Context, depth int) chan struct{} {
	p.addWaiting(1)
	reserve := p.reserve(depth)
	defer p.addWaiting(-1)
	select {
	case p.permits <- struct{}{}:
		return p.permits
	case reserve <- struct{}{}:
		return reserve
	case <-ctx.Done():
		return nil
	}
}

func (p *pool) addWaiting(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting += n
}

func (p *pool) reserve(depth int) chan struct{} {
	if depth == 0 {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reserves[depth] == nil {
		p.reserves[depth] = make(chan struct{}, 1)
	}
	return p.reserves[depth]
}

// take returns the instance that was used last, which lets the surplus go idle, or nil.
func (p *pool) take() *instance {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := len(p.idle)
	if n == 0 {
		return nil
	}
	in := p.idle[n-1]
	p.idle = slices.Delete(p.idle, n-1, n)
	p.busy[in] = struct{}{}
	return in
}

// adopt counts a new instance as busy.
func (p *pool) adopt(in *instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy[in] = struct{}{}
}

// put takes an instance back, and closes it unless it is fit for another call.
func (p *pool) put(in *instance) {
	keep := in.fit()
	p.mu.Lock()
	delete(p.busy, in)
	if keep = keep && (!p.retired || p.waiting > len(p.idle)); keep {
		p.idle = append(p.idle, in)
		if p.sweeper == nil {
			p.sweeper = time.AfterFunc(p.maxIdle, p.sweep)
		}
	}
	p.mu.Unlock()
	if !keep {
		in.close()
	}
}

// sweep closes the instances that have been idle too long, or all in a retired pool.
func (p *pool) sweep() {
	p.mu.Lock()
	n := 0
	for n < len(p.idle) && (p.retired || time.Since(p.idle[n].started) >= p.maxIdle) {
		n++
	}
	stale := slices.Clone(p.idle[:n])
	p.idle = slices.Delete(p.idle, 0, n)
	if p.sweeper != nil {
		p.sweeper.Stop()
		p.sweeper = nil
	}
	if len(p.idle) > 0 {
		p.sweeper = time.AfterFunc(p.maxIdle-time.Since(p.idle[0].started), p.sweep)
	}
	p.mu.Unlock()
	for _, in := range stale {
		in.close()
	}
}

func (p *pool) retire() {
	p.mu.Lock()
	p.retired = true
	p.mu.Unlock()
	p.sweep()
}

func (p *pool) stats(s *Stats) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.Instances, s.Busy = len(p.idle)+len(p.busy), len(p.busy)
	for _, in := range p.idle {
		s.Memory += in.memory.Size()
	}
	for in := range p.busy {
		s.Memory += in.memory.Size()
	}
}
