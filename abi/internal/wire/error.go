// Package wire reads and writes CBOR without reflection. A Reader or a Writer
// keeps its first error and is harmless after it, so callers check once, at the end.
package wire

import (
	"strconv"
	"strings"
)

// An Error is a mistake and the path to it.
type Error struct{ Field, Reason string }

// InKey records that the mistake lies under that key of a map.
func (e *Error) InKey(key string) {
	plain := func(c rune) bool {
		return c == '_' || c == '-' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
	}
	if key == "" || strings.ContainsFunc(key, func(c rune) bool { return !plain(c) }) {
		key = strconv.Quote(clip(key))
	}
	e.prefix(key)
}

// InIndex records that the mistake lies at that index of an array.
func (e *Error) InIndex(i int) { e.prefix("[" + strconv.Itoa(i) + "]") }

func (e *Error) prefix(step string) {
	if e.Field != "" && e.Field[0] != '[' {
		step += "."
	}
	e.Field = clip(step + e.Field)
}

// clip keeps deep or hostile input from making a huge error.
func clip(s string) string {
	const longest = 200
	if len(s) <= longest {
		return s
	}
	return strings.ToValidUTF8(s[:longest], "") + "…"
}

// TooDeep is the reason given for nesting past limit.
func TooDeep(limit int) string {
	return "nests deeper than the limit of " + strconv.Itoa(limit)
}
