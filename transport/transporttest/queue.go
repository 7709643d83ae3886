package transporttest

import (
	"bytes"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

var queueChecks = []check{
	{"declares what it implements", always, declaresWhatItImplements},
	{"an unused queue is empty", always, unusedQueueIsEmpty},
	{"delivers in the order sent", always, deliversInOrder},
	{"an id does not deduplicate", always, idDoesNotDeduplicate},
	{"keeps any bytes", always, keepsAnyBytes},
	{"keeps a large message", always, keepsLargeMessage},
	{"a claim ends at MaxBytes", always, claimEndsAtMaxBytes},
	{"keeps similar queue names apart", always, keepsQueuesApart},
	{"takes or refuses odd queue names", always, takesOrRefusesOddNames},
	{"a settle acks and sends", always, settleAcksAndSends},
	{"counts each kind", always, countsEachKind},
	{"competing consumers get each message once", always, competingConsumers},
	{"a send wakes another client", always, sendWakes},
	{"a give-back wakes another client", isAtomic, giveBackWakes},
}

func declaresWhatItImplements(e *env) {
	e.NoError(e.store.Ping(e.t.Context()))
	if e.features.List {
		e.Implements((*transport.Lister)(nil), e.store)
	}
	if e.features.State {
		e.Implements((*transport.StateStore)(nil), e.store)
	}
}

func unusedQueueIsEmpty(e *env) {
	e.Zero(e.count())
	got := e.claim(transport.Claim{Max: 1})
	e.Empty(got.Deliveries)
	e.False(got.Throttled)
	e.Zero(got.Next)
	e.commit()
	e.commit(transport.Settle{})
	e.Empty(e.store.Renew(e.t.Context(), nil, long))
}

func deliversInOrder(e *env) {
	want := numbered(700)
	e.send(want[0])
	e.send(want[1:600]...)
	e.commit(transport.Settle{Send: e.messages(want[600:650]...)}, transport.Settle{Send: e.messages(want[650:]...)})

	got := append(e.receive(3), e.receive(len(want)-3)...)
	e.Equal(want, bodies(got))
	for _, d := range got {
		e.Equal(e.queue, d.Lease.Queue)
		e.Zero(d.Expiries)
		e.Nil(d.Foreign)
	}
	e.nothingDue()
	e.commit(acks(got)...)
	e.holds(0, 0, 0)
}

func idDoesNotDeduplicate(e *env) {
	keys := map[string]bool{}
	for range 3 {
		e.send("same", "same")
		got := e.receive(2)
		e.commit(acks(got)...)
		keys[got[0].Lease.Key], keys[got[1].Lease.Key] = true, true
	}
	e.Len(keys, 6, "a key is never used again, even in a queue that was emptied")
}

func keepsAnyBytes(e *env) {
	want := []string{"\x00\xff\xfe\r\n\x00", `{"type":"json"}`, "007", ""}
	for _, body := range want {
		data := []byte(body)
		e.put(transport.Message{Queue: e.queue, Data: data})
		clear(data) // the sender's buffer is its own again
	}
	got := e.receive(len(want))
	e.Equal(want, bodies(got))
	e.Nil(got[1].Foreign)
}

func keepsLargeMessage(e *env) {
	size := 8 << 20
	if e.features.MaxSize > 0 {
		size = min(size, e.features.MaxSize)
	}
	m := e.message("large")
	m.Data = make([]byte, size)
	_, _ = rand.Read(m.Data)
	e.put(m)
	e.True(bytes.Equal(m.Data, e.receive(1)[0].Data), "the data changed")
}

func claimEndsAtMaxBytes(e *env) {
	var want []string
	for _, c := range "abcdefg" {
		want = append(want, strings.Repeat(string(c), 1000))
	}
	e.send(want...)

	var got []transport.Delivery
	for _, step := range []struct{ maxBytes, n int }{{1, 1}, {2500, 3}} {
		var batch []transport.Delivery
		e.True(e.settled(func() bool {
			batch = e.claim(transport.Claim{Max: 10, MaxBytes: step.maxBytes}).Deliveries
			return len(batch) > 0
		}))
		e.LessOrEqual(len(batch), step.n)
		if e.features.Atomic {
			e.Len(batch, step.n)
		}
		got = append(got, batch...)
	}
	got = append(got, e.receive(len(want)-len(got))...)
	e.ElementsMatch(want, bodies(got))
	for _, d := range got {
		e.Zero(d.Expiries)
	}
}

func keepsQueuesApart(e *env) {
	suffixes := []string{"", ".a", "-a", "_a", "_A", ".a.b"}
	for _, s := range suffixes {
		e.on(e.queue + s).send("to" + s)
	}
	for _, s := range suffixes {
		q := e.on(e.queue + s)
		e.Equal([]string{"to" + s}, bodies(q.receive(1)))
		q.nothingDue()
	}
}

func takesOrRefusesOddNames(e *env) {
	for _, s := range []string{"-é世", " a", ".*", ".>", ":{a}", `'"\;%`, "/a"} {
		q := e.on(e.queue + s)
		if err := e.try(transport.Settle{Send: q.messages("to" + s)})[0].Err; err != nil {
			e.ErrorContains(err, e.queue, "a refusal names the queue")
			continue
		}
		e.Equal([]string{"to" + s}, bodies(q.receive(1)))
	}
	e.nothingDue()
}

func settleAcksAndSends(e *env) {
	next := e.on(freshName())
	e.send("first")
	s := ack(e.receive(1)[0])
	s.Send = []transport.Message{next.message("step"), e.delayed("retry", long), next.message("receipt")}
	e.commit(s)
	e.holds(0, 1, 0)
	e.Equal([]string{"step", "receipt"}, bodies(next.otherClient().receive(2)))
}

func countsEachKind(e *env) {
	e.send("a", "b", "c", "d")
	e.put(e.delayed("e", long), e.delayed("f", 48*time.Hour))
	e.holds(4, 2, 0)
	d := e.receive(1)[0]
	e.holds(3, 2, 1)
	e.commit(ack(d))
	e.holds(3, 2, 0)
	e.otherClient().holds(3, 2, 0)
}

func competingConsumers(e *env) {
	want := numbered(400)
	e.send(want...)

	var mu sync.Mutex
	var got []string
	more := func(add []string) bool {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, add...)
		return len(got) < len(want)
	}
	deadline := time.Now().Add(2 * patience)
	e.together(6, func(_ int, store transport.Store) error {
		for more(nil) && time.Now().Before(deadline) {
			claimed, err := store.Claim(e.t.Context(), transport.Claim{Queue: e.queue, Max: 7, Lease: long})
			if err != nil {
				return err
			}
			if len(claimed.Deliveries) == 0 {
				time.Sleep(5 * time.Millisecond)
			}
			for _, r := range store.Commit(e.t.Context(), acks(claimed.Deliveries)) {
				if r.Err != nil {
					return r.Err
				}
			}
			more(bodies(claimed.Deliveries))
		}
		return nil
	})
	e.ElementsMatch(want, got)
	e.holds(0, 0, 0)
}

func sendWakes(e *env) {
	e.wakesAnotherClient(func() { e.send("m") })
}

func giveBackWakes(e *env) {
	e.send("m")
	e.wakesAnotherClient(func() { e.commit(giveBack(e.receive(1)[0])) })
}

// wakesAnotherClient repeats act, as a watch may take a moment to start, and asks for
// several wakes, as one may be spurious.
func (e *env) wakesAnotherClient(act func()) {
	woken := make(chan struct{}, 1)
	watcher := e.otherClient().store
	watcher.Watch(e.queue, func() {})() // stopping one watch leaves the others
	defer watcher.Watch(e.queue, func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	})()
	watcher.Watch(e.queue, func() {})()

	deadline := time.Now().Add(patience)
	for wakes := 0; wakes < 3; {
		e.True(time.Now().Before(deadline), "woken %d times", wakes)
		act()
		select {
		case <-woken:
			wakes++
		case <-time.After(250 * time.Millisecond):
		}
	}
}
