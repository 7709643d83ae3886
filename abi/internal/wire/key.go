package wire

import "encoding/binary"

// A Key is a map key made ready to be matched and written a word at a time. In
// Wasm the calls that compare or copy bytes cost more than the work they do.
type Key struct {
	Name string
	// size is the length of the encoding, or 0 if that does not fit in the words.
	size         int
	words, masks [2]uint64
}

// NewKey prepares name.
func NewKey(name string) Key {
	var encoded, mask [16]byte
	k := Key{Name: name}
	if len(name) >= len(encoded) {
		return k
	}
	k.size = copy(encoded[:], AppendText(nil, name))
	for i := range k.size {
		mask[i] = 0xff
	}
	for i := range k.words {
		k.words[i], k.masks[i] = binary.LittleEndian.Uint64(encoded[8*i:]), binary.LittleEndian.Uint64(mask[8*i:])
	}
	return k
}

// NextIs moves to the value of a map's next entry if it can tell at a glance that
// the entry has the key k. Otherwise it reads nothing.
func (r *Reader) NextIs(c *Cursor, k *Key) bool {
	rest := r.Data[r.Pos:]
	if len(rest) < 8 || k.size == 0 || c.Index+1 == c.Len || binary.LittleEndian.Uint64(rest)&k.masks[0] != k.words[0] {
		return false
	}
	if k.size > 8 && (len(rest) < 16 || binary.LittleEndian.Uint64(rest[8:])&k.masks[1] != k.words[1]) {
		return false
	}
	c.Index++
	r.Pos += k.size
	return true
}

// Key appends k.
func (w *Writer) Key(k *Key) {
	end := len(w.Buf)
	if k.size == 0 || cap(w.Buf)-end < 16 {
		w.Buf = AppendText(w.Buf, k.Name)
		return
	}
	// The encoders own the spare capacity of their buffers, so they may write past the key.
	spare := w.Buf[end : end+16]
	binary.LittleEndian.PutUint64(spare, k.words[0])
	binary.LittleEndian.PutUint64(spare[8:], k.words[1])
	w.Buf = w.Buf[:end+k.size]
}
