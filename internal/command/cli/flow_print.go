package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/flow"
	"github.com/wasmbus/wasmbus/internal/command/console"
	"github.com/wasmbus/wasmbus/internal/text/units"
)

// printFlow shows where a flow stands, and then its history as a tree.
func (c *cli) printFlow(f *flow.Flow, history []flow.Entry) {
	c.out.Line(bold.Of(f.Name), plain.Of("  "), flowStatus(f.Status))
	facts := &console.Table{}
	row := func(name string, value console.Span) {
		if value.Text != "" {
			facts.Row(dim.Of("  "+name), value)
		}
	}
	row("type", plain.Of(f.Type))
	row("started", plain.Of(timeText(f.Started)))
	row("took", plain.Of(tookText(f.Summary)))
	row("error", red.Of(flowErrorText(f.Error)))
	row("result", plain.Of(valueText(f.Result)))
	for _, name := range slices.Sorted(maps.Keys(f.Results)) {
		row("as "+name, plain.Of(valueText(f.Results[name])))
	}
	for _, w := range f.Waiting[:min(len(f.Waiting), maxBranches)] {
		row("waits for", yellow.Of(waitingText(w)))
	}
	for _, p := range f.Parked[:min(len(f.Parked), maxBranches)] {
		row("parked", red.Of(p.Type+"  "+p.ID))
	}
	if len(f.Waiting) > maxBranches || len(f.Parked) > maxBranches {
		row("", dim.Of("and more; see --json"))
	}
	c.out.Table(facts)
	if len(history) > 0 {
		c.out.Line()
		c.printNodes("", newFlowTree(history, f.Waiting).branch("").children)
	}
}

func flowStatus(s flow.Status) console.Span {
	switch s {
	case flow.StatusDone:
		return green.Of(string(s))
	case flow.StatusFailed:
		return red.Of(string(s))
	case flow.StatusRunning:
		return cyan.Of(string(s))
	case flow.StatusWaiting:
		return yellow.Of(string(s))
	}
	return purple.Of(string(s))
}

// tookText is empty until the flow is over.
func tookText(s flow.Summary) string {
	if s.Ended.IsZero() {
		return ""
	}
	return roughly(s.Ended.Sub(s.Started))
}

func flowErrorText(e *flow.Error) string {
	switch {
	case e == nil:
		return ""
	case abi.IsBuiltinType(e.Type):
		return e.Message
	}
	return e.Type + ": " + causeText(e)
}

func causeText(e *flow.Error) string {
	return errorsText([]abi.Error{{Kind: e.Kind, Message: e.Message}})
}

func waitingText(w flow.Waiting) string {
	switch w.For {
	case flow.ForSignal:
		return fmt.Sprintf("the signal %s, until %s", w.Signal, dueText(w.Until))
	case flow.ForRetry:
		return fmt.Sprintf("a retry of %s, at %s", w.Type, dueText(w.Until))
	case flow.ForKey:
		return fmt.Sprintf("%s, which was put in line for the key %s", w.Type, w.Key)
	case flow.ForDelay:
		return fmt.Sprintf("%s, which is due at %s", w.Type, dueText(w.Until))
	}
	text := fmt.Sprintf("%d of %s", w.Branches-w.Ended, branchesText(w.Branches))
	if w.Failed > 0 {
		text += fmt.Sprintf("; %d failed", w.Failed)
	}
	return text
}

func branchesText(n int) string {
	if n == 1 {
		return "1 branch"
	}
	return humanize.Comma(int64(n)) + " branches"
}

func dueText(t time.Time) string {
	if left := time.Until(t); left > 0 {
		return t.Local().Format(time.RFC3339) + " (in " + roughly(left) + ")"
	}
	return timeText(t)
}

// entryLine is one line of the tree.
func entryLine(e flow.Entry) []console.Span {
	what, notes := e.Type, []string{roughly(e.Duration)}
	switch e.Type {
	case abi.TypeGroup:
		what = "group of " + branchesText(e.Branches)
	case abi.TypeWait:
		what = "wait for " + e.Signal
	case abi.TypeCancel:
		return []console.Span{purple.Of("■ "), bold.Of("cancel"), dim.Of("  " + timeText(e.Time))}
	}
	if e.Attempt > 1 {
		notes = slices.Insert(notes, 0, fmt.Sprintf("attempt %d", e.Attempt))
	}
	if e.Outcome != flow.OutcomeDone {
		notes = slices.Insert(notes, 0, string(e.Outcome))
	}
	if e.DispatchedCount > 0 {
		notes = append(notes, "dispatched "+counted(e.DispatchedCount, "message"))
	}
	detail := plain.Of(console.Cut(valueText(e.Result), maxDetail))
	if e.Error != nil {
		detail = red.Of(console.Cut(causeText(e.Error), maxCell))
	} else if e.ResultSize > 0 {
		detail = dim.Of("a result of " + units.FormatSize(int64(e.ResultSize)))
	}
	return []console.Span{outcomeMark(e.Outcome), bold.Of(what), dim.Of("  " + strings.Join(notes, ", ")), detail.Style.Of(trailing(detail.Text))}
}

func outcomeMark(o flow.Outcome) console.Span {
	switch o {
	case flow.OutcomeDone:
		return green.Of("✓ ")
	case flow.OutcomeRetry:
		return yellow.Of("↻ ")
	case flow.OutcomeSnoozed:
		return yellow.Of("… ")
	case flow.OutcomeCancelled:
		return purple.Of("■ ")
	}
	return red.Of("✗ ")
}
