package exectrace

// The types of a thread's events.
const (
	procsChange = iota + 9
	procStart
	procStop
	procSteal
	procStatus
	goCreate
	goCreateSyscall
	goStart
	goDestroy
	goDestroySyscall
	goStop
	goBlock
	goUnblock
	goSyscallBegin
	goSyscallEnd
	goSyscallEndBlocked
	goStatus
	stwBegin
	stwEnd
	gcActive
	gcBegin
	gcEnd
	sweepActive
	sweepBegin
	sweepEnd
	assistActive
	assistBegin
	assistEnd
	heapAlloc
	heapGoal
	goLabel
	taskBegin
	taskEnd
	regionBegin
	regionEnd
	userLog
	goSwitch
	goSwitchDestroy
	goCreateBlocked
	goStatusStack
)

// arguments counts each type's numbers, its time included. Those from 128 up are of GODEBUG=traceallocfree.
var arguments = [256]int8{
	procsChange: 3, procStart: 3, procStop: 1, procSteal: 4, procStatus: 3, goCreate: 4, goCreateSyscall: 2, goStart: 3, goDestroy: 1, goDestroySyscall: 1,
	goStop: 3, goBlock: 3, goUnblock: 4, goSyscallBegin: 3, goSyscallEnd: 1, goSyscallEndBlocked: 1, goStatus: 4, stwBegin: 3, stwEnd: 1,
	gcActive: 2, gcBegin: 3, gcEnd: 2, sweepActive: 2, sweepBegin: 2, sweepEnd: 3, assistActive: 2, assistBegin: 2, assistEnd: 1, heapAlloc: 2, heapGoal: 2,
	goLabel: 2, taskBegin: 5, taskEnd: 3, regionBegin: 4, regionEnd: 4, userLog: 5, goSwitch: 3, goSwitchDestroy: 3, goCreateBlocked: 4, goStatusStack: 5,
	128: 4, 129: 4, 130: 2, 131: 3, 132: 3, 133: 2, 134: 3, 135: 3, 136: 2,
}

// The states of a core.
const (
	coreRunning = iota + 1
	coreIdle
	coreSyscall
	coreAbandoned // in a system call, on a thread that is not known
)

const mostCores = 1 << 16

// advance passes on a thread's next event, unless that must wait for another thread's.
func (d *decoder) advance(t *thread) bool {
	switch t.kind {
	case procStart, procStop, procSteal, procStatus:
		return d.advanceCore(t)
	case goStart, goUnblock, goSwitch, goSwitchDestroy:
		return d.wake(t)
	case goStop, goBlock, goDestroy, goDestroySyscall, goSyscallBegin, goSyscallEnd, goSyscallEndBlocked:
		return d.leave(t)
	case goCreate, goCreateBlocked, goCreateSyscall, goStatus, goStatusStack:
		d.declareGoroutine(t)
	case gcActive, gcBegin, gcEnd:
		if d.collection != 0 && t.args[0] != d.collection {
			return false
		}
		d.collection = t.args[0] + 1
		d.note(t)
	default:
		d.note(t)
	}
	return true
}

// core returns a core's position, which is a spare one for an id that cannot be.
func (d *decoder) core(id uint64) *position {
	if id >= mostCores {
		return new(position)
	}
	for uint64(len(d.cores)) <= id {
		d.cores = append(d.cores, position{})
	}
	return &d.cores[id]
}

func (d *decoder) follows(p position, state uint8, sequence uint64) bool {
	return p.state == state && p.generation == uint32(d.gen.number) && p.sequence+1 == sequence
}

func (d *decoder) fresh(state uint8) position {
	return position{generation: uint32(d.gen.number), state: state}
}

func (d *decoder) release(t *thread, p int) {
	d.begin(t, Release).P = p
	d.emit()
}

func (d *decoder) advanceCore(t *thread) bool {
	id, sequence := t.args[0], t.args[1]
	if t.kind == procStop {
		d.core(uint64(t.p)).state = coreIdle
		d.release(t, t.p)
		t.p = -1
		return true
	}
	if id >= mostCores {
		d.fail(errFormat)
	}
	switch c := d.core(id); t.kind {
	case procStatus:
		state := uint8(t.args[1])
		if state == coreRunning || state == coreSyscall {
			t.p = int(id)
		} else if state == coreAbandoned && c.state == coreSyscall {
			state = coreSyscall
		}
		*c = d.fresh(state)
	case procStart:
		if !d.follows(*c, coreIdle, sequence) || t.p >= 0 {
			return false
		}
		c.state, c.sequence, t.p = coreRunning, sequence, int(id)
	case procSteal:
		held := d.follows(*c, coreSyscall, sequence)
		if !held && !d.follows(*c, coreAbandoned, sequence) {
			return false
		}
		c.state, c.sequence = coreIdle, sequence
		if held {
			d.release(t, int(id))
			d.thread(t.args[2]).p = -1
			return true
		}
	}
	d.tick(t.time)
	return true
}

func (d *decoder) change(t *thread, g uint64, to State) *Event {
	e := d.begin(t, Change)
	e.G, e.By, e.State = g, t.g, to
	return e
}

