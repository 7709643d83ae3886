package meter

import "math"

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

// data rewrites the data section. Go's linker starts a new segment after every few
// zeros, and tens of thousands of them are most of what an instance costs to start,
// so neighbours are joined where the gap between them would be zeros anyway.
func (w *rewriter) data(r *reader) []byte {
	var segments []segment
	var written, padding int64 // the highest address so far, and the zeros added
	for range r.count() {
		s := w.segment(r)
		if n := len(segments); n > 0 && !w.keepSegments && s.start >= written {
			last := &segments[n-1]
			if gap := s.start - written; last.end() == written && gap <= maxGap && padding+gap <= maxPadding {
				last.content = append(append(last.content, make([]byte, gap)...), s.content...)
				written, padding = s.end(), padding+gap
				continue
			}
		}
		if written = max(written, s.end()); s.start < 0 {
			written = math.MaxInt64
		}
		segments = append(segments, s)
	}
	out := appendU32(nil, len(segments))
	for _, s := range segments {
		out = appendSized(append(out, s.head...), s.content)
	}
	return out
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
