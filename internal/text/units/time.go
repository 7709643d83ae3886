package units

import (
	"fmt"
	"strings"
	"time"
)

// The forms of a time, with a T between the date and the time of day.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// ParseTime reads RFC 3339, and also a space for its T, and no seconds, no zone or no time of
// day: "2026-03-01 09:00". A time with no zone is in local.
func ParseTime(s string, local *time.Location) (time.Time, error) {
	text := strings.Replace(strings.ToUpper(strings.TrimSpace(s)), " ", "T", 1)
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write it as 2026-03-01T09:00:00Z or 2026-03-01 09:00", s)
}

// DelayUntil returns the delay that ends at a time, or 0 if that has passed. It is rounded up to
// the milliseconds that an envelope keeps, so that it never ends early.
func DelayUntil(at, now time.Time) time.Duration {
	if !at.After(now) {
		return 0
	}
	return at.Add(time.Millisecond).Sub(now).Truncate(time.Millisecond)
}

// ParseSince reads a time as [ParseTime] does, in now's zone, or a duration before now.
func ParseSince(s string, now time.Time) (time.Time, error) {
	if d, err := ParseDuration(s); err == nil {
		return now.Add(-d), nil
	}
	t, err := ParseTime(s, now.Location())
	if err != nil {
		return t, fmt.Errorf("%q is neither a duration, such as 2h, nor a time, such as 2026-03-01T09:00:00Z", s)
	}
	return t, nil
}
