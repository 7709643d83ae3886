package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wasmbus/wasmbus/transport"
)

// What a batch does is tested through the stores, by transporttest. These tests hold
// the shape of the answers, which the stores' statements rely on.

var a, b, c = transport.Key{Scope: "s", Name: "a"}, transport.Key{Scope: "s", Name: "b"}, transport.Key{Scope: "t", Name: "a"}

func TestNeedsAreSortedAndDistinct(t *testing.T) {
	lease := transport.Lease{Key: "1"}
	needs := Scan([]transport.Settle{
		{Lease: &lease, Reads: []transport.Read{{Key: c}, {Key: b}}, Send: []transport.Message{{Queue: "r", Unique: "k"}, {}}},
		{Writes: []transport.Write{{Key: b}, {Key: a}}, Send: []transport.Message{{Queue: "q", Unique: "k"}, {Queue: "r", Unique: "k"}}},
	})
	assert.Equal(t, Needs{
		Leases:  []transport.Lease{lease},
		Keys:    []transport.Key{a, b, c},
		Uniques: []UniqueKey{{"q", "", "k"}, {"r", "", "k"}},
	}, needs)
}

func TestWritesNetToOneChangeForEachKey(t *testing.T) {
	add := func(key transport.Key) transport.Write {
		return transport.Write{Key: key, Op: transport.Add, Int: 1, TTL: time.Hour}
	}
	results, changes := Apply([]transport.Settle{
		{Writes: []transport.Write{add(c), {Key: b, Op: transport.Delete}, add(a)}},
		{Writes: []transport.Write{{Key: c, Op: transport.Delete}, add(b), add(a)}},
	}, Facts{State: map[transport.Key]transport.Entry{a: {Int: 10, Version: 1}, b: {Int: 20, Version: 2}}})

	assert.Equal(t, make([]transport.Result, 2), results)
	assert.Equal(t, Changes{
		Put:    []Put{{Key: a, Int: 12, KeepTTL: true}, {Key: b, Int: 1, TTL: time.Hour}},
		Delete: []transport.Key{c},
	}, changes)
}

func TestAGiveBackCarriesNothing(t *testing.T) {
	lease := transport.Lease{Queue: "back", Key: "1"}
	send := []transport.Message{{Queue: "q"}, {Queue: "q"}}
	results, changes := Apply([]transport.Settle{
		{GiveBack: true}, {Lease: &lease, GiveBack: true, Send: send}, {Lease: &lease, GiveBack: true}, {Send: send},
	}, Facts{Held: map[transport.Lease]bool{lease: true}})

	assert.Equal(t, append(Fail(2, errGiveBack), make([]transport.Result, 2)...), results)
	assert.Equal(t, Changes{GiveBack: []transport.Lease{lease}, Send: send}, changes)
	assert.Equal(t, []string{"q", "back"}, changes.Queues())
}
