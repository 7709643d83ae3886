package meter

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
)

// The kinds of import and export.
const (
	kindFunc = iota
	kindTable
	kindMemory
	kindGlobal
)

const (
	typeI32       = 0x7f
	typeFuncref   = 0x70
	typeExternref = 0x6f
	typeFunc      = 0x60
	typeVoid      = 0x40
)

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstAccess  = 0x28 // i32.load
	opLastAccess   = 0x3e // i64.store32
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = opI32Eqz
	opI32Eqz       = 0x45
	opI32LtS       = 0x48
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opLastNumeric  = 0xc4 // i64.extend32_s
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
)

// The instructions after opMisc. Those below miscMemoryInit are conversions.
const (
	miscMemoryInit = 8 + iota
	miscDataDrop
	miscMemoryCopy
	miscMemoryFill
	miscTableInit
	miscElemDrop
	miscTableCopy
	miscTableGrow
	miscTableSize
	miscTableFill
)

// vector skips the rest of a SIMD instruction.
func (r *reader) vector() {
	start := r.pos
	op := r.u32()
	// wazero reads one byte of the opcode and runs what follows as instructions. That
	// is harmless only in the shortest form, where what follows is 0x01, a nop.
	if op > 0xff || r.pos-start != 1+int(op>>7) {
		r.unsupported("SIMD instruction", r.since(start))
	}
	switch {
	case op <= 0x0b, op == 0x5c, op == 0x5d: // loads and stores
		r.memoryAccess()
	case op == 0x0c, op == 0x0d: // const and shuffle
		r.bytes(16)
	case op >= 0x15 && op <= 0x22: // extract and replace a lane
		r.byte()
	case op >= 0x54 && op <= 0x5b: // load and store a lane
		r.memoryAccess()
		r.byte()
	}
}

func (r *reader) memoryAccess() {
	r.u32() // alignment
	r.u32() // offset
}

// memoryIndex reads the index of the one memory.
func (r *reader) memoryIndex() {
	if b := r.byte(); b != 0 {
		r.unsupported("memory index", b)
	}
}

// constant skips the operand of a constant, and reports whether op is one.
func (r *reader) constant(op byte) bool {
	switch op {
	case opI32Const:
		r.signed(32)
	case opI64Const:
		r.signed(64)
	case opF32Const:
		r.bytes(4)
	case opF64Const:
		r.bytes(8)
	case opRefNull:
		r.refType()
	default:
		return false
	}
	return true
}
