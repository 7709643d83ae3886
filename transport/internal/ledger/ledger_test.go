package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wasmbus/wasmbus/transport"
)

// What a batch does is tested through the stores, by transporttest. These tests hold
// the shape of the answers, which the stores' statements rely on.

var (
	a, b = transport.Key{Scope: "s", Name: "a"}, transport.Key{Scope: "s", Name: "b"}
	c, d = transport.Key{Scope: "t", Name: "a"}, transport.Key{Scope: "t", Name: "b"}
)

func TestNeedsAreSortedAndDistinct(t *testing.T) {
	lease := transport.Lease{Key: "1"}
	writes := []transport.Write{{Key: b}, {Key: a}, {Key: d, Op: transport.Add}}
	needs := Scan([]transport.Settle{
		{Lease: &lease, Reads: []transport.Read{{Key: c}, {Key: b, Version: 3}}, Send: []transport.Message{{Queue: "r", Unique: "k"}, {}}},
		{Writes: writes, Send: []transport.Message{{Queue: "q", Unique: "k"}, {Queue: "r", Unique: "k"}}},
	})
	assert.Equal(t, Needs{
		Leases: []transport.Lease{lease},
		Keys: []KeyUse{
			{Key: a, LastWrite: &writes[1]},
			{Key: b, MustLoad: true, Found: true, LastWrite: &writes[0]},
			{Key: c, MustLoad: true},
			{Key: d, MustLoad: true, LastWrite: &writes[2]},
		},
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
	}, Facts{State: []Cell{
		CellOf(transport.Entry{Key: a, Int: 10, Version: 1}), CellOf(transport.Entry{Key: b, Int: 20, Version: 2}), {Key: c}, {Key: d},
	}})

	assert.Equal(t, make([]transport.Result, 2), results)
	assert.Equal(t, Changes{State: []Cell{
		{Key: a, Written: true, Exists: true, Int: 12, KeepTTL: true},
		{Key: b, Written: true, Exists: true, Int: 1, TTL: time.Hour},
		{Key: c, Written: true},
		{Key: d},
	}}, changes)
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
