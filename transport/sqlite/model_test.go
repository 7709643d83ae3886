package sqlite

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/memory"
	"github.com/wasmbus/wasmbus/transport/transporttest"
)

// A player makes moves on one queue, and describes what it sees without keys or tokens.
type player struct {
	store interface {
		transport.Store
		transport.Lister
	}
	queue  string
	sent   int
	leases []transport.Lease
}

func (p *player) play(ctx context.Context, move string, n int, d time.Duration) (seen []any, err error) {
	var got transport.Claimed
	switch move {
	case "send":
		var s transport.Settle
		for range n {
			p.sent++
			s.Send = append(s.Send, transport.Message{Queue: p.queue, Data: []byte(strconv.Itoa(p.sent)), Delay: d})
		}
		err = p.store.Commit(ctx, []transport.Settle{s})[0].Err
	case "claim":
		got, err = p.store.Claim(ctx, transport.Claim{Queue: p.queue, Max: n, MaxBytes: 3, Lease: d + time.Second})
	case "claim at a rate":
		got, err = p.store.Claim(ctx, transport.Claim{Queue: p.queue, Max: n, Lease: time.Second, Rate: transport.Rate{Count: 30, Per: time.Second}})
	case "take":
		var items []transport.Item
		if items, err = p.store.List(ctx, transport.Query{Queue: p.queue, Limit: n}); len(items) > 0 {
			got.Deliveries, err = p.store.Take(ctx, p.queue, []string{items[len(items)-1].Key}, time.Second)
		}
	case "renew":
		err = errors.Join(p.store.Renew(ctx, p.leases, d+time.Second)...)
	default:
		for ; n > 0 && len(p.leases) > 0 && err == nil; n, p.leases = n-1, p.leases[1:] {
			err = p.store.Commit(ctx, []transport.Settle{{Lease: &p.leases[0], GiveBack: move == "give back"}})[0].Err
		}
	}
	seen = append(seen, got.Next, got.Throttled)
	for _, d := range got.Deliveries {
		p.leases = append(p.leases, d.Lease)
		seen = append(seen, string(d.Data), d.Expiries)
	}
	counts, countErr := p.store.Count(ctx, p.queue)
	items, listErr := p.store.List(ctx, transport.Query{Queue: p.queue, Limit: 99})
	for _, item := range items {
		seen = append(seen, fmt.Sprint(string(item.Data), item.DueIn, item.Leased))
	}
	return append(seen, counts), errors.Join(err, countErr, listErr)
}

func TestBehavesLikeTheMemoryStore(t *testing.T) {
	var clock transporttest.Clock
	file := openAt(t, tempPath(t), clock.Now)
	_, err := file.writer.conn.ExecContext(t.Context(), `PRAGMA synchronous = OFF`)
	require.NoError(t, err)

	runs := 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		ours := &player{store: file, queue: strconv.Itoa(runs)}
		model := &player{store: memory.New(transport.Options{Now: clock.Now}), queue: "q"}
		for range 30 {
			move := rapid.SampledFrom([]string{"send", "claim", "wait", "claim at a rate", "take", "renew", "ack", "give back"}).Draw(t, "move")
			n, d := rapid.IntRange(1, 5).Draw(t, "n"), time.Duration(rapid.IntRange(0, 2).Draw(t, "seconds"))*time.Second
			if move == "wait" {
				// Whether an expired lease still works is each store's choice, so none is used again.
				clock.Advance(d)
				ours.leases, model.leases = nil, nil
				continue
			}
			want, err := model.play(t.Context(), move, n, d)
			require.NoError(t, err)
			got, err := ours.play(t.Context(), move, n, d)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}
