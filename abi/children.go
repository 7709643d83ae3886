package abi

import (
	"iter"
	"strconv"
)

// A Field is one of the fields in which a message holds other messages.
type Field string

// The fields that hold messages, in the order in which Children visits them.
const (
	FieldParallel  Field = "parallel"
	FieldUndo      Field = "undo"
	FieldChain     Field = "chain"
	FieldOnFailure Field = "on_failure"
	FieldThen      Field = "then" // only on an envelope
)

// A Child says where a message lies within its parent.
type Child struct {
	Field Field
	// Index is the position of a step or a branch. It is 0 for an undo or a hook.
	Index int

	// resume is 1 more than the position in Envelope.Resume, or 0 outside it.
	resume int
}

// String returns the path from the parent, such as "chain[2]" or "undo".
func (c Child) String() string {
	path := string(c.Field)
	if c.Field != FieldUndo && c.Field != FieldOnFailure {
		path += "[" + strconv.Itoa(c.Index) + "]"
	}
	if c.resume > 0 {
		path = "resume[" + strconv.Itoa(c.resume-1) + "]." + path
	}
	return path
}

// Children visits the messages directly inside m: its branches, its undo, its steps
// and its hook. The pointers are into m's own lists, which its copies share.
func (m *Message) Children() iter.Seq2[Child, *Message] {
	return func(yield func(Child, *Message) bool) {
		children{parallel: m.Parallel, undo: m.Undo, chain: m.Chain, hook: m.OnFailure}.visit(yield)
	}
}

// Children is like [Message.Children], and goes on to the steps in Then, and the steps
// and hooks in Resume.
func (e *Envelope) Children() iter.Seq2[Child, *Message] {
	return func(yield func(Child, *Message) bool) {
		if !(children{parallel: e.Parallel, undo: e.Undo, chain: e.Chain, hook: e.OnFailure}).visit(yield) {
			return
		}
		for i := range e.Then {
			if !yield(Child{Field: FieldThen, Index: i}, &e.Then[i]) {
				return
			}
		}
		for i, outer := range e.Resume {
			if !(children{chain: outer.Chain, hook: outer.OnFailure, resume: i + 1}).visit(yield) {
				return
			}
		}
	}
}

// children are those of a message, of an envelope or of one of its outer chains.
type children struct {
	parallel, chain []Message
	undo, hook      *Message
	resume          int
}

// visit returns false if yield asked to stop.
func (c children) visit(yield func(Child, *Message) bool) bool {
	for i := range c.parallel {
		if !yield(Child{FieldParallel, i, c.resume}, &c.parallel[i]) {
			return false
		}
	}
	if c.undo != nil && !yield(Child{FieldUndo, 0, c.resume}, c.undo) {
		return false
	}
	for i := range c.chain {
		if !yield(Child{FieldChain, i, c.resume}, &c.chain[i]) {
			return false
		}
	}
	return c.hook == nil || yield(Child{FieldOnFailure, 0, c.resume}, c.hook)
}
