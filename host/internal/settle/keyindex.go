package settle

import "github.com/wasmbus/wasmbus/transport"

// maxScanned is the length up to which a list is searched item by item. Most runs read and write
// no more keys than that, and so never pay for a map.
const maxScanned = 8

// A keyIndex has the last position of each key in a list. It is nil until the list gets long.
// Its methods are given the list as its length and a function that returns an item's key.
type keyIndex map[transport.Key]int

// addLast notes the item that has just been appended.
func (x *keyIndex) addLast(length int, keyAt func(int) transport.Key) {
	switch {
	case *x != nil:
		(*x)[keyAt(length-1)] = length - 1
	case length > maxScanned:
		*x = keyIndex{}
		for i := range length {
			(*x)[keyAt(i)] = i
		}
	}
}

// find returns the last position of a key, or -1.
func (x keyIndex) find(key transport.Key, length int, keyAt func(int) transport.Key) int {
	if i, ok := x[key]; ok {
		return i
	}
	for i := length - 1; x == nil && i >= 0; i-- {
		if keyAt(i) == key {
			return i
		}
	}
	return -1
}
