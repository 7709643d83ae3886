package flow_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/testing/storetest"
	"github.com/wasmbus/wasmbus/internal/testing/testenv"
)

// This test runs random flows on workers whose stores misbehave, in simulated time, and
// compares each with the model in model_test.go. A seed fixes the flow, what is done to it
// and the sequence of faults, but not how goroutines interleave. To run one seed, or more:
//
//	go test ./flow -run 'Model/several/^17$'
//	WASMBUS_TEST_SEEDS=5000 go test ./flow -run Model
func TestRandomFlowsAgreeWithTheModel(t *testing.T) {
	seeds := uint64(testenv.Size(200, 700))
	if text := os.Getenv("WASMBUS_TEST_SEEDS"); text != "" {
		var err error
		seeds, err = strconv.ParseUint(text, 10, 32)
		require.NoError(t, err)
	}
	layouts := map[string]layout{
		"one":     {a: "db", b: "db", failed: "db"},
		"several": {a: "db", b: "other", failed: "third"},
		"broker":  {a: "broker", b: "broker", failed: "db"},
	}
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			dealt, acted, ran := map[storetest.Fault]int{}, map[string]int{}, 0
			for seed := range seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					ran++
					synctest.Test(t, func(t *testing.T) { newTrial(t, l, seed, dealt, acted).run() })
				})
			}
			t.Log(dealt, acted)
			if ran >= 100 {
				assert.Len(t, dealt, 4, "every kind of fault was dealt")
				assert.GreaterOrEqual(t, len(acted), 7, "every kind of action was taken, but for a purge on the broker")
			}
		})
	}
}

// A trial is one flow, in the world and in the model.
type trial struct {
	*world
	model *model
	// faultsEach is how many faults a round can have. Too few lose a lease for a message to
	// be abandoned.
	faultsEach int
	acted      map[string]int
	// succeeded counts each job's successes so far, by the model.
	succeeded map[string]int
	// log says what was done and what ran, for the report of a failure.
	log []string
}

func newTrial(t *testing.T, l layout, seed uint64, dealt map[storetest.Fault]int, acted map[string]int) *trial {
	p := newPlan(rand.New(rand.NewPCG(seed, uint64(len(l.b)))))
	faultsEach := int(seed%3) * 3
	for _, n := range p.nodes {
		// A fault can add a run of unknown outcome to a step that fails, which is then undone.
		// One that stumbles is undone in any case.
		n.stumbles = n.stumbles || faultsEach > 0 && n.broken && n.undo != nil
	}
	var drawn strings.Builder
	p.root.draw(&drawn, "", "")
	faults := storetest.NewFaults(seed, dealt)
	faults.NoRefusals = true
	tr := &trial{world: newWorld(t, l, p, faults), model: newModel(p.root), faultsEach: faultsEach, acted: acted, succeeded: map[string]int{}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the flow:\n%s%s", &drawn, strings.Join(tr.log, "\n"))
		}
	})
	return tr
}

func (tr *trial) run() {
	first := tr.plan.root.message()
	first.Flow = "f"
	tr.send(first)
	if tr.plan.chance(20) {
		tr.raceACancel()
	} else {
		tr.round()
		for n := 0; n < 8 && tr.act(); n++ {
			tr.round()
		}
		for len(tr.model.where((*strand).live)) > 0 {
			tr.endPauses()
			tr.round()
		}
	}
	tr.checkNothingIsLeft()
}

func (tr *trial) send(m abi.Message) abi.Receipt {
	receipt, err := tr.admin.Dispatch(tr.t.Context(), m)
	require.NoError(tr.t, err)
	return receipt
}

func (tr *trial) show() *flow.Flow {
	f, err := tr.flows.Show(tr.t.Context(), "f")
	require.NoError(tr.t, err)
	return f
}

func (tr *trial) note(action string, names ...string) {
	tr.acted[action]++
	tr.log = append(tr.log, fmt.Sprint(action, names))
}

func namesOf(strands []*strand) []string {
	names := []string{}
	for _, s := range strands {
		names = append(names, s.todo[0].name)
	}
	return distinct(names)
}

func distinct(names []string) []string {
	slices.Sort(names)
	return append([]string{}, slices.Compact(names)...)
}

func isParked(s *strand) bool  { return s.parked }
func isWaiting(s *strand) bool { return s.state == paused && s.todo[0].kind == waitNode }
func isDelayed(s *strand) bool { return s.state == paused && s.todo[0].kind == jobNode }

