package flow

import (
	"sync"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/transport"
)

// maxTallies bounds the groups that are remembered, as some end in other processes.
const maxTallies = 4096

// plannedTallies has the value that this process last meant to give the tally of each narrow group
// that it opened, or nil before the first branch has reported.
//
// The branches of such a group all write one node, and often end at the same moment. If each read
// the node, each would wait for the commit of the one before. So each guesses it from here. A group
// is forgotten at its first wrong guess, which most likely means that other workers have branches of it.
type plannedTallies struct {
	mu     sync.Mutex
	byName map[string]abi.Value
}

func (p *plannedTallies) get(name string) (abi.Value, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	value, ok := p.byName[name]
	return value, ok
}

func (p *plannedTallies) set(name string, value abi.Value) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byName == nil || len(p.byName) >= maxTallies {
		p.byName = map[string]abi.Value{}
	}
	p.byName[name] = value
}

func (p *plannedTallies) forget(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byName, name)
}

func (f *state) beginTally(group string, width int) {
	if width <= fanIn {
		f.tallies.set(f.tallyKey(group, 0, 0).Name, nil)
	}
}

// guessTally reports whether the next read of a node will be a guess.
func (f *state) guessTally(node transport.Key) bool {
	value, ok := f.tallies.get(node.Name)
	if value == nil {
		return ok && f.t.ExpectMissing(node)
	}
	return f.t.Expect(node, value)
}
