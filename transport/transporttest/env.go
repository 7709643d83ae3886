package transporttest

import (
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/transport"
)

const (
	// long is a time that no test sees the end of.
	long = 10 * time.Minute
	// patience bounds every wait. It is generous, as the machine may be overloaded.
	patience = 30 * time.Second
	// slack allows for a store that rounds its times.
	slack = 20 * time.Millisecond
)

// An env is one test's view of the store, through one client and on one queue.
type env struct {
	*require.Assertions
	t        *testing.T
	backend  Backend
	store    transport.Store
	close    func() error
	features transport.Features
	queue    string
	// lease is that of every claim. A broker may have only one for a whole queue.
	lease time.Duration
	// short is a time that a test can afford to wait out.
	short time.Duration
	// clock follows the store's, when the backend has one.
	clock *Clock
}

func newEnv(t *testing.T, backend Backend) *env {
	e := (&env{
		Assertions: require.New(t), t: t, backend: backend,
		queue: freshName(), lease: long, short: time.Second, clock: &Clock{},
	}).otherClient()
	if e.features = e.store.Features(); e.features.Atomic {
		e.short = 250 * time.Millisecond
	}
	return e
}

func freshName() string { return "t" + strings.ToLower(rand.Text()[:12]) }

func (e env) otherClient() *env {
	e.store = e.backend.Open(e.t)
	e.close = sync.OnceValue(e.store.Close)
	e.t.Cleanup(func() { e.NoError(e.close()) })
	return &e
}

func (e env) on(queue string) *env {
	e.queue = queue
	return &e
}

func (e *env) now() time.Time {
	if e.backend.Advance != nil {
		return e.clock.Now()
	}
	return time.Now()
}

func (e *env) since(start time.Time) time.Duration { return e.now().Sub(start) }

// pass lets d go by on the store's clock.
func (e *env) pass(d time.Duration) {
	if e.backend.Advance == nil {
		time.Sleep(d)
		return
	}
	e.backend.Advance(d)
	e.clock.Advance(d)
}

// until lets time pass until done, and reports whether that came.
func (e *env) until(done func() bool) bool {
	for start := e.now(); !done(); e.pass(10 * time.Millisecond) {
		if e.since(start) > patience {
			return false
		}
	}
	return true
}

// settled is until for what an atomic store must show at once.
func (e *env) settled(done func() bool) bool {
	if e.features.Atomic {
		return done()
	}
	return e.until(done)
}

func (e *env) message(body string) transport.Message {
	return transport.Message{Queue: e.queue, Data: []byte(body), ID: body, Type: "test.message"}
}

func (e *env) messages(bodies ...string) []transport.Message {
	messages := make([]transport.Message, len(bodies))
	for i, body := range bodies {
		messages[i] = e.message(body)
	}
	return messages
}

func (e *env) delayed(body string, delay time.Duration) transport.Message {
	m := e.message(body)
	m.Delay = delay
	return m
}

// try commits the settles and returns their results, refusals included.
func (e *env) try(settles ...transport.Settle) []transport.Result {
	e.t.Helper()
	results := e.store.Commit(e.t.Context(), settles)
	e.Len(results, len(settles))
	return results
}

func (e *env) commit(settles ...transport.Settle) []transport.Result {
	e.t.Helper()
	results := e.try(settles...)
	for i, r := range results {
		e.NoError(r.Err, "settle %d", i)
	}
	return results
}

func (e *env) put(messages ...transport.Message) transport.Result {
	e.t.Helper()
	return e.commit(transport.Settle{Send: messages})[0]
}

func (e *env) send(bodies ...string) {
	e.t.Helper()
	e.Empty(e.put(e.messages(bodies...)...).Duplicates)
}

func ack(d transport.Delivery) transport.Settle { return transport.Settle{Lease: &d.Lease} }

func giveBack(d transport.Delivery) transport.Settle {
	return transport.Settle{Lease: &d.Lease, GiveBack: true}
}

func acks(deliveries []transport.Delivery) []transport.Settle {
	settles := make([]transport.Settle, len(deliveries))
	for i, d := range deliveries {
		settles[i] = ack(d)
	}
	return settles
}

// claim makes one claim, on the env's queue and with its lease.
func (e *env) claim(c transport.Claim) transport.Claimed {
	e.t.Helper()
	c.Queue, c.Lease = e.queue, e.lease
	got, err := e.store.Claim(e.t.Context(), c)
	e.NoError(err)
	e.LessOrEqual(len(got.Deliveries), c.Max)
	return got
}

// receive claims n messages that are due already.
func (e *env) receive(n int) []transport.Delivery {
	e.t.Helper()
	return e.gather(n, e.settled)
}

// await claims n messages as they become due.
func (e *env) await(n int) []transport.Delivery {
	e.t.Helper()
	return e.gather(n, e.until)
}

func (e *env) gather(n int, wait func(func() bool) bool) []transport.Delivery {
	e.t.Helper()
	var got []transport.Delivery
	wait(func() bool {
		got = append(got, e.claim(transport.Claim{Max: n - len(got)}).Deliveries...)
		return len(got) == n
	})
	e.Equal(n, len(got), "deliveries from %s", e.queue)
	return got
}

func (e *env) nothingDue() {
	e.t.Helper()
	e.Empty(bodies(e.claim(transport.Claim{Max: 10}).Deliveries))
}

func (e *env) count() transport.Counts {
	e.t.Helper()
	counts, err := e.store.Count(e.t.Context(), e.queue)
	e.NoError(err)
	return counts
}

func (e *env) holds(ready, delayed, leased int) {
	e.t.Helper()
	want := transport.Counts{Ready: ready, Delayed: delayed, Leased: leased}
	var got transport.Counts
	e.settled(func() bool {
		got = e.count()
		got.Oldest = 0
		return got == want
	})
	e.Equal(want, got)
}

// endsAfter checks what is left of a span that began after start.
func (e *env) endsAfter(span time.Duration, start time.Time, left time.Duration) {
	e.t.Helper()
	e.LessOrEqual(left, span+slack)
	e.GreaterOrEqual(left, span-e.since(start)-slack)
}

func bodies(deliveries []transport.Delivery) []string {
	var out []string
	for _, d := range deliveries {
		out = append(out, string(d.Data))
	}
	return out
}

func numbered(n int) []string {
	out := make([]string, n)
	for i := range out {
		out[i] = strconv.Itoa(i)
	}
	return out
}

// together runs work on n goroutines, spread over two clients. work must not use the
// env's assertions, which may only stop the test's own goroutine.
func (e *env) together(n int, work func(i int, store transport.Store) error) {
	e.t.Helper()
	clients := []transport.Store{e.store, e.otherClient().store}
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = work(i, clients[i%2]) })
	}
	wg.Wait()
	for _, err := range errs {
		e.NoError(err)
	}
}
