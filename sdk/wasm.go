//go:build wasip1

package sdk

import (
	"log/slog"
	"runtime"
	"sync"
	"unsafe"
)

//go:wasmimport wasmbus_v1 read
func hostRead(ptr unsafe.Pointer, size uint32)

//go:wasmimport wasmbus_v1 reply
func hostReply(ptr unsafe.Pointer, size uint32)

//go:wasmimport wasmbus_v1 call
func hostCall(ptr unsafe.Pointer, size uint32) uint32

var (
	instance server
	// pending is held from a call to its read, as allocating in between can switch
	// to a goroutine whose own call would replace the answer.
	pending sync.Mutex
)

func init() {
	exchange = func(request []byte) []byte {
		pending.Lock()
		defer pending.Unlock()
		return read(hostCall(unsafe.Pointer(&request[0]), uint32(len(request))))
	}
	slog.SetDefault(logger)
}

//go:wasmexport wasmbus_describe
func describe() { reply(instance.describe()) }

//go:wasmexport wasmbus_handle
func handle(size uint32) {
	pending.Lock()
	request := read(size)
	pending.Unlock()
	// Nothing runs between calls, so this is the garbage collector's turn.
	runtime.Gosched()
	reply(instance.handle(request))
}

func read(size uint32) []byte {
	data := make([]byte, size)
	hostRead(unsafe.Pointer(unsafe.SliceData(data)), size)
	return data
}

func reply(data []byte) {
	pending.Lock()
	hostReply(unsafe.Pointer(&data[0]), uint32(len(data)))
	pending.Unlock()
}
