package sqlite

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/transport"
)

func fill(t testing.TB, s *store, queue string, n int, delay time.Duration) {
	m := transport.Message{Queue: queue, ID: "01JB8ZQ4V5X6Y7Z8A9B0C1D2E3", Type: "order.placed", Data: make([]byte, 300), Delay: delay}
	for ; n > 0; n -= 2000 {
		commit(t, s, transport.Settle{Send: slices.Repeat([]transport.Message{m}, min(n, 2000))})
	}
}

// BenchmarkDrain claims and settles b.N messages, ahead of a backlog that stays.
func BenchmarkDrain(b *testing.B) {
	for _, c := range []struct{ batch, backlog, delayed int }{
		{1, 0, 0}, {256, 0, 0}, {512, 0, 0}, {512, 1_000_000, 1_000_000},
	} {
		b.Run(fmt.Sprintf("batch=%d,backlog=%d,delayed=%d", c.batch, c.backlog, c.delayed), func(b *testing.B) {
			s := openAt(b, tempPath(b), nil)
			fill(b, s, "q", c.delayed, time.Hour)
			fill(b, s, "q", b.N+c.backlog, 0)
			b.ResetTimer()
			for left := b.N; left > 0; {
				got := claim(b, s, min(c.batch, left))
				settles := make([]transport.Settle, len(got))
				for i := range got {
					settles[i].Lease = &got[i].Lease
				}
				commit(b, s, settles...)
				left -= len(got)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
		})
	}
}

func BenchmarkSend(b *testing.B) {
	s := openAt(b, tempPath(b), nil)
	b.ResetTimer()
	fill(b, s, "q", b.N, 0)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
}

func BenchmarkLookingAtAFullStore(b *testing.B) {
	s := openAt(b, tempPath(b), nil)
	fill(b, s, "q", 1_000_000, 0)
	fill(b, s, "later", 1_000_000, time.Hour)
	fill(b, s, "failed", 100_000, 0)
	for _, queue := range []string{"q", "later", "failed"} {
		b.Run("count "+queue, func(b *testing.B) {
			for b.Loop() {
				_, err := s.Count(b.Context(), queue)
				require.NoError(b, err)
			}
		})
	}
	for name, q := range map[string]transport.Query{
		"first page": {Queue: "failed", Limit: 50}, "missing id": {Queue: "failed", ID: "none", Limit: 50},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := s.List(b.Context(), q)
				require.NoError(b, err)
			}
		})
	}
	b.Run("empty claim", func(b *testing.B) {
		for b.Loop() {
			_, err := s.Claim(b.Context(), transport.Claim{Queue: "later", Max: 1})
			require.NoError(b, err)
		}
	})
}
