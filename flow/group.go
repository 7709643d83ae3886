package flow

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/wasmbus/wasmbus/abi"
)

// maxDepth is how deep groups may lie inside each other, however handlers add them.
const maxDepth = 64

// openGroup starts every branch of a group. The rest of the chain stays behind, with b.
func (f *state) openGroup(b *branch, group *abi.Envelope) error {
	if b.depth() >= maxDepth {
		return f.failStep(b, group, abi.Error{Kind: abi.KindPermanent, Code: abi.CodeLimit,
			Message: fmt.Sprintf("groups nest more than the limit of %d deep", maxDepth)})
	}
	messages := group.Parallel
	b.Group, b.GroupWidth = b.groupHere(), len(messages)
	b.setPhase(joining)
	if err := f.setWaiting(b, nil); err != nil {
		return err
	}
	held := *group
	held.Parallel, held.SentAt = []abi.Message{}, f.now()
	if err := f.setEnvelope(f.key("held", b.Path), &held); err != nil {
		return err
	}
	if err := f.countRun(b.place, group, 1); err != nil {
		return err
	}
	sees, err := f.shareResults(b, group.Results)
	if err != nil {
		return err
	}
	f.emit(Event{Kind: EventSplit, Envelope: &held, Branch: b.Path, Branches: len(messages)})
	if len(messages) == 0 {
		return f.join(b, summary{ended: true})
	}

	f.beginTally(b.Group, len(messages))
	step := strconv.Itoa(b.Step)
	for i, m := range messages {
		child := f.newBranch(b, step+"."+strconv.Itoa(i), RoleBranch)
		child.Index, child.GroupSize, child.AllowFailures, child.Sees = i, len(messages), group.AllowFailures, sees
		env, err := abi.NewEnvelope(m)
		if err != nil {
			return err
		}
		f.t.Stamp(env, group, "branch", i)
		env.Failed = group.Failed
		if err := f.start(child, env); err != nil {
			return err
		}
	}
	return nil
}

// shareResults stores, once for all its branches, the results from before b's group. It
// returns the name under which they find them.
func (f *state) shareResults(b *branch, own map[string]abi.Value) (sees string, err error) {
	if len(own) == 0 {
		return b.Sees, nil
	}
	outer, err := f.resultsSeen(b.place)
	f.set(f.key("results", b.Group), merged(outer, own))
	return b.Group, err
}

// resultsSeen returns the results from before the groups around a place.
func (f *state) resultsSeen(p place) (results map[string]abi.Value, err error) {
	if p.Sees != "" {
		_, err = f.get(f.key("results", p.Sees), &results)
	}
	return results, err
}

// reportToGroup tells b's group where b stands, and acts if that changes where the group does.
func (f *state) reportToGroup(b *branch) error {
	hasEnded := b.Phase == ended
	whole, changed, err := f.tally(b.place, summary{ended: hasEnded, idle: hasEnded || b.Idle, failed: hasEnded && b.Outcome == StatusFailed, clock: b.Clock})
	if err != nil {
		return err
	}
	failedAnew := hasEnded && b.Outcome == StatusFailed && b.Reopened && !b.Reported
	if !changed && !failedAnew {
		return nil
	}
	parent, err := f.parentOf(b)
	if err != nil || parent.Phase != joining || parent.Group != b.group() {
		return err
	}
	if failedAnew {
		parent.Reported, parent.changed = false, true
	}
	switch {
	case !changed:
		return nil
	case whole.ended:
		parent.Clock, parent.Transport = max(parent.Clock, whole.clock), b.Transport
		return f.join(parent, whole)
	}
	return f.setIdle(parent, whole.idle)
}

// join ends b's group, all of whose branches have ended.
func (f *state) join(b *branch, whole summary) error {
	group, err := f.needEnvelope(f.key("held", b.Path))
	if err != nil {
		return err
	}
	b.changed = true
	if f.stops(b) {
		return f.cancelled(b, group.Results)
	}
	if whole.failed && !group.AllowFailures {
		return f.failGroup(b, group)
	}

	var result abi.Value
	if group.As != "" || !group.HasSteps() {
		var fits bool
		if result, fits, err = f.collect(b, group.AllowFailures); err != nil {
			return err
		}
		if !fits && group.As != "" {
			tooLarge := errTooLarge(group.As, f.bus.MaxMessageSize())
			return f.failStep(b, group, abi.Error{Kind: abi.KindPermanent, Code: abi.CodeLimit, Message: tooLarge.Error()})
		}
	}
	f.note(b, Entry{Type: abi.TypeGroup, ID: group.ID, Outcome: OutcomeDone, Duration: f.now().Sub(group.SentAt), Branches: b.GroupWidth, Result: result})
	f.emit(Event{Kind: EventJoined, Envelope: group, Branch: b.Path, Branches: b.GroupWidth})
	return f.proceed(b, group, result)
}

// eachMember visits the branches of b's group, in no particular order.
func (f *state) eachMember(b *branch, visit func(*branch) bool) error {
	if b.GroupWidth == 0 {
		return nil
	}
	for i := range b.GroupWidth { // the list must show those that ended in this transition
		if member := f.branches[b.Group+strconv.Itoa(i)+"/"]; member != nil && member.changed {
			f.set(f.branchKey(member.place), member)
			member.changed = false
		}
	}
	prefix := f.key("branch", strconv.Itoa(b.depth()+1), b.Group)
	return each(f.ctx, f.t, prefix, pageSize, func(_ string, member *branch) bool { return visit(member) })
}

// collect returns the list of the branches' results, in the order declared, unless that is
// over the size limit.
func (f *state) collect(b *branch, allowFailures bool) (list abi.Value, fits bool, err error) {
	entries, size := make([]abi.Value, b.GroupWidth), 0
	err = f.eachMember(b, func(member *branch) bool {
		entry := member.Result
		if allowFailures {
			entry = member.taggedResult()
		}
		entries[member.Index] = entry
		size += len(entry)
		return size <= f.bus.MaxMessageSize()
	})
	if err != nil || size > f.bus.MaxMessageSize() {
		return nil, false, err
	}
	return encode(entries), true, nil
}

// taggedResult returns b's entry in the results of a group that allows failures.
func (b *branch) taggedResult() abi.Value {
	if b.Error == nil {
		return encode(map[string]abi.Value{"value": b.Result})
	}
	return encode(map[string]abi.BranchError{"error": {Kind: b.Error.Kind, Message: b.Error.Message, Code: b.Error.Code, Handler: b.Error.Handler}})
}

// failGroup fails b as its group's first failed branch did.
func (f *state) failGroup(b *branch, group *abi.Envelope) error {
	var first *branch
	err := f.eachMember(b, func(member *branch) bool {
		if member.Outcome == StatusFailed && (first == nil || member.Index < first.Index) {
			first = member
		}
		return true
	})
	if err != nil {
		return err
	}
	if first == nil { // a retry by hand may have reopened it since the tally was read
		return f.t.Inconsistent(f.ctx, damaged(f.key("tally", b.Group).Name, errors.New("none of its branches has failed")))
	}
	cause, err := f.needEnvelope(f.key("failure", first.Path))
	if err != nil {
		return err
	}
	failure := stub(group)
	failure.OnFailure, failure.Results, failure.Failed = group.OnFailure, group.Results, cause.Failed
	f.note(b, Entry{Type: abi.TypeGroup, ID: group.ID, Outcome: OutcomeFailed, Duration: f.now().Sub(group.SentAt), Branches: b.GroupWidth, Error: first.Error})
	return f.cleanUp(b, StatusFailed, failure)
}
