package scenario

import (
	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/testharness"
)

// readSignal reads a map, or the signal's name alone.
func readSignal(n node) step {
	var name string
	var body abi.Value
	if n.IsMap() {
		n.Fields(fields{
			"name": func(n node) { name = nonEmpty(n) },
			"body": func(n node) { body = n.Value() },
		}, "name")
	} else {
		name = nonEmpty(n)
	}
	return action(func(h *testharness.Harness) { h.Signal(name, body) })
}

func readCancel(n node) step {
	name := nonEmpty(n)
	return action(func(h *testharness.Harness) { h.Cancel(name) })
}

func readFlow(n node) step {
	if !n.IsMap() {
		n.Failf("expected a map such as {name: order/7, status: done}")
	}
	var m testharness.FlowMatch
	keys := fields{
		"name":    func(n node) { m.Name = nonEmpty(n) },
		"type":    func(n node) { m.Type = nonEmpty(n) },
		"status":  func(n node) { m.Status = oneOf(n, flow.Statuses()...) },
		"failed":  func(n node) { m.Failed = new(readMatch(n)) },
		"waiting": func(n node) { m.Waiting = each(n, readWaiting) },
		"history": func(n node) { m.History = each(n, readEntry) },
	}
	valueFields(keys, "result", &m.Result)
	resultsFields(keys, &m.Results)
	n.Fields(keys)
	atMostOne(n, "result", "result_has")
	atMostOne(n, "results", "results_has")
	return assertion(func(h *testharness.Harness) { h.AssertFlow(m) })
}

// readWaiting reads a map, or a signal's name alone.
func readWaiting(n node) (m testharness.WaitingMatch) {
	if !n.IsMap() {
		return testharness.WaitingMatch{Signal: nonEmpty(n)}
	}
	n.Fields(fields{
		"for": func(n node) {
			m.For = oneOf(n, flow.ForSignal, flow.ForDelay, flow.ForRetry, flow.ForKey, flow.ForBranches)
		},
		"signal":   func(n node) { m.Signal = nonEmpty(n) },
		"type":     func(n node) { m.Type = nonEmpty(n) },
		"left":     func(n node) { m.Left = positive(n) },
		"branches": func(n node) { m.Branches = n.Int(1) },
		"open":     func(n node) { m.Open = n.Int(1) },
	})
	return m
}

var outcomes = []flow.Outcome{
	flow.OutcomeDone, flow.OutcomeRetry, flow.OutcomeSnoozed, flow.OutcomeFailed,
	flow.OutcomeSkipped, flow.OutcomeExpired, flow.OutcomeCancelled,
}

// readEntry reads a map, or a type alone.
func readEntry(n node) (m testharness.EntryMatch) {
	if !n.IsMap() {
		return testharness.EntryMatch{Type: nonEmpty(n)}
	}
	keys := fields{
		"type":    func(n node) { m.Type = nonEmpty(n) },
		"outcome": func(n node) { m.Outcome = oneOf(n, outcomes...) },
		"role":    func(n node) { m.Role = oneOf(n, flow.RoleBranch, flow.RoleUndo, flow.RoleHook, flow.RoleForced) },
		"attempt": func(n node) { m.Attempt = n.Int(1) },
		"signal":  func(n node) { m.Signal = nonEmpty(n) },
		"error":   func(n node) { m.Error = nonEmpty(n) },
		"kind":    func(n node) { m.Kind = oneOf(n, kinds...) },
		"code":    func(n node) { m.Code = nonEmpty(n) },
	}
	valueFields(keys, "result", &m.Result)
	n.Fields(keys)
	atMostOne(n, "result", "result_has")
	return m
}