// act does one random thing to the flow and to the model. It reports false if there is
// nothing left to do.
func (tr *trial) act() bool {
	var actions []func()
	each := func(match func(*strand) bool, weight int, action func(name string)) {
		if names := namesOf(tr.model.where(match)); len(names) > 0 {
			name := names[tr.plan.random.IntN(len(names))]
			actions = append(actions, slices.Repeat([]func(){func() { action(name) }}, weight)...)
		}
	}
	each(isWaiting, 4, tr.signal)
	each(isParked, 8, tr.retry)
	each(isParked, 2, tr.removeParked)
	each(func(s *strand) bool { return s.state == paused }, 2, func(string) { tr.endPauses() })
	if tr.layout.a != "broker" {
		each(isDelayed, 2, tr.purge)
	}
	if len(actions) == 0 {
		return false
	}
	actions = append(actions, tr.cancel)
	actions[tr.plan.random.IntN(len(actions))]()
	return true
}

// at returns the strands that match and whose step has a name. A hook can be parked twice.
func (tr *trial) at(name string, match func(*strand) bool) []*strand {
	return tr.model.where(func(s *strand) bool { return match(s) && s.todo[0].name == name })
}

func (tr *trial) signal(name string) {
	tr.note("signal", name)
	tr.model.signals[name] = true
	assert.Equal(tr.t, abi.SignalDelivered, tr.send(abi.Message{Signal: name, Body: name}).Signal)
}

func (tr *trial) endPauses() {
	tr.note("end the pauses")
	tr.model.endPauses()
	time.Sleep(pause)
}

func (tr *trial) cancel() {
	tr.note("cancel")
	want := abi.CancelEnded
	if tr.model.cancel(tr.plan.root.hook) {
		want = abi.CancelCancelling
	}
	assert.Equal(tr.t, want, tr.send(abi.Message{Cancel: "f"}).Cancel)
}

func (tr *trial) retry(name string) {
	if tr.plan.chance(75) {
		tr.plan.nodes[name].broken = false
	}
	strands, filter := tr.at(name, isParked), host.Filter{Type: "job." + name}
	_, err := tr.admin.Retry(tr.t.Context(), "failed", filter, nil)
	if strands[0].needsForce() {
		tr.note("force", name)
		require.ErrorIs(tr.t, err, flow.ErrUndone)
		tr.model.force(strands[0])
		var selection *host.Selection
		selection, err = tr.admin.Select(tr.t.Context(), host.Selector{Type: filter.Type})
		require.NoError(tr.t, err)
		_, err = selection.ForceRetry(tr.t.Context(), nil)
	} else {
		tr.note("retry", name)
		for _, s := range strands {
			tr.model.retry(s)
		}
	}
	require.NoError(tr.t, err)
}

func (tr *trial) removeParked(name string) {
	tr.note("remove", name)
	tr.remove("failed", name, isParked)
}

func (tr *trial) purge(name string) {
	tr.note("purge", name)
	tr.remove(tr.plan.nodes[name].queue, name, isDelayed)
}

func (tr *trial) remove(queue, name string, match func(*strand) bool) {
	for _, s := range tr.at(name, match) {
		s.remove()
	}
	n, err := tr.admin.Remove(tr.t.Context(), queue, host.Filter{Type: "job." + name}, nil)
	require.NoError(tr.t, err)
	require.Positive(tr.t, n)
}

// round brings the world and the model to rest, and compares them.
func (tr *trial) round() {
	tr.faults.Allow(tr.faultsEach)
	tr.work()
	tr.log = append(tr.log, fmt.Sprint("ran", tr.started))
	tr.model.advance()
	tr.checkRuns(tr.model.round)
	tr.checkRecord()
	if tr.t.Failed() {
		tr.t.FailNow()
	}
	tr.model.newRound()
	tr.started = nil
}

func (tr *trial) checkRuns(want *expected) {
	t := tr.t
	assert.Equal(t, distinct(slices.Collect(maps.Keys(want.ran))), distinct(slices.Clone(tr.started)), "the jobs that ran")
	for _, pair := range want.before {
		if first, second := slices.Index(tr.started, pair[0]), slices.Index(tr.started, pair[1]); second >= 0 {
			assert.Less(t, first, second, "%s starts before %s", pair[0], pair[1])
		}
	}
	for name, results := range want.saw {
		assert.Equal(t, results, tr.saw[name], "the results that %s saw", name)
	}
	for name, n := range want.succeeded {
		tr.succeeded[name] += n
	}
	assert.Equal(t, tr.succeeded, tr.successesInHistory(), "the successes in the history")
	tr.checkWrites(tr.succeeded)
}

func (tr *trial) successesInHistory() map[string]int {
	history, err := tr.flows.History(tr.t.Context(), "f", "", flow.MaxLimit)
	require.NoError(tr.t, err)
	successes := map[string]int{}
	for _, e := range history {
		if e.Outcome == flow.OutcomeDone && e.Attempt > 0 {
			successes[jobName(e.Type)]++
		}
	}
	return successes
}

