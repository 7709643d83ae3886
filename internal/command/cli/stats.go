package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/wasmbus/wasmbus/host"
	"github.com/wasmbus/wasmbus/internal/command/console"
	"github.com/wasmbus/wasmbus/transport"
)

func (c *cli) statsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stats [TRANSPORT...]",
		Short: "Count the messages in each transport",
		Example: `  wasmbus stats
  wasmbus stats async --json`,
		ValidArgsFunction: complete(c.queues),
		RunE:              c.withBus(c.stats),
	}
}

// A statsRow is one queue's line, and its JSON.
type statsRow struct {
	Transport    string    `json:"transport"`
	Ready        int       `json:"ready"`
	Delayed      int       `json:"delayed"`
	Leased       int       `json:"leased"`
	Waiting      int       `json:"waiting"`
	OldestMS     int64     `json:"oldest_ms"`
	Paused       bool      `json:"paused,omitempty"`
	PausedUntil  time.Time `json:"paused_until,omitzero"`
	Unconfigured bool      `json:"unconfigured,omitempty"`
}

func newStatsRow(name string, n transport.Counts, waiting int) statsRow {
	return statsRow{Transport: name, Ready: n.Ready, Delayed: n.Delayed, Leased: n.Leased, Waiting: waiting, OldestMS: n.Oldest.Milliseconds()}
}

func (c *cli) stats(ctx context.Context, bus *openedBus, names []string) error {
	all := len(names) == 0
	if all {
		names = bus.Config.Queues()
	}
	rows, err := countTransports(ctx, bus, names)
	if all && err == nil { // a store that is down is reported once
		var others []host.UnconfiguredQueue
		others, err = bus.UnconfiguredQueues(ctx)
		for _, q := range others {
			row := newStatsRow(q.Name, q.Counts, q.Waiting)
			row.Unconfigured = true
			rows = append(rows, row)
		}
	}
	if c.json {
		for _, row := range rows {
			c.printJSON(row)
		}
	} else if len(rows) > 0 {
		c.out.Table(statsTable(rows, bus.FailureTransports()))
	}
	return err
}

// countTransports returns the rows that it could count, so that one store that is down hides no other.
func countTransports(ctx context.Context, bus *openedBus, names []string) (rows []statsRow, err error) {
	pauses, pausesErr := bus.Pauses(ctx)
	var errs []error
	for _, name := range names {
		n, err := bus.Count(ctx, name)
		waiting := 0
		if err == nil {
			waiting, err = bus.CountWaiting(ctx, name)
		}
		if err != nil {
			errs = append(errs, err)
			continue
		}
		row := newStatsRow(name, n, waiting)
		if p, paused := pauses[name]; paused {
			row.Paused, row.PausedUntil = true, p.Until.UTC()
		}
		rows = append(rows, row)
	}
	return rows, cmp.Or(errors.Join(errs...), pausesErr)
}

func statsTable(rows []statsRow, failureTransports []string) *console.Table {
	table := &console.Table{Header: []string{"TRANSPORT", "READY", "DELAYED", "LEASED", "WAITING", "OLDEST"}, Right: []int{1, 2, 3, 4, 5}}
	if slices.ContainsFunc(rows, func(row statsRow) bool { return row.note() != "" }) {
		table.Header = append(table.Header, "NOTE")
	}
	for _, row := range rows {
		ready, oldest := plain, ""
		if slices.Contains(failureTransports, row.Transport) {
			ready = red
		}
		if row.OldestMS > 0 {
			oldest = roughly(time.Duration(row.OldestMS) * time.Millisecond)
		}
		cells := []console.Span{
			bold.Of(row.Transport), number(ready, row.Ready), number(plain, row.Delayed), number(plain, row.Leased),
			number(plain, row.Waiting), plain.Of(oldest), yellow.Of(row.note()),
		}
		table.Row(cells[:len(table.Header)]...)
	}
	return table
}

func (row statsRow) note() string {
	switch {
	case row.Unconfigured:
		return "not in the config"
	case !row.PausedUntil.IsZero():
		return "paused after failures, " + roughly(time.Until(row.PausedUntil)) + " left"
	case row.Paused:
		return "paused"
	}
	return ""
}

func number(style console.Style, n int) console.Span {
	if n == 0 {
		style = dim
	}
	return style.Of(humanize.Comma(int64(n)))
}
