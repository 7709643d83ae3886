//go:build unix

package linear

import "golang.org/x/sys/unix"

// Address space for the whole limit is reserved at the start. So growth copies nothing,
// untouched pages cost nothing, and the garbage collector's pacing never counts guests.
func (m *Memory) reserve() (err error) {
	m.buf, err = unix.Mmap(-1, 0, int(m.limit), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err
}

func (m *Memory) grow(size uint64) error {
	if size == 0 {
		return nil
	}
	return unix.Mprotect(m.buf[:size], unix.PROT_READ|unix.PROT_WRITE)
}

func (m *Memory) release() { _ = unix.Munmap(m.buf) }
