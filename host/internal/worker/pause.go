package worker

import (
	"cmp"
	"context"
	"log/slog"
	"time"
)

const (
	// pauseInterval is how often a worker reads which queues are paused. One read covers
	// them all, and no claim waits for it but the first.
	pauseInterval = time.Second
	// firstPausesWait is how long a silent state store holds up the queues in other stores.
	firstPausesWait = 2 * time.Second
)

// A Pause says whether a queue's messages are left alone.
type Pause int

const (
	// NotPaused is the usual case.
	NotPaused Pause = iota
	// PausedForAWhile ends by itself, so a drain waits for it.
	PausedForAWhile
	// PausedUntilResumed does not.
	PausedUntilResumed
	// pauseUnknown lasts until the first read.
	pauseUnknown
)

// SetPause applies a pause that has just been stored, ahead of the next read.
func (w *Worker) SetPause(queue string, p Pause) {
	s := w.running.Load()
	if s == nil {
		return
	}
	s.post(func() {
		s.pauseChanges++
		for _, l := range s.lanes {
			if l.Name == queue {
				l.setPause(p)
			}
		}
	})
}

// watchPauses holds the lanes back until the pauses have been read, and starts reading them.
func (s *scheduler) watchPauses() (stop func()) {
	for _, l := range s.lanes {
		if !l.Own {
			l.pause = pauseUnknown
		}
	}
	giveUp := s.after(firstPausesWait, func() {
		for _, l := range s.lanes {
			if l.pause == pauseUnknown && l.Store != s.cfg.State {
				l.setPause(NotPaused)
			}
		}
	})
	s.pausePoll = s.after(0, s.readPauses)
	return func() {
		giveUp.Stop()
		s.pausePoll.Stop()
	}
}

// readPauses leaves the lanes as they were if the store is down.
func (s *scheduler) readPauses() {
	if s.stopping {
		return
	}
	changes := s.pauseChanges
	s.callStore(func(context.Context) func() {
		ctx, cancel := withStoreTimeout(s.taking, s.cfg.State)
		defer cancel()
		pauses, err := s.cfg.Pauses(ctx)
		return func() {
			if changes != s.pauseChanges {
				s.readPauses() // the answer may be from before the change
				return
			}
			s.pausePoll.Reset(pauseInterval)
			for _, l := range s.lanes {
				if err == nil || l.pause == pauseUnknown {
					l.setPause(pauses[cmp.Or(l.EntranceOf, l.Transport).Name]) // an entrance pauses with its transport
				}
			}
		}
	})
}

func (l *lane) setPause(p Pause) {
	s, before := l.scheduler, l.pause
	if p == before {
		return
	}
	l.pause, s.recount = p, true
	if p == NotPaused {
		l.due, l.emptyAt = true, 0
		if before != pauseUnknown {
			l.logPause(slog.LevelInfo, "the transport is resumed")
		}
		return
	}
	l.logPause(slog.LevelWarn, "the transport is paused")
	l.err, l.failures = nil, 0 // no claim would clear them
	l.giveBackReady()
}

// logPause says nothing of an entrance, as its transport's line covers it.
func (l *lane) logPause(level slog.Level, message string) {
	if l.EntranceOf == nil {
		l.scheduler.cfg.Log.Log(context.Background(), level, message, "transport", l.Name)
	}
}

func (l *lane) paused() bool { return l.pause == PausedForAWhile || l.pause == PausedUntilResumed }
