package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/abi/abijson"
	"github.com/wasmbus/wasmbus/internal/command/console"
	"github.com/wasmbus/wasmbus/internal/command/msgfile"
	"github.com/wasmbus/wasmbus/internal/text/units"
)

// stampFlags are the flags of dispatch that describe the message.
type stampFlags struct {
	message   abi.Message
	unique    abi.Unique
	then      []string
	onFailure string
	undo      string
	at        time.Time
	headers   []string
	inline    bool
}

func (c *cli) dispatchCommand() *cobra.Command {
	var s stampFlags
	var file string
	var wait time.Duration
	var read msgfile.Options
	cmd := &cobra.Command{
		Use:   "dispatch TYPE [BODY]",
		Short: "Send a message, or a file of them",
		Long: `Send a message, or handle it at once if it runs inline. BODY is JSON.

A file holds messages as JSON Lines, an array, or objects one after another. With
--type it holds bodies, and can be CSV or TSV with a header. It is checked first, so one
bad record sends nothing. The flags fill in what its messages leave out.`,
		Example: `  wasmbus dispatch order.charge '{"id": 7}' \
      --then 'order.ship {"id": 7}' --on-failure 'order.refund {"id": 7}'
  wasmbus dispatch order.charge '{"id": 7}' --flow order/7 --undo order.refund --wait 30s
  wasmbus dispatch --file messages.jsonl
  wasmbus dispatch --file stock.csv --type stock.set --cells qty=int
  cat orders.json | wasmbus dispatch --file - --type order.placed`,
		ValidArgsFunction: completeArgs(c.types),
		Args: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(checkFormatFlags(cmd, file, read), s.checkGiven(cmd, wait)); err != nil {
				return err
			}
			switch {
			case file != "" && len(args) > 0:
				return errors.New("with --file there is no TYPE or BODY; if the records are bodies, give their type with --type")
			case file != "":
				return nil
			case read.Type != "":
				return errors.New("--type goes with --file; for one message, write: wasmbus dispatch TYPE [BODY]")
			case len(args) == 1 && isMessagesFile(args[0]):
				return fmt.Errorf("%s is a file, not a type; to send its messages, write: wasmbus dispatch --file %[1]s", args[0])
			case len(args) > 2:
				return errors.New(`too many arguments; put the body in quotes, as in '{"id": 7}'`)
			}
			return arguments(1, 2)(cmd, args)
		},
		RunE: c.withBus(func(ctx context.Context, bus *openedBus, args []string) error {
			stamps, err := s.parse()
			if err != nil {
				return err
			}
			joinTrace(stamps.Headers)
			if !s.at.IsZero() && stamps.Delay == 0 {
				c.errs.Line(yellow.F("%s has passed, so there is no delay.", s.at.Format(time.RFC3339)))
			}
			read.MaxSize = bus.Config.MaxMessageSize
			var m abi.Message
			switch {
			case file == "":
				if m, err = parseMessage(args[0], optional(args, 1)); err != nil {
					return usageError{err}
				}
			case wait == 0 && stamps.Flow == "":
				return c.dispatchFile(ctx, bus, file, read, stamps)
			default:
				if m, err = c.readOnlyMessage(file, read); err != nil {
					return err
				}
			}
			if wait > 0 {
				return c.dispatchAndWait(ctx, bus, withStamps(m, stamps), wait)
			}
			_, err = c.dispatchOne(ctx, bus, withStamps(m, stamps))
			return err
		}),
	}
	f := cmd.Flags()
	f.StringVarP(&file, "file", "f", "", "send the messages in this `file`; - is standard input")
	addFormatFlags(cmd, &read)
	f.StringArrayVar(&s.then, "then", nil, "add a `step`: 'TYPE BODY', or a whole message as JSON (repeats)")
	f.StringVar(&s.onFailure, "on-failure", "", "dispatch this `hook` if it fails for good, written as a step is")
	durationFlag(f, &s.message.Delay, "delay", "hold it back for this `duration`")
	f.Func("at", "hold it back until this `time`, such as 2026-03-01T09:00Z; local if it has no zone", func(text string) (err error) {
		s.at, err = units.ParseTime(text, time.Local)
		return err
	})
	durationFlag(f, &s.message.Expires, "expires", "fail it if it has not started within this `duration`")
	f.StringVar(&s.message.Key, "key", "", "run it in order with the other messages of this `key`")
	f.StringVar(&s.message.Flow, "flow", "", "start a flow with this `name`, unless one is live or still kept")
	f.StringVar(&s.undo, "undo", "", "reverse it with this `step` if its flow fails or is cancelled")
	durationFlag(f, &wait, "wait", "make it a flow, and wait up to this `duration` for workers to end it")
	f.StringArrayVarP(&s.headers, "header", "H", nil, "set a header, as `NAME=VALUE` (repeats)")
	f.StringSliceVar(&s.message.Transports, "transport", nil, "send it to this `transport`, whatever the routing (repeats)")
	f.BoolVar(&s.inline, "inline", false, "handle it here and now, whatever the routing")
	f.StringVar(&s.message.Bus, "bus", "", "handle it on this `bus`")
	f.StringVar(&s.message.As, "as", "", "keep its result under this `name`, for later steps and the hook")
	f.StringVar(&s.message.ID, "id", "", "give it this `id`, which does not deduplicate")
	f.StringVar(&s.unique.Key, "unique-key", "", "store nothing if this `key` was sent within --unique-for")
	durationFlag(f, &s.unique.For, "unique-for", "the `duration` for which --unique-key holds")
	cmd.MarkFlagsRequiredTogether("unique-key", "unique-for")
	cmd.MarkFlagsMutuallyExclusive("transport", "inline")
	cmd.MarkFlagsMutuallyExclusive("delay", "at")
	cmd.MarkFlagsMutuallyExclusive("file", "id")
	cmd.MarkFlagsMutuallyExclusive("file", "unique-key")
	completeFlags(cmd, map[string]completer{"type": c.types, "then": c.types, "on-failure": c.types, "undo": c.types, "transport": c.transports, "bus": c.buses})
	return cmd
}

