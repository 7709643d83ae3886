package host_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	. "github.com/wasmbus/wasmbus/internal/testing/rig"
	"github.com/wasmbus/wasmbus/transport"
)

func ownKey(name string) transport.Key { return transport.Key{Scope: ".test", Name: name} }

func TestRacingTransitionsEachCommitTheirWriteAndTheirSendOnce(t *testing.T) {
	Everywhere(t, func(t *testing.T, r *Rig) {
		var racers sync.WaitGroup
		for range 10 {
			racers.Go(func() {
				assert.NoError(t, r.Transact(r.Ctx, func(tr *host.Transition) error {
					value, err := tr.Get(r.Ctx, ownKey("n"))
					if err != nil {
						return err
					}
					n, _ := value.Int()
					tr.Set(ownKey("n"), abi.IntValue(n+1), 0)
					_, err = tr.Dispatch(r.Ctx, Job(string(rune('0'+n)), Async))
					return err
				}))
			})
		}
		racers.Wait()
		r.Run(host.WorkerConfig{Drain: true})
		var names []string
		for _, run := range r.Runs() {
			names = append(names, run.Name)
		}
		assert.ElementsMatch(t, []string{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"}, names)
	})
}

func TestATransitionSeesItsOwnWritesAndCommitsNoneAfterAnError(t *testing.T) {
	r := New(t)
	listed := func(tr *host.Transition, limit int) (names string) {
		page, err := tr.List(r.Ctx, ".test", "k/", "", limit)
		require.NoError(t, err)
		for _, kv := range page {
			names += kv.Name[2:]
		}
		return names
	}
	require.NoError(t, r.Transact(r.Ctx, func(tr *host.Transition) error {
		for _, name := range []string{"k/a", "k/b", "k/d", "k/e", "other"} {
			tr.Set(ownKey(name), abi.IntValue(1), 0)
		}
		return nil
	}))
	err := r.Transact(r.Ctx, func(tr *host.Transition) error {
		tr.Delete(ownKey("k/a"))
		tr.Delete(ownKey("k/b"))
		tr.Set(ownKey("k/c"), abi.IntValue(1), 0)
		assert.Equal(t, "cd", listed(tr, 2))
		_, err := tr.Dispatch(r.Ctx, Job("inline"))
		return err
	})
	require.ErrorContains(t, err, "can only queue")
	require.NoError(t, r.Transact(r.Ctx, func(tr *host.Transition) error {
		assert.Equal(t, "abde", listed(tr, 9))
		return nil
	}))
}

func TestATimerOutsideAnEngineNamesTheMistake(t *testing.T) {
	r := New(t)
	require.NoError(t, r.Transact(r.Ctx, func(tr *host.Transition) error {
		defer func() { assert.Contains(t, recover(), "SetTimer was called outside an Engine's method") }()
		tr.SetTimer(0, abi.IntValue(1))
		return nil
	}))
}

func TestWhatATransitionSendsToAStoreThatIsDownWaitsInTheOutbox(t *testing.T) {
	tampering(t, func(t *testing.T, r *Rig, s *tampered) {
		commit := s.commit
		s.commit = func(_ context.Context, settles []transport.Settle) []transport.Result {
			return failAll(settles, assert.AnError)
		}
		require.NoError(t, r.Transact(r.Ctx, func(tr *host.Transition) error {
			_, err := tr.Dispatch(r.Ctx, Job("a", Async))
			return err
		}))
		var down *host.StoreError
		require.ErrorAs(t, r.Forward(r.Ctx), &down)
		s.commit = commit
		r.Settle()
		assert.Equal(t, "a", r.Ran())
	}, stateElsewhere)
}
