//go:build wasip1

// Command plain is the guest of the plain baseline: fxamacker's codec, and a buffer
// that the host reaches directly. It has no SDK and no envelope to pay for.
package main

import (
	"unsafe"

	"github.com/fxamacker/cbor/v2"

	"github.com/wasmbus/wasmbus/bench/order"
)

var buffer [1024]byte

//go:wasmexport buffer
func address() unsafe.Pointer { return unsafe.Pointer(&buffer) }

// price replaces the order in the buffer with the priced one, and returns its size.
//
//go:wasmexport price
func price(size uint32) uint32 {
	var o order.Order
	if err := cbor.Unmarshal(buffer[:size], &o); err != nil {
		panic(err)
	}
	priced, err := cbor.Marshal(o.Priced())
	if err != nil {
		panic(err)
	}
	return uint32(copy(buffer[:], priced))
}

func main() {}
