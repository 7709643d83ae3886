package transporttest

import (
	"math"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

var timeChecks = []check{
	{"a long delay blocks no shorter one", always, longDelayBlocksNothing},
	{"waiting messages do not stall fresh ones", always, waitingDoesNotStall},
	{"what is due longest comes first", isAtomic, dueLongestComesFirst},
	{"an extreme delay does not wrap round", isAtomic, extremeDelay},
	{"says when a delay or a lease ends", isAtomic, saysWhenNext},
	{"says how old the first ready message is", isAtomic, saysOldest},
}

func longDelayBlocksNothing(e *env) {
	start := e.now()
	e.put(e.delayed("days", 72*time.Hour), e.delayed("minutes", long), e.delayed("soon", e.short), e.message("now"))
	first := e.receive(1)[0]
	e.Equal("now", string(first.Data))
	e.commit(ack(first))
	d := e.await(1)[0]
	e.Equal("soon", string(d.Data))
	e.GreaterOrEqual(e.since(start), e.short-slack, "the delay ended early")
	e.Zero(d.Expiries)
	e.nothingDue()
	e.holds(0, 2, 1)
}

func waitingDoesNotStall(e *env) {
	var waiting []transport.Message
	for _, body := range numbered(1500) {
		waiting = append(waiting, e.delayed(body, long))
	}
	e.put(waiting...)
	e.nothingDue()
	e.send("fresh")
	e.Equal([]string{"fresh"}, bodies(e.receive(1)))
}

func dueLongestComesFirst(e *env) {
	e.put(e.delayed("third", e.short), e.delayed("fourth", e.short), e.delayed("second", e.short/2), e.message("first"))
	e.pass(e.short + slack)
	e.send("fifth")
	e.holds(5, 0, 0)
	e.Equal([]string{"first", "second", "third", "fourth", "fifth"}, bodies(e.receive(5)))
}

func extremeDelay(e *env) {
	e.put(e.delayed("never", math.MaxInt64))
	e.holds(0, 1, 0)
	got := e.claim(transport.Claim{Max: 1})
	e.Empty(got.Deliveries)
	e.GreaterOrEqual(got.Next, time.Duration(0))
}

func saysWhenNext(e *env) {
	start := e.now()
	e.put(e.delayed("later", 3*long), e.delayed("sooner", 2*long))
	e.endsAfter(2*long, start, e.claim(transport.Claim{Max: 1}).Next)

	e.send("leased")
	e.receive(1)
	e.endsAfter(long, start, e.claim(transport.Claim{Max: 1}).Next)
}

func saysOldest(e *env) {
	e.put(e.delayed("delayed", long))
	start := e.now()
	e.send("old")
	e.pass(e.short)
	e.send("young")
	oldest := e.count().Oldest
	e.GreaterOrEqual(oldest, e.short-slack)
	e.LessOrEqual(oldest, e.since(start)+slack)

	e.receive(2)
	e.Zero(e.count().Oldest)
}
