package transporttest

import (
	"math"
	"strconv"
	"time"

	"github.com/wasmbus/wasmbus/transport"
)

var limitChecks = []check{
	{"a unique key skips repeats", hasUnique, uniqueSkipsRepeats},
	{"a unique key expires", hasUnique, uniqueExpires},
	{"concurrent sends of one key give one message", hasUnique, concurrentUnique},
	{"unique keys can be set, and listed with the time left", hasUnique, uniqueSetAndListed},
	{"a rate holds across clients", hasRate, rateHoldsAcrossClients},
	{"a rate paces a backlog", hasRate, ratePacesBacklog},
	{"a raised rate does not wait out the old one", hasRate, raisedRate},
	{"an extreme window does not wrap round", hasUnique, extremeWindow},
}

func (e *env) unique(id, key string, window time.Duration) transport.Message {
	m := e.message(id)
	m.Unique, m.UniqueFor = key, window
	return m
}

func uniqueSkipsRepeats(e *env) {
	otherType := e.unique("other type", "k", long)
	otherType.Type = "test.other"
	results := e.commit(
		transport.Settle{Send: []transport.Message{e.message("plain"), e.unique("first", "k", long), e.unique("x", "k", long)}},
		transport.Settle{Send: []transport.Message{e.unique("y", "k", long), e.unique("other key", "K", long), otherType}},
	)
	e.Equal(map[int]string{2: "first"}, results[0].Duplicates)
	e.Equal(map[int]string{0: "first"}, results[1].Duplicates)
	e.Empty(e.put(e.on(freshName()).unique("other queue", "k", long)).Duplicates)

	got := e.receive(4)
	e.Equal([]string{"plain", "first", "other key", "other type"}, bodies(got))
	e.commit(acks(got)...)
	e.Equal(map[int]string{0: "first"}, e.otherClient().put(e.unique("z", "k", long)).Duplicates, "the key outlives its message")
	e.holds(0, 0, 0)
}

func uniqueExpires(e *env) {
	start := e.now()
	e.put(e.unique("first", "k", e.short))
	e.True(e.until(func() bool { return len(e.put(e.unique("second", "k", long)).Duplicates) == 0 }),
		"a repeat must not extend the window")
	e.GreaterOrEqual(e.since(start), e.short-slack)
	e.Equal(map[int]string{0: "second"}, e.put(e.unique("third", "k", long)).Duplicates)
	e.holds(2, 0, 0)
}

func uniqueSetAndListed(e *env) {
	setter, ok := e.store.(transport.UniqueSetter)
	if !ok {
		e.t.Skip("the store cannot set unique keys")
	}
	start := e.now()
	kept, brief := transport.UniqueKey{Type: "test.message", Key: "kept", ID: "a", For: long}, transport.UniqueKey{Type: "test.message", Key: "brief", ID: "b", For: e.short}
	e.NoError(setter.SetUnique(e.t.Context(), e.queue, []transport.UniqueKey{kept, brief}))
	e.NoError(setter.SetUnique(e.t.Context(), e.queue+"x", []transport.UniqueKey{{Type: "test.message", Key: "other", ID: "c", For: long}}))
	e.Equal(map[int]string{0: "a"}, e.put(e.unique("repeat", "kept", long)).Duplicates)
	e.True(e.until(func() bool { return len(e.put(e.unique("late", "brief", time.Microsecond)).Duplicates) == 0 }))
	e.GreaterOrEqual(e.since(start), e.short-slack)
	e.holds(1, 0, 0)

	lister, ok := e.store.(transport.UniqueLister)
	if !ok {
		return
	}
	e.pass(slack)
	var listed []transport.UniqueKey
	e.NoError(lister.ListUnique(e.t.Context(), e.queue, func(keys []transport.UniqueKey) error {
		listed = append(listed, keys...)
		e.Len(listed, 1, "not a key that has expired, nor another queue's, nor one twice")
		clear(keys) // as a visitor may
		return nil
	}))
	e.NotEmpty(listed)
	e.endsAfter(long, start, listed[0].For)
	e.Less(listed[0].For, long)
	kept.For = listed[0].For
	e.Equal(kept, listed[0])
}

func concurrentUnique(e *env) {
	results := make([]transport.Result, 50)
	e.together(len(results), func(i int, store transport.Store) error {
		send := []transport.Message{e.unique(strconv.Itoa(i), "k", long)}
		results[i] = store.Commit(e.t.Context(), []transport.Settle{{Send: send}})[0]
		return results[i].Err
	})
	e.holds(1, 0, 0)
	winner := string(e.receive(1)[0].Data)
	for i, r := range results {
		if strconv.Itoa(i) == winner {
			e.Empty(r.Duplicates)
		} else {
			e.Equal(map[int]string{0: winner}, r.Duplicates)
		}
	}
}

func rateHoldsAcrossClients(e *env) {
	c := transport.Claim{Max: 10, Rate: transport.Rate{Count: 2, Per: long}}
	e.False(e.claim(c).Throttled, "an empty queue is not throttled, and spends nothing")

	start := e.now()
	e.send("a", "b", "c")
	got := e.claim(c)
	e.Equal([]string{"a"}, bodies(got.Deliveries))
	e.True(got.Throttled)

	got = e.otherClient().claim(c)
	e.Empty(got.Deliveries)
	e.True(got.Throttled)
	e.endsAfter(long/2, start, got.Next)
	e.holds(2, 0, 1)

	other := e.on(freshName())
	other.send("d")
	got = other.claim(c)
	e.Len(got.Deliveries, 1, "each queue has its own rate")
	e.False(got.Throttled, "nothing was left")
	e.False(other.claim(c).Throttled, "nothing is due")
}

func ratePacesBacklog(e *env) {
	want, rate := numbered(60), transport.Rate{Count: 200, Per: time.Second}
	clients := []*env{e, e.otherClient(), e.otherClient()}
	e.send(want...)

	var got []string
	start := e.now()
	e.until(func() bool {
		for _, client := range clients {
			batch := client.claim(transport.Claim{Max: 100, Rate: rate}).Deliveries
			e.LessOrEqual(len(batch), rate.Burst())
			got = append(got, bodies(batch)...)
			e.LessOrEqual(len(got), rate.Burst()+int((e.since(start)+slack)/rate.Interval()))
		}
		return len(got) == len(want)
	})
	e.Equal(want, got)
}

func raisedRate(e *env) {
	e.send("a", "b")
	e.Len(e.claim(transport.Claim{Max: 1, Rate: transport.Rate{Count: 1, Per: 24 * time.Hour}}).Deliveries, 1)
	raised := transport.Claim{Max: 1, Rate: transport.Rate{Count: 1, Per: long}}
	e.Equal([]string{"b"}, bodies(e.claim(raised).Deliveries))
	e.send("c")
	e.Empty(e.claim(raised).Deliveries, "the new rate holds from then on")
}

func extremeWindow(e *env) {
	e.put(e.unique("first", "k", math.MaxInt64))
	e.Equal(map[int]string{0: "first"}, e.put(e.unique("second", "k", long)).Duplicates)
}
