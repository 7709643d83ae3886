package transport

import "time"

// A Rate is Count messages in each Per, evenly spaced. The zero Rate is no limit.
type Rate struct {
	Count int
	Per   time.Duration
}

// burstWindow is how much unused time a rate saves up. Without some, a fast rate
// would need a claim for each message.
const burstWindow = 50 * time.Millisecond

// Interval is the time between two messages.
func (r Rate) Interval() time.Duration { return max(r.Per/time.Duration(r.Count), 1) }

// Burst is the most messages that one claim can get.
func (r Rate) Burst() int { return int(burstWindow/r.Interval()) + 1 }

// Allow returns how many messages may be claimed now. All that a store keeps is
// next, the time from which the next message may go, at first zero. After claiming
// n it keeps from plus n intervals. When none may go, from is when one will.
func (r Rate) Allow(next, now time.Time) (n int, from time.Time) {
	if earliest := now.Add(-time.Duration(r.Burst()-1) * r.Interval()); next.Before(earliest) {
		next = earliest
	} else if next.Sub(now)/2 > r.Interval() {
		next = now // a slower rate left it, or the clock was set back
	}
	if next.After(now) {
		return 0, next
	}
	return int(now.Sub(next)/r.Interval()) + 1, next
}
