package keys

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/transport"
)

// A line is one key on one transport, as one transition sees it. It lives no longer than the
// call that was given the transition, and so can hold that call's context.
type line struct {
	*Engine
	ctx context.Context
	t   *host.Transition

	transport, name string
	// path is the part of its keys' names that follows their kind.
	path   string
	policy Policy
}

func (e *Engine) line(ctx context.Context, t *host.Transition, transport, key string) *line {
	return &line{Engine: e, ctx: ctx, t: t, transport: transport, name: key, path: prefix("", transport, key), policy: e.policies[transport]}
}

func (e *Engine) lineOf(ctx context.Context, t *host.Transition, turn turn) *line {
	return e.line(ctx, t, turn.Transport, turn.Key)
}

func (l *line) key(kind, suffix string) transport.Key {
	return stateKey(kind + l.path + suffix)
}

func (l *line) get(k transport.Key, into any) (found bool, err error) {
	value, err := l.t.Get(l.ctx, k)
	if value == nil {
		return false, err
	}
	return true, decode(k.Name, value, into)
}

func (l *line) concurrency() int { return max(l.policy.Concurrency, 1) }

// join gives a message its turn if one is free, and otherwise makes it wait.
func (l *line) join(out host.Outgoing) error {
	var b back
	if _, err := l.get(l.key("back", ""), &b); err != nil {
		return err
	}
	if b.Running >= l.concurrency() {
		data, err := out.Envelope.AppendCBOR(nil)
		if err != nil {
			return err
		}
		l.t.Set(l.key("wait", number(b.Next)), data, 0)
		b.Next++
		l.t.Set(l.key("back", ""), encode(b), 0)
		out.Receipt.Transports = append(out.Receipt.Transports, l.transport)
		return nil
	}

	var f front
	if b.Running > 0 {
		if _, err := l.get(l.key("front", ""), &f); err != nil {
			return err
		}
	}
	if err := l.giveTurn(&f, out); err != nil {
		return err
	}
	b.Running++
	l.t.Set(l.key("front", ""), encode(f), 0)
	l.t.Set(l.key("back", ""), encode(b), 0)
	return nil
}

// giveTurn queues a message, as soon as the key's rate allows.
func (l *line) giveTurn(f *front, out host.Outgoing) (err error) {
	token := l.newToken(out.Envelope)
	out.Envelope.Turn = encode(storedTurn{turn{Transport: l.transport, Key: l.name, Token: token}, f.Next, f.Purged > 0})
	if out.Delay, err = l.reserveStart(); err != nil {
		return err
	}
	f.Tokens = append(f.Tokens, token)
	return l.t.Send(l.ctx, out)
}

// tieBreaker tells apart the messages of one microsecond. Those of this process sort as they were
// sent, and those of others, whose counts may be the same, differ by their ids.
func (e *Engine) tieBreaker(env *abi.Envelope) string {
	return fmt.Sprintf("%08x.%08x", e.sent.Add(1), crc32.ChecksumIEEE([]byte(env.ID+env.Nonce)))
}

// frontAtEnd returns the front as a turn ends. Where only one runs at a time, nothing but a rare
// event such as a purge has changed it since that turn began, so it is guessed and not read.
func (l *line) frontAtEnd(s storedTurn) (front, error) {
	k, guess := l.key("front", ""), front{Next: s.Next, Tokens: []string{s.Token}}
	if l.concurrency() == 1 && !s.Gaps && l.t.Expect(k, encode(&guess)) {
		return guess, nil
	}
	var f front
	_, err := l.get(k, &f)
	return f, err
}

// has reports whether a turn is not over yet.
func (l *line) has(turn turn) (bool, error) {
	var f front
	_, err := l.get(l.key("front", ""), &f)
	return slices.Contains(f.Tokens, turn.Token), err
}

// mayRun reports whether the message with a turn is no repeat of one that has ended.
func (l *line) mayRun(turn turn) (bool, error) {
	if current, err := l.has(turn); current || err != nil {
		return current, err
	}
	return l.wasReleased(turn)
}

// carryOn is has, and notes that the turn goes on with env, which is queued again or parked.
func (l *line) carryOn(turn turn, env *abi.Envelope) (bool, error) {
	var f front
	if _, err := l.get(l.key("front", ""), &f); err != nil || !slices.Contains(f.Tokens, turn.Token) {
		return false, err
	}
	if env.Key == "" && env.Step > f.Steps[turn.Token] {
		if f.Steps == nil {
			f.Steps = map[string]int{}
		}
		f.Steps[turn.Token] = env.Step
	}
	l.t.Set(l.key("front", ""), encode(f), 0) // even if unchanged, to tell releaseLost of the move
	return true, nil
}