// isMessagesFile tells a forgotten --file from a type, which can look just like a path.
func isMessagesFile(arg string) bool {
	info, err := os.Stat(arg)
	return err == nil && !info.IsDir() && slices.Contains([]string{".json", ".jsonl", ".ndjson", ".csv", ".tsv"}, filepath.Ext(arg))
}

// checkGiven refuses a flag that is given but says nothing. It is most likely a script's unset
// variable, and to ignore it would lose a key's order or a flow's name.
func (s *stampFlags) checkGiven(cmd *cobra.Command, wait time.Duration) error {
	for name, unset := range map[string]bool{
		"key": s.message.Key == "", "flow": s.message.Flow == "", "undo": s.undo == "", "expires": s.message.Expires == 0, "wait": wait == 0,
	} {
		if unset && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s cannot be empty or zero", name)
		}
	}
	return nil
}

// parse returns a message that has only the stamps.
func (s *stampFlags) parse() (abi.Message, error) {
	m := s.message
	if s.inline {
		m.Transports = []string{}
	} else if m.Transports != nil && len(m.Transports) == 0 {
		return m, usagef("--transport needs a name; to skip routing, use --inline")
	}
	if s.unique != (abi.Unique{}) {
		m.Unique = &s.unique
	}
	for _, text := range s.then {
		step, err := parseStep(text)
		if err != nil {
			return m, usagef("--then %s: %w", console.Cut(text, 40), err)
		}
		m.Chain = append(m.Chain, step)
	}
	if s.onFailure != "" {
		hook, err := parseStep(s.onFailure)
		if err != nil {
			return m, usagef("--on-failure: %w", err)
		}
		m.OnFailure = &hook
	}
	if s.undo != "" {
		undo, err := parseStep(s.undo)
		if err != nil {
			return m, usagef("--undo: %w", err)
		}
		m.Undo = &undo
	}
	if !s.at.IsZero() {
		m.Delay = units.DelayUntil(s.at, time.Now())
	}
	m.Headers = map[string]string{}
	for _, text := range s.headers {
		at := strings.IndexAny(text, "=:")
		if at <= 0 {
			return m, usagef("--header %q: write it as NAME=VALUE", text)
		}
		name, value := text[:at], text[at+1:]
		if text[at] == ':' {
			value = strings.TrimLeft(value, " ")
		}
		if _, repeated := m.Headers[name]; repeated {
			return m, usagef("--header %s is given twice", name)
		}
		m.Headers[name] = value
	}
	return m, nil
}

