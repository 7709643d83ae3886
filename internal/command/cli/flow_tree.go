package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/internal/command/console"
)

// maxBranches is how many branches of one group a tree shows.
const maxBranches = 10

// A treeNode is an entry of a flow's history, a group or a branch.
type treeNode struct {
	line     []console.Span
	children []*treeNode
	isGroup  bool
	isBranch bool
	// index is a branch's position in its group.
	index int
	// troubled is set on a branch in which something failed for good.
	troubled bool
}

func (n *treeNode) add(child *treeNode) *treeNode {
	n.children = append(n.children, child)
	return child
}

// A flowTree arranges a history by the paths of its entries, which [flow.Entry] describes.
type flowTree struct {
	// branches is by path, and groups by the path of their branch followed by their step.
	branches, groups map[string]*treeNode
}

func newFlowTree(history []flow.Entry, waiting []flow.Waiting) flowTree {
	t := flowTree{branches: map[string]*treeNode{"": {}}, groups: map[string]*treeNode{}}
	for _, e := range history {
		if e.Type == abi.TypeGroup {
			t.group(e.Branch, strconv.Itoa(e.Step)).line = entryLine(e)
		} else {
			t.branch(e.Branch).add(&treeNode{line: entryLine(e)})
		}
		for path := e.Branch; path != "" && e.Error != nil && e.Outcome != flow.OutcomeRetry; path, _ = splitPath(path) {
			t.branch(path).troubled = true
		}
	}
	for _, w := range waiting {
		if w.For != flow.ForBranches {
			t.branch(w.Branch).add(&treeNode{line: []console.Span{yellow.Of("… waits for " + waitingText(w))}})
		}
	}
	return t
}

// splitPath splits "2.7/undo1/" into "2.7/" and "undo1".
func splitPath(path string) (parent, segment string) {
	path = strings.TrimSuffix(path, "/")
	cut := strings.LastIndex(path, "/") + 1
	return path[:cut], path[cut:]
}

func (t flowTree) branch(path string) *treeNode {
	if n := t.branches[path]; n != nil {
		return n
	}
	n := &treeNode{isBranch: true}
	t.branches[path] = n
	parent, segment := splitPath(path)
	if step, index, inGroup := strings.Cut(segment, "."); inGroup {
		n.index, _ = strconv.Atoi(index)
		n.line = []console.Span{dim.Of("[" + index + "]")}
		return t.group(parent, step).add(n)
	}
	n.line = []console.Span{purple.Of(strings.TrimRight(segment, "0123456789"))}
	return t.branch(parent).add(n)
}

func (t flowTree) group(path, step string) *treeNode {
	if t.groups[path+step] == nil {
		// A group has an entry only once it has ended, and that replaces this line.
		t.groups[path+step] = t.branch(path).add(&treeNode{isGroup: true, line: []console.Span{cyan.Of("● "), bold.Of("group")}})
	}
	return t.groups[path+step]
}

// shownBranches returns a group's branches in order. Of a wide group it keeps a few, those that
// failed before any others, and a line that counts the rest.
func shownBranches(all []*treeNode) []*treeNode {
	byIndex := func(a, b *treeNode) int { return a.index - b.index }
	slices.SortFunc(all, byIndex)
	if len(all) <= maxBranches {
		return all
	}
	troubled := slices.DeleteFunc(slices.Clone(all), func(n *treeNode) bool { return !n.troubled })
	others := slices.DeleteFunc(slices.Clone(all), func(n *treeNode) bool { return n.troubled })
	shown := slices.SortedFunc(slices.Values(append(troubled, others...)[:maxBranches]), byIndex)
	rest := dim.F("and %d more, of which %d failed; see --json", len(all)-maxBranches, max(len(troubled)-maxBranches, 0))
	return append(shown, &treeNode{line: []console.Span{rest}})
}

func (c *cli) printNodes(indent string, nodes []*treeNode) {
	for i, n := range nodes {
		fork, under := "├─ ", "│  "
		if i == len(nodes)-1 {
			fork, under = "└─ ", "   "
		}
		line := append([]console.Span{dim.Of(indent + fork)}, n.line...)
		if n.isBranch && len(n.children) == 1 { // it shares a line with its only step
			n = n.children[0]
			line = append(append(line, plain.Of(" ")), n.line...)
		}
		c.out.Line(line...)
		if n.isGroup {
			c.printNodes(indent+under, shownBranches(n.children))
		} else {
			c.printNodes(indent+under, n.children)
		}
	}
}
