package host_test

import (
	"cmp"
	"fmt"
	"maps"
)

// A node is a message of a random flow, with everything that may follow from it.
type node struct {
	name string
	// route is "" for inline, or a transport. Each of those allows retries[route] retries.
	route string
	as    string
	// does has the action of each handler: one for a job, two for a pair.
	does   []action
	chain  []*node
	hook   *node
	leases int // how many of its first queued delivery's leases are dropped
}

type action struct {
	fails      int
	permanent  bool
	snoozes    bool
	dispatches []*node
}

var retries = map[string]int{"async": 3, "lossy": 1}

// model says what a flow does, by recursion and with no envelopes, queues or settles.
// It shares no code with the bus.
type model struct {
	// facts are what must have been committed, in no order.
	facts []string
	// before holds pairs of messages, the first of which must end before the second starts.
	before [][2]string
}

// scope is what a message gets from those before it.
type scope struct {
	// home is the transport of the delivery that it runs in, or "" in a Dispatch.
	home    string
	hook    *node
	results map[string]string
	after   string
}

// run plays n and its chain, and returns the scope for the step after them, or false.
func (m *model) run(n *node, s scope) (scope, bool) {
	outerHook := s.hook
	s.hook, s.home = cmp.Or(n.hook, s.hook), cmp.Or(n.route, s.home)
	if s.after != "" {
		m.before = append(m.before, [2]string{s.after, n.name})
	}
	s.after = n.name

	ok, attempts := m.handle(n, &s)
	if !ok {
		if s.home == "async" {
			m.fact("parked %s", n.name)
		}
		if s.hook != nil {
			m.fact("hook %s for %s after %d", s.hook.name, n.name, attempts)
			m.run(s.hook, scope{home: s.home, results: s.results, after: n.name})
		}
		return s, false
	}
	for _, step := range n.chain {
		if s, ok = m.run(step, s); !ok {
			return s, false
		}
	}
	s.hook = outerHook
	return s, true
}

func (m *model) handle(n *node, s *scope) (ok bool, attempts int) {
	done := make([]bool, len(n.does))
	for attempt := 1; ; attempt++ {
		given := s.results
		failed, hopeless := false, true
		for i, a := range n.does {
			switch {
			case done[i]:
			case a.snoozes && s.home == "": // with no queue a snooze is an ordinary error
				failed, hopeless = true, false
			case attempt <= a.fails:
				failed, hopeless = true, hopeless && a.permanent
			default:
				done[i] = true
				m.fact("handled %s/%d at %d with %v", n.name, i, attempt, given)
				m.fact("receipt %s/%d", n.name, i)
				for _, child := range a.dispatches {
					m.run(child, scope{home: s.home, after: n.name + "/"})
				}
				if n.as != "" {
					s.results = maps.Collect(maps.All(s.results))
					s.results[n.as] = n.name
				}
			}
		}
		if !failed || hopeless || attempt > retries[s.home] {
			return !failed, attempt
		}
	}
}

func (m *model) fact(format string, args ...any) {
	m.facts = append(m.facts, fmt.Sprintf(format, args...))
}
