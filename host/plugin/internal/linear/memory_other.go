//go:build !unix

package linear

func (m *Memory) reserve() error { return nil }

func (m *Memory) grow(size uint64) error {
	if have := uint64(len(m.buf)); size > have {
		larger := make([]byte, min(max(size, have+have/2), m.limit))
		copy(larger, m.buf)
		m.buf = larger
	}
	return nil
}

func (m *Memory) release() {}