// checkWrites checks that a job's effects were committed once for each of its successes.
func (tr *trial) checkWrites(successes map[string]int) {
	want := maps.Clone(successes)
	maps.DeleteFunc(want, func(name string, _ int) bool { return !tr.plan.nodes[name].writes })
	assert.Equal(tr.t, want, tr.keys("jobs"), "the writes that were committed")
}

func (tr *trial) checkRecord() {
	t, f := tr.t, tr.show()
	assert.Equal(t, tr.model.status(), f.Status)
	if f.Status == flow.StatusDone {
		assert.Equal(t, tr.model.main.last, plain(t, f.Result), "the result")
	}
	assert.Equal(t, tr.model.main.state == unwinding || tr.model.main.state == failed, f.Error != nil, "it has an error")

	var waiting, shownParked, parked []string
	for _, w := range f.Waiting {
		if w.For != flow.ForBranches {
			waiting = append(waiting, w.Signal+jobName(w.Type))
		}
	}
	assert.Equal(t, namesOf(tr.model.where(func(s *strand) bool { return s.state == paused })), distinct(waiting), "what it waits for")

	for _, p := range f.Parked {
		shownParked = append(shownParked, jobName(p.Type))
	}
	for entry, err := range tr.admin.List(t.Context(), "failed", host.Filter{}) {
		require.NoError(t, err)
		parked = append(parked, jobName(entry.Envelope.Type))
	}
	want := namesOf(tr.model.where(isParked))
	assert.Equal(t, want, distinct(parked), "what is parked")
	assert.Equal(t, want, distinct(shownParked), "what it shows as parked")
}

// raceACancel cancels the flow from inside one of its handlers, with the others in flight.
// How far each branch gets is then up to chance, so it checks only what must always hold.
func (tr *trial) raceACancel() {
	tr.note("race a cancel")
	for name, n := range tr.plan.nodes {
		if n.kind == waitNode {
			tr.send(abi.Message{Signal: name, Body: name})
		}
	}
	var once sync.Once
	var answer abi.CancelStatus
	cancel := func() { once.Do(func() { answer = tr.send(abi.Message{Cancel: "f"}).Cancel }) }
	startsBefore := tr.plan.random.IntN(8)
	tr.onStart = func() {
		tr.mu.Lock()
		now := len(tr.started) > startsBefore
		tr.mu.Unlock()
		if now {
			cancel()
		}
	}
	tr.faults.Allow(tr.faultsEach)
	tr.work()
	cancel()
	tr.work()
	tr.log = append(tr.log, fmt.Sprint("ran", tr.started), string(answer))

	t, f, successes := tr.t, tr.show(), tr.successesInHistory()
	require.True(t, f.Status.Over(), "it is %s", f.Status)
	tr.checkWrites(successes)
	ran := func(n *node) bool { return slices.Contains(tr.started, n.name) }
	for name, n := range tr.plan.nodes {
		assert.LessOrEqual(t, successes[name], 1, "the successes of %s", name)
		switch {
		case n.undo == nil:
		case f.Status != flow.StatusDone && ran(n) && (!n.broken || n.stumbles):
			assert.True(t, ran(n.undo), "%s is undone", name)
		case !ran(n) && tr.faultsEach == 0: // a crash can come between the note of a run and the run
			assert.False(t, ran(n.undo), "%s never ran, and is not undone", name)
		}
		if n.undo != nil && ran(n.undo) && tr.faultsEach == 0 {
			assert.NotContains(t, tr.started[slices.Index(tr.started, n.undo.name):], name, "it ran after its undo")
		}
	}
	if hook := tr.plan.root.hook; hook != nil && f.Status == flow.StatusCancelled {
		assert.True(t, ran(hook), "the first message's hook fires")
	}
}

// checkNothingIsLeft removes what is parked, and waits until the flow is no longer kept.
func (tr *trial) checkNothingIsLeft() {
	t := tr.t
	tr.faults.Allow(tr.faultsEach)
	// A removal can start undos and hooks, which can be parked in turn.
	for tr.count("failed").Total() > 0 {
		_, err := tr.admin.Remove(t.Context(), "failed", host.Filter{}, nil)
		require.NoError(t, err)
		tr.work()
	}
	require.True(t, tr.show().Status.Over())
	time.Sleep(keep + time.Hour)
	tr.work()

	_, err := tr.flows.Show(t.Context(), "f")
	assert.ErrorIs(t, err, flow.ErrNotFound)
	for queue := range tr.queues {
		assert.Zero(t, tr.count(queue).Total(), "the messages left in %s", queue)
	}
	for scope := range tr.scopes {
		if scope != "jobs" {
			assert.Empty(t, tr.keys(scope), "the keys left in %s", scope)
		}
	}
}
