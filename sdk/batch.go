package sdk

import (
	"time"

	"github.com/wasmbus/wasmbus/abi"
)

// An Item is one message of a batch. It succeeds unless it is failed.
type Item[B any] struct {
	*Context
	Body B
}

// Fail makes err this message's answer, as if a handler had returned it. It does
// nothing if err is nil or the message has already failed.
func (it Item[B]) Fail(err error) { it.fail(err) }

// Return sets this message's result.
func (it Item[B]) Return(result any) { it.setResult(result) }

// HandleBatch registers fn for up to size messages at once, gathered for at most
// wait. Each is acked or retried alone. One whose body has the wrong shape fails for
// good and is left out. An error from fn fails all that have not failed already.
func HandleBatch[B any](typ string, size int, wait time.Duration, fn func(items []Item[B]) error, opts ...Option) {
	Require("batch")
	batch := Option{func(s *abi.HandlerSpec) { s.Batch = &abi.Batch{Size: size, Wait: wait} }}
	register(typ, append([]Option{batch}, opts...), func(calls []Context) {
		items := make([]Item[B], 0, len(calls))
		for i := range calls {
			item := Item[B]{Context: &calls[i]}
			if err := decodeBody(item.Context, &item.Body); err != nil {
				item.fail(err)
			} else {
				items = append(items, item)
			}
		}
		if len(items) == 0 {
			return
		}
		err := fn(items)
		for i := range calls {
			calls[i].fail(err)
		}
	})
}
