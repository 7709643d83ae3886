package dashboard

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wasmbus/wasmbus/internal/product/app"
)

const countTimeout = 5 * time.Second

// A Queue is what one transport holds.
type Queue struct {
	Transport string `json:"transport"`
	Failure   bool   `json:"failure,omitempty"`
	Ready     int    `json:"ready"`
	Delayed   int    `json:"delayed"`
	Leased    int    `json:"leased"`
	// Waiting counts the messages that wait for their key.
	Waiting  int   `json:"waiting"`
	OldestMS int64 `json:"oldest_ms"`
	Paused   bool  `json:"paused,omitempty"`
	// PausedUntil is set if the transport paused itself.
	PausedUntil time.Time `json:"paused_until,omitzero"`
	// Error is why it could not be counted.
	Error string `json:"error,omitempty"`
}

func uncountedQueues(a *app.App) []Queue {
	queues, failures := []Queue{}, a.Bus.FailureTransports()
	for _, name := range a.Config.Queues() {
		queues = append(queues, Queue{Transport: name, Failure: slices.Contains(failures, name)})
	}
	return queues
}

// CountQueues counts every transport that has a store, in the config's order.
func CountQueues(ctx context.Context, a *app.App) []Queue {
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	names, queues := a.Config.Queues(), uncountedQueues(a)
	var counting sync.WaitGroup
	for i, name := range names {
		counting.Go(func() {
			q := &queues[i]
			n, err := a.Bus.Count(ctx, name)
			if err == nil {
				q.Waiting, err = a.Keys.Count(ctx, name)
			}
			if err != nil {
				q.Error = a.Config.Secrets.Redact(err.Error())
			} else {
				q.Ready, q.Delayed, q.Leased, q.OldestMS = n.Ready, n.Delayed, n.Leased, n.Oldest.Milliseconds()
			}
		})
	}
	pauses, _ := a.Bus.Pauses(ctx) // if that store is down, the counts of keys say so
	counting.Wait()
	for i, name := range names {
		if p, paused := pauses[name]; paused {
			queues[i].Paused, queues[i].PausedUntil = true, p.Until.UTC()
		}
	}
	return queues
}

// UnconfiguredQueues counts the queues that are in a store and not in the config. It leaves out
// a store that is down, which [CountQueues] reports.
func UnconfiguredQueues(ctx context.Context, a *app.App) []Queue {
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	found, _ := a.Bus.UnconfiguredQueues(ctx)
	queues := make([]Queue, len(found))
	for i, q := range found {
		queues[i] = Queue{Transport: q.Name, Ready: q.Ready, Delayed: q.Delayed, Leased: q.Leased, Waiting: q.Waiting, OldestMS: q.Oldest.Milliseconds()}
	}
	return queues
}
