package meter

// A dispatcher is how the Go compiler spells goto, which Wasm lacks:
//
//	loop
//	  block block ... block
//	    local.get $pc
//	    br_table ...
//
// and, for each jump, "i32.const N; local.set $pc; br LOOP". If the table sends N to
// the end of a block that is still open, a branch straight to that block does the
// same without the table, and without the loop's charge. It is always a forward
// branch, so it cannot make a cycle.
type dispatcher struct {
	loop   int // the id of the loop's frame, or 0 if there is none
	depth  int // its place among the frames
	blocks int
	local  uint32
	labels []uint32
	table  int // the offset of its br_table
}

// findDispatcher looks ahead from the header of the loop that was just opened.
func (c *coder) findDispatcher(r reader) {
	blocks := 0
	op := r.byte()
	for ; op == opBlock; op = r.byte() {
		if r.byte() != typeVoid {
			return
		}
		blocks++
	}
	if op != opLocalGet {
		return
	}
	local := r.u32()
	table := r.pos
	if r.byte() != opBrTable {
		return
	}
	labels := c.dispatch.labels[:0]
	for range r.count() + 1 {
		labels = append(labels, r.u32())
	}
	c.dispatch = dispatcher{loop: c.opened, depth: len(c.frames) - 1, blocks: blocks, local: local, labels: labels, table: table}
}

// jump is called between an i32.const and a local.set. If they start a forward jump
// through the dispatcher, it consumes the rest and writes a direct branch.
func (c *coder) jump(r *reader, value int64) {
	d, ahead := &c.dispatch, *r
	if d.loop == 0 || value < 0 || value >= int64(len(d.labels)) {
		return
	}
	ahead.byte()
	if ahead.u32() != d.local || ahead.byte() != opBr {
		return
	}
	innermost := len(c.frames) - 1
	if d.depth > innermost || int64(ahead.u32()) != int64(innermost-d.depth) || int64(d.labels[value]) >= int64(d.blocks) {
		return
	}
	// The blocks were opened right after the loop, so their ids follow its own.
	nth := d.blocks - int(d.labels[value])
	if target := d.depth + nth; target <= innermost && c.frames[target].id == d.loop+nth {
		c.emit(opLocalSet, int(d.local))
		c.emit(opBr, innermost-target)
		c.branch(uint32(innermost - target))
		c.run = 0
		*r = ahead
	}
}

// enter is called before the br_table at an offset. A Go function is nearly always
// entered with a $pc of 0, which a test sends on its way sooner than the table does.
func (c *coder) enter(offset int) {
	if d := &c.dispatch; d.loop != 0 && d.table == offset && int64(d.labels[0]) < int64(d.blocks) {
		c.out = append(c.out, opI32Eqz)
		c.emit(opBrIf, int(d.labels[0]))
		c.emit(opLocalGet, int(d.local))
	}
}
