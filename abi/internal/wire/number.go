package wire

import (
	"math"
	"math/big"
	"strconv"
)

// The tags of numbers.
const (
	TagBignum         = 2
	TagNegativeBignum = 3
	TagDecimal        = 4
)

// MaxDigits bounds the numbers that are converted to or from decimal, which takes
// more than linear time.
const MaxDigits = 10000

// Int reads an integer that is encoded as one.
func (r *Reader) Int() int64 {
	first, n := r.Head()
	switch {
	case first >= Bytes:
		r.Mismatch("an integer", first)
	case n > math.MaxInt64:
		r.Fail("the integer does not fit in 64 bits")
	case first >= Negative:
		return ^int64(n)
	default:
		return int64(n)
	}
	return 0
}

// Count reads an integer from 0 to limit.
func (r *Reader) Count(limit int64) int64 {
	n := r.Int()
	if n < 0 || n > limit {
		r.Fail("expected an integer from 0 to " + strconv.FormatInt(limit, 10) + ", got " + strconv.FormatInt(n, 10))
		return 0
	}
	return n
}

// IsFloat reports whether an item that starts with first is a float.
func IsFloat(first byte) bool { return first >= Float16 && first <= Float64 }

// FloatOf returns the float that has this head.
func FloatOf(first byte, bits uint64) float64 {
	switch first {
	case Float64:
		return math.Float64frombits(bits)
	case Float32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	var f float64
	switch exp, frac := int(bits>>10&31), float64(bits&1023); {
	case exp == 0:
		f = math.Ldexp(frac, -24)
	case exp < 31:
		f = math.Ldexp(frac+1024, exp-25)
	case frac == 0:
		f = math.Inf(1)
	default:
		return math.NaN()
	}
	if bits&0x8000 != 0 {
		return -f
	}
	return f
}

// Decimal reads an integer, a bignum or a decimal fraction, as mantissa × 10^exp.
// For any other item it returns nil and reads nothing.
func (r *Reader) Decimal() (mantissa *big.Int, exp int) {
	ahead := *r
	if first, tag := ahead.Head(); first&MajorMask != Tag || tag != TagDecimal {
		ahead = *r
		mantissa = ahead.bigInt()
	} else if pair := ahead.Array(); ahead.Next(&pair) {
		if e := ahead.Int(); e > -1<<30 && e < 1<<30 && ahead.Next(&pair) {
			if mantissa, exp = ahead.bigInt(), int(e); ahead.Next(&pair) {
				return nil, 0
			}
		}
	}
	if mantissa == nil || ahead.Err != nil {
		return nil, 0
	}
	r.Pos = ahead.Pos
	return mantissa, exp
}

func (r *Reader) bigInt() *big.Int {
	first, arg := r.Head()
	n, major := new(big.Int), first&MajorMask
	switch {
	case major <= Negative:
		n.SetUint64(arg)
	case major == Tag && (arg == TagBignum || arg == TagNegativeBignum):
		magnitude := r.Bytes()
		if len(magnitude) > MaxDigits/2 {
			return nil
		}
		n.SetBytes(magnitude)
	default:
		return nil
	}
	if major == Negative || major == Tag && arg == TagNegativeBignum {
		n.Not(n)
	}
	return n
}

// AppendBigInt appends n as an integer if it fits in one, or else as a bignum.
func AppendBigInt(dst []byte, n *big.Int) []byte {
	major, tag := Uint, uint64(TagBignum)
	if n.Sign() < 0 {
		major, tag, n = Negative, TagNegativeBignum, new(big.Int).Not(n)
	}
	if n.IsUint64() {
		return AppendHead(dst, major, n.Uint64())
	}
	return AppendBytes(AppendHead(dst, Tag, tag), n.Bytes())
}