// set changes the state of a thread's own goroutine.
func (d *decoder) set(t *thread, to State) *Event {
	p, ok := d.goroutines[t.g]
	p.state = uint8(to)
	if !ok {
		d.fail(errFormat)
	} else if to == Gone {
		delete(d.goroutines, t.g)
	} else {
		d.goroutines[t.g] = p
	}
	return d.change(t, t.g, to)
}

func (d *decoder) wake(t *thread) bool {
	g, from, to := t.args[0], Waiting, Running
	switch t.kind {
	case goStart:
		from = Runnable
	case goUnblock:
		to = Runnable
	}
	p := d.goroutines[g]
	if !d.follows(p, uint8(from), t.args[1]) {
		return false
	}
	p.state, p.sequence = uint8(to), t.args[1]
	d.goroutines[g] = p
	if from == Waiting {
		if e := d.change(t, g, Runnable); t.kind == goUnblock {
			e.Stack = d.stack(t.args[2])
		}
		d.emit()
	}
	if t.kind == goSwitch || t.kind == goSwitchDestroy { // from one coroutine straight to another
		left := Waiting
		if t.kind == goSwitchDestroy {
			left = Gone
		}
		d.set(t, left)
		d.emit()
		t.g = 0
	}
	if to == Running {
		d.change(t, g, Running)
		d.emit()
		t.g = g
	}
	return true
}

func (d *decoder) leave(t *thread) bool {
	c := d.core(uint64(t.p))
	switch t.kind {
	case goSyscallBegin: // no other thread can act on a goroutine in a system call, so its position stays
		c.state, c.sequence = coreSyscall, t.args[0]
		d.change(t, t.g, Syscall).Stack = d.stack(t.args[1])
		d.emit()
		return true
	case goSyscallEnd:
		c.state = coreRunning
		d.change(t, t.g, Running)
		d.emit()
		return true
	case goSyscallEndBlocked:
		if c.state == coreSyscall {
			return false // its core has yet to be taken
		}
		d.set(t, Runnable)
	case goStop, goBlock:
		to := Runnable
		if t.kind == goBlock {
			to = Waiting
		}
		e := d.set(t, to)
		e.Text, e.Stack = d.gen.strings[t.args[0]], d.stack(t.args[1])
	case goDestroySyscall:
		c.state = coreAbandoned
		if t.p >= 0 {
			d.release(t, t.p)
		}
		d.set(t, Gone)
		t.p = -1
	case goDestroy:
		d.set(t, Gone)
	}
	d.emit()
	t.g = 0
	return true
}

// declareGoroutine is for the events that say that a goroutine exists.
func (d *decoder) declareGoroutine(t *thread) {
	g := t.args[0]
	e := d.change(t, g, Runnable)
	switch e.Kind = Create; t.kind {
	case goCreateSyscall: // a call from C
		e.State, t.g = Syscall, g
	case goCreate, goCreateBlocked:
		e.Start, e.Stack = d.stack(t.args[1]), d.stack(t.args[2])
		if t.kind == goCreateBlocked {
			e.State = Waiting
		}
	default:
		e.Kind, e.State = Status, State(t.args[2])
		if t.args[2] < uint64(Runnable) || t.args[2] > uint64(Waiting) {
			d.fail(errFormat)
		}
		if t.kind == goStatusStack {
			e.Stack = d.stack(t.args[3])
		}
		switch e.State {
		case Running:
			t.g = g
		case Syscall:
			e.Thread, d.thread(t.args[1]).g = t.args[1], g
		}
	}
	d.goroutines[g] = d.fresh(uint8(e.State))
	d.emit()
}

var notes = [256]Kind{
	procsChange: Procs, stwBegin: StopBegin, stwEnd: StopEnd, gcActive: GCBegin, gcBegin: GCBegin, gcEnd: GCEnd, assistActive: AssistBegin, assistBegin: AssistBegin,
	assistEnd: AssistEnd, heapAlloc: Heap, heapGoal: Goal, goLabel: Label, taskBegin: TaskBegin, taskEnd: TaskEnd, regionBegin: RegionBegin, regionEnd: RegionEnd, userLog: Log,
}

// note is for the events that change nothing that another waits for.
func (d *decoder) note(t *thread) {
	e, a, text := d.begin(t, notes[t.kind]), &t.args, d.gen.strings
	switch t.kind {
	case procsChange, heapAlloc, heapGoal:
		e.Value = a[0]
	case stwBegin:
		e.Text, e.Stack = text[a[0]], d.stack(a[1])
	case gcBegin:
		e.Stack = d.stack(a[1])
	case assistActive:
		e.G = a[0]
	case assistBegin:
		e.Stack = d.stack(a[0])
	case goLabel:
		e.Text = text[a[0]]
	case taskBegin:
		e.Value, e.Text, e.Stack = a[0], text[a[2]], d.stack(a[3])
	case taskEnd:
		e.Value, e.Stack = a[0], d.stack(a[1])
	case regionBegin, regionEnd:
		e.Value, e.Text, e.Stack = a[0], text[a[1]], d.stack(a[2])
	case userLog:
		e.Value, e.Text, e.Message, e.Stack = a[0], text[a[1]], text[a[2]], d.stack(a[3])
	}
	if e.Kind != Change { // which the types that we have no use for are left with
		d.emit()
	}
}
