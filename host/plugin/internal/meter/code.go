package meter

const (
	// longestRun is about the most instructions on any path between two charges.
	longestRun = 1024
	// slowWeight is how many instructions one counts as if it may leave for Go.
	slowWeight = 32
	// A unit of fuel buys 1<<byteShift bytes of a bulk memory operation, or
	// 1<<elementShift elements of one on a table.
	byteShift, elementShift = 8, 4
	// smallBulk is the largest constant size that is not worth a charge of its own.
	smallBulk = 512
)

// A frame is a block, loop or if that is still open, or the function itself.
type frame struct {
	op byte
	// run is the longest run that reaches its end by a branch, and before is the
	// run at its start, where an if that is not taken goes on from.
	run, before int
	// id tells it from an earlier frame at the same depth.
	id int
}

// A coder rewrites function bodies. Its buffers serve one function after another.
type coder struct {
	*rewriter
	tick []byte // the code that charges one unit
	test []byte // the code that refuels if the fuel has run out

	out    []byte
	frames []frame
	opened int
	// run counts the instructions since the last charge, on the longest path here.
	run int
	// entered is false until the function's entry has been charged.
	entered  bool
	dispatch dispatcher
}

func newCoder(w *rewriter) *coder {
	c := &coder{rewriter: w}
	c.test = appendU32([]byte{opI32Sub, opGlobalSet}, w.fuelGlobal())
	c.test = appendU32(append(c.test, opGlobalGet), w.fuelGlobal())
	c.test = appendU32(append(c.test, opI32Const, 0, opI32LtS, opIf, typeVoid, opCall), w.refuelFunc())
	c.test = append(appendU32(append(c.test, opGlobalSet), w.fuelGlobal()), opEnd)
	c.tick = append(append(appendU32([]byte{opGlobalGet}, w.fuelGlobal()), opI32Const, 1), c.test...)
	return c
}

func (c *coder) function(out []byte, section *reader) []byte {
	r := section.sized()
	start := r.pos
	var locals uint64
	for range r.count() {
		locals += uint64(r.u32())
		r.valueType()
	}
	if c.locals += locals; locals > maxFunctionLocals || c.locals > maxModuleLocals {
		r.fail("more than %d locals in a function or %d in all", maxFunctionLocals, maxModuleLocals)
	}
	c.out = append(c.out[:0], r.since(start)...)
	c.frames, c.run, c.entered = c.frames[:0], 0, false
	c.dispatch.loop = 0
	c.open(opBlock)
	for len(c.frames) > 0 {
		c.instruction(&r)
	}
	r.finish()
	return appendSized(out, c.out)
}

func (c *coder) charge() {
	c.out = append(c.out, c.tick...)
	c.run, c.entered = 0, true
}

// chargeBySize charges for the bulk operation whose size is on top of the stack.
func (c *coder) chargeBySize(shift byte) {
	c.emit(opGlobalSet, c.sizeGlobal())
	c.emit(opGlobalGet, c.fuelGlobal())
	c.emit(opGlobalGet, c.sizeGlobal())
	c.out = append(append(c.out, opI32Const, shift, opI32ShrU), c.test...)
	c.emit(opGlobalGet, c.sizeGlobal())
}

func (c *coder) emit(op byte, index int) { c.out = appendU32(append(c.out, op), index) }

func (c *coder) open(op byte) {
	c.opened++
	c.frames = append(c.frames, frame{op: op, before: c.run, id: c.opened})
}

// branch records that the current run can go on at a label.
func (c *coder) branch(label uint32) {
	target := &c.frames[len(c.frames)-1-int(label)]
	if target.op != opLoop { // whose header charges anyway
		target.run = max(target.run, c.run)
	}
}

func (c *coder) instruction(r *reader) {
	if c.run++; c.run > longestRun {
		c.charge()
	}
	start := r.pos
	switch op := r.byte(); {
	case op >= opFirstNumeric && op <= opLastNumeric, op == opNop, op == opDrop, op == opSelect, op == opRefIsNull:
		c.out = append(c.out, op)
		return
	case op >= opLocalGet && op <= opLocalTee, op == opTableGet, op == opTableSet:
		r.u32()
	case op >= opFirstAccess && op <= opLastAccess:
		r.memoryAccess()
	case op == opI32Const:
		c.integer(r, start)
		return
	case r.constant(op):
	case op <= opCallIndirect:
		c.control(op, r)
		return
	case op == opGlobalGet, op == opGlobalSet:
		r.index("global", c.globals)
	case op == opSelectTyped:
		if n := r.byte(); n != 1 {
			r.fail("select has %d types", n)
		}
		r.valueType()
	case op == opMemorySize, op == opMemoryGrow:
		r.memoryIndex()
		c.run += slowWeight
	case op == opRefFunc:
		c.reference(r)
		return
	case op == opMisc:
		c.misc(r, false)
		return
	case op == opVector:
		r.vector()
	default:
		r.unsupported("instruction", op)
	}
	c.out = append(c.out, r.since(start)...)
}

