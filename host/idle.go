package host

import "context"

// progress notes that a delivery has ended or stepped aside, so that what the lanes
// found before says nothing of what they would find now.
func (s *scheduler) progress() { s.epoch++ }

// watchIdle notices when nothing is due or in flight, and acts on it.
func (s *scheduler) watchIdle() {
	if s.active() > 0 {
		s.idle = false
		return
	}
	empty := true
	for _, l := range s.lanes {
		if l.err != nil || l.throttled {
			empty = false
		} else if l.emptyAt != s.epoch {
			empty = false
			l.due = l.due || !l.claiming
		}
	}
	if !empty || s.claiming() {
		return
	}
	if len(s.batches) > 0 {
		if s.cfg.UntilIdle || s.cfg.Drain {
			s.flushAll()
		}
		return
	}

	if !s.idle {
		s.idle = true
		s.bus.emit(Event{Kind: Idle})
	}
	switch {
	case s.cfg.UntilIdle:
		s.endTaking()
	case s.cfg.Drain && s.recount && !s.counting:
		s.counting, s.recount = true, false
		s.errand(s.count)
	}
}

// count stops the worker if its queues are empty. It looks twice, as another worker
// may move a message from a queue not yet counted to one that has been.
func (s *scheduler) count(ctx context.Context) func() {
	empty := true
	for i := 0; empty && i < 2*len(s.lanes); i++ {
		e := s.lanes[i%len(s.lanes)].endpoint
		counts, err := e.store.Count(ctx, e.Name)
		empty = err == nil && counts.Total() == 0
	}
	return func() {
		if s.counting = false; empty && s.held() == 0 {
			s.endTaking()
		}
	}
}
