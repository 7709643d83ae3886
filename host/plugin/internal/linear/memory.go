// Package linear backs a guest's linear memory, up to a limit.
package linear

import (
	"errors"
	"sync/atomic"

	"github.com/tetratelabs/wazero/experimental"
)

// ErrLimit is what a [Memory] panics with when it cannot grow. wazero recovers it,
// so the guest stops where it asked, and the error has that stack.
var ErrLimit = errors.New("out of memory")

// A Memory is the allocator for one instance, and the memory that it allocates.
type Memory struct {
	limit uint64
	size  atomic.Int64
	buf   []byte
}

// New returns a memory of the given size that can grow to limit. It must be freed.
func New(size, limit uint64) (*Memory, error) {
	m := &Memory{limit: limit}
	if err := m.reserve(); err != nil {
		return nil, err
	}
	if err := m.grow(size); err != nil {
		m.Free()
		return nil, err
	}
	m.size.Store(int64(size))
	return m, nil
}

// Allocate implements [experimental.MemoryAllocator].
func (m *Memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

// Reallocate implements [experimental.LinearMemory].
func (m *Memory) Reallocate(size uint64) []byte {
	if size > m.limit {
		panic(ErrLimit)
	}
	if err := m.grow(size); err != nil {
		panic(errors.Join(ErrLimit, err))
	}
	m.size.Store(int64(size))
	return m.buf[:size:size]
}

// Size returns the bytes in use. It can be called while the guest runs.
func (m *Memory) Size() int64 { return m.size.Load() }

// Free gives the memory back. No view of it may be used afterwards.
func (m *Memory) Free() {
	if m.buf != nil {
		m.release()
		m.buf = nil
	}
	m.size.Store(0)
}
