package flow

import (
	"math/bits"
	"strconv"

	"github.com/wasmbus/wasmbus/transport"
)

// A group's tally says whether all its branches have ended. It is a tree of bit sets, with
// one bit for each branch, so a branch counts once however often it reports.
//
// A branch changes one leaf, and a node changes its parent only when its own summary
// changes. So no key is written more than a few times fanIn, however wide the group is.
// Neighbouring branches, which tend to end together, are in different leaves.
const fanIn = 32

// A tallyNode has one bit for each of its members. It is a stored format.
type tallyNode struct {
	Ended  uint32 `cbor:"ended,omitempty"`
	Idle   uint32 `cbor:"idle,omitempty"`
	Failed uint32 `cbor:"failed,omitempty"`
	Clock  int64  `cbor:"clock,omitempty"`
}

// A summary is where a branch stands, or all the members of a node.
type summary struct {
	// idle includes ended, and failed is set only once all have ended.
	ended, idle, failed bool
	clock               int64
}

func (n *tallyNode) set(member int, s summary) {
	setBit(&n.Ended, member, s.ended)
	setBit(&n.Idle, member, s.idle)
	setBit(&n.Failed, member, s.failed)
	n.Clock = max(n.Clock, s.clock)
}

func setBit(set *uint32, bit int, on bool) {
	*set &^= 1 << bit
	if on {
		*set |= 1 << bit
	}
}

func (n *tallyNode) summary(members int) summary {
	s := summary{ended: bits.OnesCount32(n.Ended) == members, idle: bits.OnesCount32(n.Idle) == members}
	if s.ended {
		s.failed, s.clock = n.Failed != 0, n.Clock
	}
	return s
}

// tally records where the branch at p stands. If that changes the whole group's summary, it
// returns the new one.
func (f *state) tally(p place, s summary) (whole summary, changed bool, err error) {
	index, count := p.Index, p.GroupSize
	for level := 0; ; level++ {
		nodes := (count + fanIn - 1) / fanIn
		position := index % nodes
		members := (count - position + nodes - 1) / nodes

		k := f.tallyKey(p.group(), level, position)
		var node tallyNode
		f.t.ExpectContention(k)
		guessed := f.guessTally(k)
		if _, err := f.get(k, &node); err != nil {
			return whole, false, err
		}
		before := node.summary(members)
		node.set(index/nodes, s)
		stored := encode(node)
		f.t.Set(k, stored, 0)

		s = node.summary(members)
		if guessed && !s.ended {
			f.tallies.set(k.Name, stored)
		} else {
			f.tallies.forget(k.Name)
		}
		if s == before || nodes == 1 {
			return s, s != before, nil
		}
		index, count = position, nodes
	}
}

func (f *state) tallyKey(group string, level, position int) transport.Key {
	return f.key("tally", group+" "+strconv.Itoa(level)+"."+strconv.Itoa(position))
}

// countEnded returns how many branches of a group have ended, and how many of those failed.
func (f *state) countEnded(group string) (ended, failed int, err error) {
	err = each(f.ctx, f.t, f.key("tally", group+" 0."), pageSize, func(_ string, leaf *tallyNode) bool {
		ended += bits.OnesCount32(leaf.Ended)
		failed += bits.OnesCount32(leaf.Failed)
		return true
	})
	return ended, failed, err
}
