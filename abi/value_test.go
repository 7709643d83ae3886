package abi_test

import (
	"math"
	"math/big"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wasmbus/wasmbus/abi"
	"github.com/wasmbus/wasmbus/abi/abijson"
)

type order struct {
	ID       uint64 `json:"id"`
	Customer string `json:"customer"`
	Currency string `json:"currency"`
	Total    int64  `json:"total"`
	Items    []item `json:"items"`
}

type item struct {
	SKU      string `json:"sku"`
	Quantity int8   `json:"quantity"`
	Price    int64  `json:"price"`
}

var sampleOrder = order{1 << 40, "ada@example.com", "EUR", 0, []item{{"BOOK-1", 1, 1999}, {"PEN-22", 2, 250}, {"INK-333", 3, 700}}}

func fromJSON(t testing.TB, text string) abi.Value {
	t.Helper()
	v, err := abijson.ParseValue([]byte(text))
	require.NoError(t, err)
	return v
}

func decoded[T any](t testing.TB, text string) (v T) {
	t.Helper()
	require.NoError(t, fromJSON(t, text).Decode(&v), text)
	return v
}

func toJSON(t testing.TB, v any) string { return string(abijson.AppendValue(nil, valueOf(t, v))) }

type (
	Base struct {
		Shadowed string
		Promoted uint16 `json:"promoted,omitempty"`
	}
	label string
	// sink has a field for each way that the codec treats a type.
	sink struct {
		Base
		Shadowed int32
		Bool     bool `json:",omitempty"`
		I8       int8
		I16      int16 `cbor:"short" json:"ignored"`
		I        int   `json:"i,omitzero"`
		U8       uint8
		U32      uint32
		U64      uint64
		F32      float32
		F64      float64 `json:"f,omitempty"`
		Label    label   `json:"label,omitempty"`
		Bytes    []byte  `json:"bytes,omitempty"`
		Blob     []byte
		Hash     [4]byte
		Pair     [2]int16
		Grid     [][]uint16
		Orders   []order `json:"orders,omitempty"`
		Pointer  **item
		Optional *int             `json:"optional,omitempty"`
		Table    map[label]*item  `json:"table,omitempty"`
		ByNumber map[int8]string  `json:"by_number"`
		Zero     struct{ N int8 } `json:"zero,omitzero"`
		Row      row
		Skipped  int `json:"-"`
	}
	row struct {
		_    struct{} `cbor:",toarray"`
		A, B int
	}
)

func TestTheCodecAgreesWithFxamacker(t *testing.T) {
	reference, err := cbor.EncOptions{OmitEmpty: cbor.OmitEmptyGoValue}.EncMode()
	require.NoError(t, err)
	values := rapid.Make[sink]()
	rapid.Check(t, func(t *rapid.T) {
		v := values.Draw(t, "v")
		ours, err := abi.ValueOf(v)
		require.NoError(t, err)
		theirs, err := reference.Marshal(v)
		require.NoError(t, err)

		var ourTree, theirTree any
		require.NoError(t, cbor.Unmarshal(ours, &ourTree))
		require.NoError(t, cbor.Unmarshal(theirs, &theirTree))
		require.Equal(t, theirTree, ourTree)

		var got, want sink
		require.NoError(t, abi.Value(theirs).Decode(&got))
		require.NoError(t, cbor.Unmarshal(theirs, &want))
		require.Equal(t, want, got)

		var tree any
		require.NoError(t, ours.Decode(&tree))
		again, err := abi.ValueOf(tree)
		require.NoError(t, err)
		ourTree = nil
		require.NoError(t, cbor.Unmarshal(again, &ourTree))
		require.Equal(t, theirTree, ourTree)
	})
}

func TestValueOf(t *testing.T) {
	assert.Nil(t, valueOf(t, nil))
	assert.Equal(t, idBody, valueOf(t, idBody))
	for want, v := range map[string]any{
		`null`:                                 (*order)(nil),
		`{"a":1,"aa":2,"b":3}`:                 map[string]int{"b": 3, "aa": 2, "a": 1},
		`{"Raw":{"id":7},"None":null}`:         struct{ Raw, None abi.Value }{Raw: idBody},
		`"2026-01-02T15:04:05.678000001Z"`:     moment.Add(1),
		`["::1",18446744073709551616,25000.0]`: []any{netip.IPv6Loopback(), new(big.Int).Lsh(big.NewInt(1), 64), 25000.0},
		`{"Shadowed":"x","promoted":1}`:        struct{ *Base }{&Base{"x", 1}},
	} {
		assert.Equal(t, want, toJSON(t, v))
	}
}

func TestAValueThatContainsItselfIsRefused(t *testing.T) {
	type node struct{ Next *node }
	ring := &node{}
	ring.Next = ring
	var self any
	self = &self
	for _, v := range []any{ring, self} {
		_, err := abi.ValueOf(v)
		assert.Error(t, err)
	}
}

