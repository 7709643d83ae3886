package wasmbus

import (
	"context"

	"github.com/wasmbus/wasmbus/internal/product/export"
)

// ErrNotParked is how [Bus.ExportParked] says that no parked message has the id.
var ErrNotParked = export.ErrNotParked

// ExportParked returns a scenario file that runs a parked message as it last ran, and that
// fails until its handler is mended. If its plugin has RecordFailures, the file also holds what
// the handler was told, which may be customers' data.
//
// It looks in the failure transports named, or else in all of them, and writes a test for each
// message that has the id. The error is a [*host.InvalidError] for bytes that are not a message.
func (b *Bus) ExportParked(ctx context.Context, id string, transports ...string) ([]byte, error) {
	if len(transports) == 0 {
		transports = b.FailureTransports()
	}
	return export.Scenario(ctx, b.app, transports, id)
}
