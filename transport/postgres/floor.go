package postgres

import (
	"sync"
	"time"
)

// floors remembers how far claims have got in each queue.
//
// Until the next vacuum, a settled message leaves a dead entry at the head of the
// index, and a claim from the head steps over them all. So a busy queue's claims
// start where the last one did. A message can still turn up behind that, as after
// a slow commit or an expired lease, so a floor is dropped every floorLife and
// whenever it yields nothing.
type floors struct {
	mu     sync.Mutex
	queues map[string]floor
}

type floor struct {
	claimed int
	due     time.Time
	until   time.Time
}

const (
	floorLife = 250 * time.Millisecond
	// floorAfter is how many messages make a queue busy.
	floorAfter = 20000
)

// get returns the due time to claim from, or zero for the head.
func (fs *floors) get(queue string) time.Time {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.queues[queue]; f.claimed >= floorAfter && time.Now().Before(f.until) {
		return f.due
	}
	return time.Time{}
}

// advance notes a claim that started at from and got n messages, the first due at first.
func (fs *floors) advance(queue string, from, first time.Time, n int) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.queues == nil {
		fs.queues = map[string]floor{}
	}
	f := fs.queues[queue]
	f.claimed, f.due = min(f.claimed+n, floorAfter), first
	if from.IsZero() {
		f.until = time.Now().Add(floorLife)
	}
	fs.queues[queue] = f
}

// drop makes the next claim start at the head.
func (fs *floors) drop(queue string) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f, ok := fs.queues[queue]; ok {
		fs.queues[queue] = floor{claimed: f.claimed}
	}
}
