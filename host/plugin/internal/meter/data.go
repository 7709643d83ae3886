package meter

import (
	"cmp"
	"math"
	"slices"
)

const (
	// maxGap is the most zeros that are written to join two data segments, and
	// maxPadding the most in a module.
	maxGap     = 1 << 10
	maxPadding = 16 << 20
)

type segment struct {
	head    []byte // its kind and its place
	content []byte
	// start is its address, or -1 if that is not a plain constant.
	start int64
}

func (s *segment) end() int64 { return s.start + int64(len(s.content)) }

func (w *rewriter) data(r *reader) []byte {
	var segments []segment
	for range r.count() {
		segments = append(segments, w.segment(r))
	}
	if !w.keepSegments {
		segments = join(segments)
	}
	out := appendU32(nil, len(segments))
	for _, s := range segments {
		out = appendSized(append(out, s.head...), s.content)
	}
	return out
}

// join merges neighbours. Go's linker starts a new segment after every few zeros, and
// tens of thousands of them are most of what an instance costs to start. If any two
// might overlap then their order matters, and all are left as they are.
func join(segments []segment) (joined []segment) {
	var padding int64
	for _, s := range slices.SortedFunc(slices.Values(segments), func(a, b segment) int { return cmp.Compare(a.start, b.start) }) {
		if s.start < 0 {
			return segments
		}
		if len(joined) > 0 {
			last := &joined[len(joined)-1]
			gap := s.start - last.end()
			if gap < 0 {
				return segments
			}
			if gap <= maxGap && padding+gap <= maxPadding {
				last.content = append(append(last.content, make([]byte, gap)...), s.content...)
				padding += gap
				continue
			}
		}
		joined = append(joined, s)
	}
	return joined
}

func (w *rewriter) segment(r *reader) segment {
	const plain, passive, hasMemory = 0, 1, 2
	kind := r.index("kind of data segment", 3)
	s := segment{head: appendU32(nil, kind), start: -1}
	if kind == hasMemory {
		s.head = appendU32(s.head, r.u32())
	}
	if ahead := *r; kind == plain && ahead.byte() == opI32Const {
		if start := ahead.signed(32); start <= math.MaxInt32 && ahead.byte() == opEnd {
			s.start = start
		}
	}
	if kind != passive {
		s.head = w.expression(s.head, r)
	}
	content := r.bytes(r.count())
	s.content = content[:len(content):len(content)] // so that appending leaves the original alone
	return s
}
