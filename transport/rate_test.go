package transport

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestARateSavesUpOnlyABurst(t *testing.T) {
	for rate, want := range map[Rate]int{
		{1, time.Hour}: 1, {10, time.Second}: 1, {100, time.Second}: 6, {10_000, time.Second}: 501,
	} {
		n, from := rate.Allow(time.Time{}, noon)
		assert.Equal(t, want, n)
		assert.Equal(t, want, rate.Burst())

		n, from = rate.Allow(from.Add(time.Duration(n)*rate.Interval()), noon)
		assert.Zero(t, n)
		assert.Equal(t, rate.Interval(), from.Sub(noon))
	}
	assert.Equal(t, time.Nanosecond, Rate{2000, time.Microsecond}.Interval())
}

func TestARateHoldsHoweverItIsPolled(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate := Rate{rapid.IntRange(1, 5000).Draw(t, "count"), time.Second}
		var next time.Time
		now, total := noon, 0
		for _, ms := range rapid.SliceOf(rapid.IntRange(0, 2000)).Draw(t, "waits") {
			now = now.Add(time.Duration(ms) * time.Millisecond)
			n, from := rate.Allow(next, now)
			next, total = from.Add(time.Duration(n)*rate.Interval()), total+n
			require.LessOrEqual(t, n, rate.Burst())
			require.LessOrEqual(t, total, rate.Burst()+int(now.Sub(noon)/rate.Interval()))
			require.True(t, next.After(now), "all that was allowed has been taken")
		}
	})
}