// parseStep reads "TYPE BODY", "TYPE" or a whole message.
func parseStep(text string) (abi.Message, error) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "{") {
		return abijson.ParseMessage([]byte(text))
	}
	typ, body, _ := strings.Cut(text, " ")
	return parseMessage(typ, body)
}

func parseMessage(typ, body string) (abi.Message, error) {
	m := abi.Message{Type: typ}
	if strings.HasPrefix(typ, "{") {
		return m, errors.New("the type comes first, and then the body; to send a whole message, use --file")
	}
	if body == "" {
		return m, nil
	}
	value, err := parseJSON("body", body)
	m.Body = value
	return m, err
}

func parseJSON(what, text string) (abi.Value, error) {
	value, err := abijson.ParseValue([]byte(text))
	if is[*abijson.SyntaxError](err) {
		return nil, usagef(`the %s is not JSON: %w; write it as '{"id": 7}', or text as '"hello"'`, what, err)
	} else if err != nil {
		return nil, usagef("%s: %w", what, err)
	}
	return value, nil
}

// withStamps fills in what m leaves out.
func withStamps(m, stamps abi.Message) abi.Message {
	m.ID, m.Bus, m.As = cmp.Or(m.ID, stamps.ID), cmp.Or(m.Bus, stamps.Bus), cmp.Or(m.As, stamps.As)
	m.Delay, m.OnFailure, m.Unique = cmp.Or(m.Delay, stamps.Delay), cmp.Or(m.OnFailure, stamps.OnFailure), cmp.Or(m.Unique, stamps.Unique)
	m.Flow, m.Key = cmp.Or(m.Flow, stamps.Flow), cmp.Or(m.Key, stamps.Key)
	m.Undo, m.Expires = cmp.Or(m.Undo, stamps.Undo), cmp.Or(m.Expires, stamps.Expires)
	if m.Chain == nil {
		m.Chain = stamps.Chain
	}
	if m.Transports == nil {
		m.Transports = stamps.Transports
	}
	if len(stamps.Headers) > 0 {
		own := m.Headers
		m.Headers = maps.Clone(stamps.Headers)
		maps.Copy(m.Headers, own)
	}
	return m
}

func (c *cli) dispatchOne(ctx context.Context, bus *openedBus, m abi.Message) (abi.Receipt, error) {
	inline, err := check(bus, m)
	if err == nil && inline {
		err = bus.LoadPlugins(ctx)
	}
	if err != nil {
		return abi.Receipt{}, err
	}
	receipt, err := bus.Dispatch(ctx, m)
	switch {
	case receipt.ID == "":
	case c.json:
		c.printLine(abijson.AppendReceipt(nil, receipt))
	default:
		c.printReceipt(m, receipt, inline && err == nil)
	}
	if err == nil && !inline {
		sent := sentTypes{}
		sent.add(bus.Config, m)
		c.warnOfUnhandled(ctx, bus.Config, sent)
	}
	return receipt, err
}

// check is the bus's own check, for a process that exits once it has dispatched.
func check(bus *openedBus, m abi.Message) (inline bool, err error) {
	if inline, err = bus.Check(m); err != nil {
		return false, err
	}
	if m.IsFlow() || m.Signal != "" || m.Cancel != "" || m.Key != "" {
		err = checkStateLasts(bus)
	}
	return inline, cmp.Or(checkQueuesLast(bus, m), err)
}

func checkQueuesLast(bus *openedBus, m abi.Message) error {
	to := m.Transports
	if to == nil && m.Type != "" {
		to = bus.Route(m.Type)
	}
	for _, name := range to {
		if slices.Contains(bus.Config.Queues(), name) && bus.Config.Transport(name).Store.Scheme() == "memory" {
			return usagef("transport %q is memory://, so the message would be lost when this command exits; give it a dsn on a store, or use --inline", name)
		}
	}
	return nil
}

func checkStateLasts(bus *openedBus) error {
	if bus.Config.State.Scheme() == "memory" {
		return usagef("flows, signals and keys are kept in state, which is memory:// here and would be lost when this command exits; give it a dsn on a store")
	}
	return nil
}
