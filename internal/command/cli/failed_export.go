package cli

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/wasmbus/wasmbus"
)

func (f *failed) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export ID",
		Short: "Print a test that runs a parked message as it ran",
		Example: `  wasmbus failed export 019b54a2-7c1e-7f30-9d2a-5b8e41c07a63 > bug.test.yaml
  wasmbus test bug.test.yaml`,
		Args:              arguments(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: f.in(func(ctx context.Context, bus *openedBus, transports, args []string) error {
			if args[0] == "" {
				return errEmptyID
			}
			scenario, err := bus.ExportParked(ctx, args[0], transports...)
			switch {
			case errors.Is(err, wasmbus.ErrNotParked):
				return notFound(args[0], transports)
			case err != nil:
				return err
			case f.json:
				line, err := json.Marshal(map[string]string{"scenario": string(scenario)})
				f.printLine(line)
				return err
			}
			_, err = f.out.Write(scenario)
			return err
		}),
	}
}