func TestDecode(t *testing.T) {
	assert.Equal(t, Base{"x", 2}, decoded[Base](t, `{"other":[{}],"shadowed":"x","PROMOTED":2}`))
	assert.Equal(t, []int64{25000, -1000, 9007199254740993, math.MinInt64},
		decoded[[]int64](t, `[25000.0,-1e3,9007199254740993.0,-9223372036854775808.0]`))
	assert.Equal(t, []float64{3, -3, 0.1, 1e20}, decoded[[]float64](t, `[3,-3,0.100000000000000000001,100000000000000000000]`))
	assert.Equal(t, object{"a": []any{int64(1), uint64(math.MaxUint64), 1.5, nil, "x"}}, decoded[any](t, `{"a":[1,18446744073709551615,1.5,null,"x"]}`))
	assert.Equal(t, moment, decoded[time.Time](t, `"2026-01-02T15:04:05.678Z"`))
	assert.Equal(t, netip.IPv6Loopback(), decoded[netip.Addr](t, `"::1"`))
	assert.Equal(t, idBody, decoded[struct{ Raw abi.Value }](t, `{"raw":{"id":7}}`).Raw)
	assert.Len(t, decoded[[]int](t, "["+strings.Repeat("0,", 200_000)+"0]"), 200_001)

	var chunked item
	require.NoError(t, abi.Value("\xbf\x7f\x61s\x62ku\xff\x7f\x61a\x61b\xff\xff").Decode(&chunked))
	assert.Equal(t, "ab", chunked.SKU)
}

func TestNothingLeavesTheTargetAlone(t *testing.T) {
	target := []int{1}
	require.NoError(t, abi.Value(nil).Decode(&target))
	require.NoError(t, fromJSON(t, "null").Decode(&target))
	assert.Equal(t, []int{1}, target)
	assert.Error(t, seven.Decode(target), "not a pointer")
}

func TestAWrongShapeNamesTheField(t *testing.T) {
	for text, want := range map[string]string{
		`[]`:                               "expected a map, got an array",
		`{"id":"7"}`:                       "id: expected an integer, got text",
		`{"id":-1}`:                        "id: the number is out of range for uint64",
		`{"id":18446744073709551616}`:      "id: the number is out of range for uint64",
		`{"total":9223372036854775808}`:    "total: the number is out of range for int64",
		`{"total":1e300}`:                  "total: the number is out of range for int64",
		`{"total":1.5}`:                    "total: expected an integer, got a number with a fraction",
		`{"total":1e-9999999}`:             "total: expected an integer, got a number with a fraction",
		`{"total":1.00000000000000000001}`: "total: expected an integer, got a number with a fraction",
		`{"customer":true}`:                "customer: expected text, got a boolean",
		`{"items":{}}`:                     "items: expected an array, got a map",
		`{"items":[{},{"quantity":128}]}`:  "items[1].quantity: the number is out of range for int8",
	} {
		err := fromJSON(t, text).Decode(new(order))
		assert.IsType(t, &abi.FieldError{}, err)
		assert.EqualError(t, err, want)
	}
}

func TestBodyDepthIsLimited(t *testing.T) {
	nested := func(n int) abi.Value { return append(slices.Repeat([]byte{0x81}, n), 0) }
	var tree any
	deepest := nested(abi.MaxBodyDepth)
	require.NoError(t, deepest.Check())
	require.NoError(t, deepest.Decode(&tree))
	assert.Equal(t, deepest, fromJSON(t, toJSON(t, tree)))
	assert.Zero(t, testing.AllocsPerRun(1, func() { _ = deepest.Check() }))

	_, fromTree := abi.ValueOf([]any{tree})
	_, fromRaw := abi.ValueOf([]any{deepest})
	_, parsed := abijson.ParseValue([]byte("[" + toJSON(t, tree) + "]"))
	over := nested(abi.MaxBodyDepth + 1)
	for _, err := range []error{over.Check(), over.Decode(&tree), fromTree, fromRaw, parsed} {
		assert.ErrorContains(t, err, "limit of 128")
	}
}

func TestInt(t *testing.T) {
	for _, n := range []int64{0, -1, 24, math.MaxInt64, math.MinInt64} {
		got, ok := abi.IntValue(n).Int()
		assert.True(t, ok)
		assert.Equal(t, n, got)
	}
	for _, v := range []abi.Value{nil, {1, 1}, fromJSON(t, "1.0"), fromJSON(t, "9223372036854775808")} {
		_, ok := v.Int()
		assert.False(t, ok, "%x", v)
	}
}

// Check accepts what fxamacker calls well-formed, and Decode nothing that Check refuses.
func FuzzValue(f *testing.F) {
	reference, err := cbor.DecOptions{MaxNestedLevels: abi.MaxBodyDepth, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32}.DecMode()
	require.NoError(f, err)
	f.Add([]byte(valueOf(f, sink{Orders: []order{sampleOrder}, Table: map[label]*item{"a": {}}})))
	f.Add([]byte(fromJSON(f, `{"I8":1.000000000000000000000001,"F32":100000000000000000000000}`)))
	f.Add([]byte("\xbf\x7f\x61a\xff\x9f\xc1\x01\xf9\x7e\x00\xff\x01\x5f\x41a\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		v := abi.Value(data)
		ours := v.Check()
		for _, target := range []any{new(any), new(sink), new(map[string][]time.Time)} {
			if err := v.Decode(target); err == nil && len(v) > 0 {
				require.NoError(t, ours)
			}
		}
		if len(v) > 0 && len(v) <= abi.MaxBodyDepth {
			theirs := reference.Wellformed(v)
			if theirs == nil || !strings.Contains(theirs.Error(), "invalid simple value") {
				require.Equal(t, theirs == nil, ours == nil, "%v, %v", ours, theirs)
			}
		}
	})
}

func BenchmarkOrder(b *testing.B) {
	body := valueOf(b, sampleOrder)
	b.ReportAllocs()
	for b.Loop() {
		var o order
		if err := body.Decode(&o); err != nil {
			b.Fatal(err)
		}
		body, _ = abi.ValueOf(&o)
	}
}
