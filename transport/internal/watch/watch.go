// Package watch keeps a store's Watch callbacks.
package watch

import (
	"maps"
	"slices"
	"sync"
)

// A Set holds callbacks by queue. The zero Set is empty, and safe for concurrent use.
//
// Callbacks run under its lock, so none runs once its stop has returned.
type Set struct {
	mu     sync.Mutex
	queues map[string]map[*func()]struct{}
}

// Add has wake called for queue until stop is. stop may be called more than once.
func (s *Set) Add(queue string, wake func()) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queues == nil {
		s.queues = map[string]map[*func()]struct{}{}
	}
	if s.queues[queue] == nil {
		s.queues[queue] = map[*func()]struct{}{}
	}
	s.queues[queue][&wake] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.queues[queue], &wake)
		if len(s.queues[queue]) == 0 {
			delete(s.queues, queue)
		}
	}
}

// Wake calls the callbacks of one queue.
func (s *Set) Wake(queue string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for wake := range s.queues[queue] {
		(*wake)()
	}
}

// WakeAll calls every callback.
func (s *Set) WakeAll() {
	for _, queue := range s.Queues() {
		s.Wake(queue)
	}
}

// Queues returns the queues that have a callback, sorted.
func (s *Set) Queues() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.queues))
}
