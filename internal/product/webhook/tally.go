package webhook

import (
	"maps"
	"sync"
	"time"
)

// logEvery bounds the log that a stranger can cause.
const logEvery = 10 * time.Second

// Refusals counts the deliveries that were refused. The zero value works.
type Refusals struct {
	mu     sync.Mutex
	counts map[Refusal]int
	logged map[Refusal]time.Time
}

// A Refusal is a kind of refused delivery.
type Refusal struct {
	// Webhook is empty if the config has none of the name that was asked for.
	Webhook string
	Status  int
}

// Add counts a refusal. It returns how many of that kind there have been, and whether it
// is time to log one again.
func (r *Refusals) Add(kind Refusal, now time.Time) (total int, log bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts, r.logged = map[Refusal]int{}, map[Refusal]time.Time{}
	}
	r.counts[kind]++
	if log = now.Sub(r.logged[kind]) >= logEvery; log {
		r.logged[kind] = now
	}
	return r.counts[kind], log
}

// Counts returns a copy of the counts.
func (r *Refusals) Counts() map[Refusal]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.counts)
}
