// Package retry gives a failed message further attempts, with exponential backoff.
package retry

import (
	"context"
	"math"
	"time"

	"github.com/wasmbus/wasmbus/host"
)

// Middleware asks for a retry when the failure is not permanent and the policy of
// the message's transport has one left. A wait that the handler names replaces the
// policy's, but never adds a retry.
func Middleware(ctx context.Context, a *host.Attempt, next host.Next) error {
	err := next(ctx, a)
	if err == nil {
		return nil
	}
	failure := host.FailureOf(err)
	wait, ok := a.Backoff()
	if !ok || failure.Permanent() {
		return err
	}
	if failure.RetryAfter > 0 {
		wait = min(failure.RetryAfter, longest)
	}
	a.Retry(wait)
	return err
}

// longest bounds any wait, so that adding it to a time overflows in no store.
const longest = 100 * 365 * 24 * time.Hour

// A Policy waits Delay × Multiplierⁿ before retry n, counted from 0.
type Policy struct {
	MaxRetries int
	Delay      time.Duration
	// Multiplier is taken as 1 when it is less.
	Multiplier float64
	// Jitter moves each wait by up to this fraction of it, either way.
	Jitter float64
	// MaxDelay, if above 0, caps the wait after jitter.
	MaxDelay time.Duration
}

// Default returns the policy of a transport that gives none: three retries, after
// about 1, 2 and 4 seconds.
func Default() Policy {
	return Policy{MaxRetries: 3, Delay: time.Second, Multiplier: 2, Jitter: 0.1}
}

// Wait implements [host.RetryPolicy]. The wait is rounded up to a millisecond.
func (p Policy) Wait(n int, random float64) (time.Duration, bool) {
	if n >= p.MaxRetries {
		return 0, false
	}
	if p.Delay <= 0 {
		return 0, true
	}
	limit := longest
	if p.MaxDelay > 0 {
		limit = min(limit, p.MaxDelay)
	}
	wait := min(float64(p.Delay)*math.Pow(max(p.Multiplier, 1), float64(n)), math.MaxInt64)
	wait *= 1 + p.Jitter*(2*random-1)
	// Going through whole nanoseconds keeps 1 s × 1.1 from rounding up to 1101 ms.
	exact := time.Duration(math.Round(min(max(wait, 0), float64(limit))))
	return (exact + time.Millisecond - 1).Truncate(time.Millisecond), true
}
