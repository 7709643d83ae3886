package webhook

import (
	"maps"
	"sync"
	"time"
)

// logEvery bounds the log that a stranger can cause.
const logEvery = 10 * time.Second

// A Tally counts the deliveries of each kind that are worth a warning. The zero value works.
type Tally[Kind comparable] struct {
	mu     sync.Mutex
	counts map[Kind]int
	logged map[Kind]time.Time
}

// A Refusal is a kind of refused delivery.
type Refusal struct {
	// Webhook is empty if the config has none of the name that was asked for.
	Webhook string
	Status  int
}

// Add counts a delivery. It returns how many of that kind there have been, and whether it
// is time to log one again.
func (t *Tally[Kind]) Add(kind Kind, now time.Time) (total int, log bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts, t.logged = map[Kind]int{}, map[Kind]time.Time{}
	}
	t.counts[kind]++
	if log = now.Sub(t.logged[kind]) >= logEvery; log {
		t.logged[kind] = now
	}
	return t.counts[kind], log
}

// Counts returns a copy of the counts.
func (t *Tally[Kind]) Counts() map[Kind]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts)
}
