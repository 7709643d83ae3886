// Package crew runs functions on goroutines that it keeps. A new goroutine has to grow
// its stack, and under middleware and a Wasm call that costs as much as the call does.
package crew

import "sync/atomic"

// maxIdle bounds what a burst leaves behind.
const maxIdle = 256

// A Crew has as many goroutines as it has had functions running at once, up to
// maxIdle of them idle.
type Crew struct {
	work chan func()
	idle atomic.Int32
}

// New returns a crew with no goroutines yet.
func New() *Crew { return &Crew{work: make(chan func())} }

// Go is a go statement. It never waits.
func (c *Crew) Go(do func()) {
	select {
	case c.work <- do:
	default:
		go c.serve(do)
	}
}

// Close ends each goroutine once it is idle. Go must not be called again.
func (c *Crew) Close() { close(c.work) }

func (c *Crew) serve(do func()) {
	for ; do != nil; do = c.next() {
		do()
	}
}

func (c *Crew) next() func() {
	defer c.idle.Add(-1)
	if c.idle.Add(1) > maxIdle {
		return nil
	}
	return <-c.work
}

// GrowStack gives a new goroutine a stack of 8 KiB. Growing takes time for each frame that is
// on the stack, so it is much cheaper now than from deep inside a decoder.
//
//go:noinline
func GrowStack() {
	if never { // the frame needs only to be large, and not to be cleared
		var room [5 << 10]byte
		keep(room[:])
	}
}

var never bool

//go:noinline
func keep([]byte) {}
