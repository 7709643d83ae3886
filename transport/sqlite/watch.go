package sqlite

import (
	"context"
	"encoding/json"
	"sync"
	"time"
)

// Nothing announces another process's messages, so a store looks for them: soon after it
// last found some, then less and less often, as even waking up costs an idle worker.
const (
	pollSoonest = 10 * time.Millisecond
	pollLatest  = 200 * time.Millisecond
)

func (s *store) Watch(queue string, wake func()) (stop func()) {
	s.poller()
	return s.watchers.Add(queue, wake)
}

func (s *store) startPolling() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		arrivals := map[string]int64{}
		for wait := pollSoonest; ; {
			select {
			case <-time.After(wait):
				if wait = min(wait*5/4, pollLatest); s.poll(arrivals) {
					wait = pollSoonest
				}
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
func (s *store) poll(arrivals map[string]int64) (moved bool) {
	queues := s.watchers.Queues()
	if len(queues) == 0 {
		return false
	}
	names, _ := json.Marshal(queues)
	var name string
	var n int64
	// The next claim reports an error, and the next poll catches up.
	_ = s.read(context.Background()).each(
		`SELECT q.name, q.sent + q.given_back FROM json_each(?) j CROSS JOIN wasmbus_queues q ON q.name = j.value`,
		args{string(names)}, args{&name, &n}, func() bool {
			if arrivals[name] != n {
				arrivals[name], moved = n, true
				s.watchers.Wake(name)
			}
			return true
		})
	return moved
}
