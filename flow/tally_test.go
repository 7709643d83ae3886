package flow_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/host"
	. "github.com/wasmbus/wasmbus/internal/testing/rig"
	"github.com/wasmbus/wasmbus/transport"
)

// A heldAcks store commits no ack until released is closed.
type heldAcks struct {
	store
	released chan struct{}
}

func (s *heldAcks) Commit(ctx context.Context, settles []transport.Settle) []transport.Result {
	if settles[0].Lease != nil {
		<-s.released
	}
	return s.store.Commit(ctx, settles)
}

// afterRecord is the flow engine, and calls recorded whenever that has planned a message's end.
type afterRecord struct {
	*flow.Engine
	recorded func()
}

func (e afterRecord) Record(ctx context.Context, t *host.Transition, end *host.Ending) error {
	defer e.recorded()
	return e.Engine.Record(ctx, t, end)
}

func TestBranchesThatEndBeforeAnyHasCommittedAllReachTheJoin(t *testing.T) {
	const width = 8
	released := make(chan struct{})
	var oneAtATime sync.Mutex
	planned := 0
	r := New(t, Flows(flow.Config{}), func(s *Setup) {
		s.Wrap(func(inner transport.Store) transport.Store { return &heldAcks{inner.(store), released} })
		s.Engines[0] = afterRecord{s.Rig.Flows, func() {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			if planned++; planned == width {
				close(released)
			}
		}}
	})
	branches, names := make([]abi.Message, width), make([]string, width)
	for i := range branches {
		names[i] = strconv.Itoa(i)
		branches[i] = Job(names[i])
	}
	r.Send(Group(branches, Named("f"), As("all"), Then(Job("after"))))
	r.Run(host.WorkerConfig{UntilIdle: true, Concurrency: width})
	assert.Equal(t, "["+strings.Join(names, " ")+"]", r.Seen("after").Results["all"])
	assert.Len(t, r.Runs("after"), 1)
}