// isElsewhere reports whether a message other than env has env's turn: a later step, or a copy
// that is parked. The end of env must not then end the turn.
func (l *line) isElsewhere(turn turn, env *abi.Envelope) (bool, error) {
	var f front
	if _, err := l.get(l.key("front", ""), &f); err != nil || env.Step < f.Steps[turn.Token] {
		return true, err
	}
	var held heldRecord
	parked, err := l.get(l.key("held", turn.Token), &held)
	return parked && env.Replays <= held.Replays, err
}

// hold notes that a parked message keeps its turn.
func (l *line) hold(turn turn, env *abi.Envelope) error {
	current, err := l.carryOn(turn, env)
	if current {
		held := heldRecord{Type: env.Type, ID: env.ID, Since: l.bus.Now().UTC(), Replays: env.Replays}
		l.t.Set(l.key("held", turn.Token), encode(held), 0)
	}
	return err
}

// leave ends a turn by hand, and gives the next message its own.
func (l *line) leave(turn turn) error {
	var f front
	if _, err := l.get(l.key("front", ""), &f); err != nil {
		return err
	}
	return l.passOn(f, turn, time.Time{})
}

// passOn ends a turn whose last attempt began at started, and gives the next message its own.
func (l *line) passOn(f front, turn turn, started time.Time) error {
	i := slices.Index(f.Tokens, turn.Token)
	if i < 0 {
		l.t.Delete(l.key("released", turn.Token))
		return nil // it is a repeat, or was released
	}
	f.Tokens = slices.Delete(f.Tokens, i, i+1)
	delete(f.Steps, turn.Token)
	if err := l.noteStart(started); err != nil {
		return err
	}

	if len(f.Tokens) < l.concurrency() { // it is not, if the config has lowered that
		next, err := l.takeNext(&f)
		if err != nil {
			return err
		}
		if next != nil {
			err := l.giveTurn(&f, host.Outgoing{Envelope: next, Transport: l.transport, Receipt: &abi.Receipt{}})
			l.t.Set(l.key("front", ""), encode(f), 0)
			return err
		}
	}
	if len(f.Tokens) == 0 {
		l.t.Delete(l.key("front", ""))
	} else {
		l.t.Set(l.key("front", ""), encode(f), 0)
	}
	var b back
	if _, err := l.get(l.key("back", ""), &b); err != nil {
		return err
	}
	if b.Next == f.Next { // the back agrees that none waits, and one that joins changes it
		l.t.ForgetMissing(l.key("wait", number(f.Next)))
	}
	b.Running = len(f.Tokens)
	l.setBack(b)
	return nil
}

// setBack writes the back of the line, or deletes it once the key has no messages.
func (l *line) setBack(b back) {
	if b.Running == 0 {
		b.Next = 0 // the front is gone, and starts from 0 again
	}
	if b == (back{}) {
		l.t.Delete(l.key("back", ""))
	} else {
		l.t.Set(l.key("back", ""), encode(b), 0)
	}
}

// takeNext removes and returns the message that has waited longest, or nil if none waits.
func (l *line) takeNext(f *front) (*abi.Envelope, error) {
	if f.Purged > 0 {
		if err := l.skipPurged(f); err != nil {
			return nil, err
		}
	}
	k, env := l.key("wait", number(f.Next)), new(abi.Envelope)
	if found, err := l.get(k, env); !found || err != nil {
		return nil, err
	}
	l.t.Delete(k)
	f.Next++
	return env, nil
}

// skipPurged moves the front past the gaps that purged messages have left.
func (l *line) skipPurged(f *front) error {
	waits := l.key("wait", "").Name
	first, err := l.t.List(l.ctx, scope, waits, "", 1)
	if err != nil {
		return err
	}
	next := f.Next + f.Purged
	if len(first) > 0 {
		if next, err = strconv.ParseInt(strings.TrimPrefix(first[0].Name, waits), 16, 64); err != nil {
			return err
		}
	}
	f.Purged -= next - f.Next
	f.Next = next
	return nil
}

// reserveStart returns how long a message must wait for the key's rate, and counts it.
func (l *line) reserveStart() (time.Duration, error) {
	if l.policy.Rate.Count == 0 {
		return 0, nil
	}
	now := l.bus.Now()
	start, err := l.nextStart()
	if start.Before(now) {
		start = now
	}
	l.setNextStart(start.Add(l.policy.Rate.Interval()))
	return start.Sub(now), err
}

// noteStart spaces the next message from one that started later than it was due.
func (l *line) noteStart(started time.Time) error {
	if l.policy.Rate.Count == 0 {
		return nil
	}
	reserved, err := l.nextStart()
	if next := started.Add(l.policy.Rate.Interval()); next.After(reserved) {
		l.setNextStart(next)
	}
	return err
}

func (l *line) nextStart() (time.Time, error) {
	value, err := l.t.Get(l.ctx, l.key("rate", ""))
	micros, _ := value.Int()
	return time.UnixMicro(micros), err
}

func (l *line) setNextStart(at time.Time) {
	l.t.Set(l.key("rate", ""), abi.IntValue(at.UnixMicro()), max(at.Sub(l.bus.Now()), time.Millisecond))
}
