package sqlite

import (
	"context"
	"sync"
	"time"
)

// pollEvery is how often to look for other processes' messages, as nothing announces them.
const pollEvery = 50 * time.Millisecond

func (s *store) Watch(queue string, wake func()) (stop func()) {
	s.poller()
	return s.watchers.Add(queue, wake)
}

func (s *store) startPolling() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(pollEvery)
		defer ticker.Stop()
		for arrivals := map[string]int64{}; ; {
			select {
			case <-ticker.C:
				s.poll(arrivals)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// poll wakes the watchers of each queue whose count of arrivals has moved.
func (s *store) poll(arrivals map[string]int64) {
	for _, name := range s.watchers.Queues() {
		// The next claim reports an error, and the next poll catches up.
		if q, err := s.read(context.Background()).queue(name); err == nil && arrivals[name] != q.sent+q.givenBack {
			arrivals[name] = q.sent + q.givenBack
			s.watchers.Wake(name)
		}
	}
}
