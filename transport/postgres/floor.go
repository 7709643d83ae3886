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
	at      place
	until   time.Time
}

// A place is where a message stands in its queue. The zero place is the head.
type place struct {
	due time.Time
	seq int64
}

func (p place) isHead() bool { return p.seq == 0 }

const (
	floorLife = 250 * time.Millisecond
	// floorAfter is how many messages make a queue busy.
	floorAfter = 20000
)

// get returns where to claim from.
func (fs *floors) get(queue string) place {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f := fs.queues[queue]; f.claimed >= floorAfter && time.Now().Before(f.until) {
		return f.at
	}
	return place{}
}

// advance notes a claim that started at from and got n messages, starting with first.
func (fs *floors) advance(queue string, from, first place, n int) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.queues == nil {
		fs.queues = map[string]floor{}
	}
	f := fs.queues[queue]
	f.claimed, f.at = min(f.claimed+n, floorAfter), first
	if from.isHead() {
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