// reference rewrites a ref.func to run once and then be read from a global. wazero
// allocates each time that one runs, and keeps it all for as long as the instance.
func (c *coder) reference(r *reader) {
	function := c.moved(r.index("function", len(c.funcs)))
	global := c.referenceGlobal(function)
	c.emit(opGlobalGet, global)
	c.out = appendU32(append(c.out, opRefIsNull, opIf, typeVoid, opRefFunc), function)
	c.emit(opGlobalSet, global)
	c.out = append(c.out, opEnd)
	c.emit(opGlobalGet, global)
	c.run += slowWeight
}

// integer rewrites an i32.const, and what follows if knowing the value helps it.
func (c *coder) integer(r *reader, start int) {
	value := r.signed(32)
	c.out = append(c.out, r.since(start)...)
	if !r.more() {
		return
	}
	switch r.src[r.pos] {
	case opLocalSet:
		c.jump(r, value)
	case opMisc:
		r.byte()
		c.misc(r, value >= 0 && value <= smallBulk)
	}
}

func (c *coder) control(op byte, r *reader) {
	// The entry's charge is put off to the first branch or call, since a loop that
	// comes before them, as in most Go functions, makes it needless.
	if !c.entered && op != opBlock && op != opLoop {
		c.charge()
	}
	start := r.pos - 1
	top := &c.frames[len(c.frames)-1]
	switch op {
	case opBlock, opLoop, opIf:
		void := c.blockType(op, r)
		c.open(op)
		if op == opLoop {
			c.charge()
			if void {
				c.findDispatcher(*r)
			}
		}
		return
	case opElse:
		if top.op != opIf {
			r.fail("else has no if")
		}
		top.op, top.run, c.run = opElse, max(top.run, c.run), top.before
	case opEnd:
		c.run = max(c.run, top.run)
		if top.op == opIf {
			c.run = max(c.run, top.before)
		}
		c.frames = c.frames[:len(c.frames)-1]
	case opBrIf:
		c.branch(r.index("label", len(c.frames)))
	case opBr:
		c.branch(r.index("label", len(c.frames)))
		c.run = 0
	case opBrTable:
		c.enter(start)
		for range r.count() + 1 {
			c.branch(r.index("label", len(c.frames)))
		}
		c.run = 0
	case opReturn, opUnreachable:
		c.run = 0
	case opCall:
		c.out = c.appendFunc(append(c.out, op), r)
		c.run += slowWeight
		return
	case opCallIndirect:
		r.index("type", len(c.types))
		r.u32() // table
		c.run += slowWeight
	default:
		r.unsupported("instruction", op)
	}
	c.out = append(c.out, r.since(start)...)
}

// blockType copies the start of a block and reports whether its type is the empty one.
func (c *coder) blockType(op byte, r *reader) (void bool) {
	t := r.signed(33)
	short := byte(t) & 0x7f
	switch {
	case t >= int64(len(c.types)):
		r.fail("type %d does not exist", t)
	case t < -64, t < 0 && short != typeVoid && typeNames[short] == "":
		r.unsupported("block type", short)
	}
	c.out = appendSigned(append(c.out, op), t)
	return t < 0 && short == typeVoid
}

// misc rewrites the rest of an instruction that starts with opMisc. If small is set,
// the top of the stack is known to be at most smallBulk.
func (c *coder) misc(r *reader, small bool) {
	op := r.u32()
	start := r.pos
	var shift byte
	switch op {
	case miscMemoryInit:
		r.u32()
		r.memoryIndex()
		shift = byteShift
	case miscMemoryCopy:
		r.memoryIndex()
		r.memoryIndex()
		shift = byteShift
	case miscMemoryFill:
		r.memoryIndex()
		shift = byteShift
	case miscTableInit, miscTableCopy:
		r.u32()
		r.u32()
		shift = elementShift
	case miscTableFill:
		r.u32()
		shift = elementShift
	case miscTableGrow:
		r.u32()
		c.emit(opCall, c.growTableFunc())
	case miscDataDrop, miscElemDrop, miscTableSize:
		r.u32()
	default:
		if op > miscTableFill {
			r.unsupported("instruction 0xfc", op)
		}
	}
	if shift != 0 && !small {
		c.chargeBySize(shift)
	}
	c.run += slowWeight
	c.out = append(append(c.out, opMisc, byte(op)), r.since(start)...)
}
