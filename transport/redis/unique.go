package redis

import (
	"context"

	"github.com/wasmbus/wasmbus/transport"
	"github.com/wasmbus/wasmbus/transport/internal/remote"
)

var (
	listUniqueScript = script(readOnly, "state", "listunique")
	setUniqueScript  = script(unlessFull, "state", "setunique")
)

// ListUnique implements [transport.UniqueLister]. All queues share one set, so it scans them all.
func (s *store) ListUnique(ctx context.Context, queue string, visit func([]transport.UniqueKey) error) error {
	const scanEnds = "0" // the cursor with which a scan both starts and ends
	for cursor := scanEnds; ; {
		r, err := s.run(ctx, "listing unique keys", listUniqueScript, cursor)
		if err != nil {
			return err
		}
		var page []transport.UniqueKey
		for i := 1; i < len(r); i++ {
			found := r.list(i)
			if typ, key, ok := remote.CutUniqueName(found.text(0), queue); ok {
				page = append(page, transport.UniqueKey{Type: typ, Key: key, ID: found.text(1), For: found.duration(2)})
			}
		}
		if len(page) > 0 {
			if err := visit(page); err != nil {
				return err
			}
		}
		if cursor = r.text(0); cursor == scanEnds {
			return nil
		}
	}
}

// SetUnique implements [transport.UniqueSetter].
func (s *store) SetUnique(ctx context.Context, queue string, keys []transport.UniqueKey) error {
	var args []any
	for _, k := range keys {
		args = append(args, remote.UniqueName(queue, k.Type, k.Key), k.ID, remote.Micros(k.For))
	}
	_, err := s.run(ctx, "storing unique keys", setUniqueScript, args...)
	return err
}
