package harness

import (
	"bytes"
	"io"
	"math/bits"
	"os"
	"sync/atomic"

	"whet.example/whet/internal/proof/inside/hook"
	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// The compiler counts the edges of the covered packages, and calls a hook at each comparison, as it
// does for `go test -fuzz`. This file turns both into what steers the search, and ends a call that
// loops for ever. The hooks do not synchronize: a race between goroutines only blurs the steering.

const (
	comparisonSlots = 1 << 14
	mostOperands    = 160
	longestOperand  = 48
)

// comparison is the closest that one place in the code came to equality in the current script.
type comparison struct {
	script       uint32
	closeness    uint8
	isText       bool
	sizeA, sizeB uint8
	a, b         int64
	textA, textB [longestOperand]byte
}

type coverage struct {
	counters []byte
	// seen has, for each edge, a bit for each range of counts that it has had. Then it has the best closeness of each slot.
	seen    []byte
	changed bool

	script uint32
	slots  [comparisonSlots]comparison
	used   [comparisonSlots]uint16
	count  int // of used
}

var (
	covered *coverage
	// comparisonsLeft is how many more the current call may make.
	comparisonsLeft = noLimit
	overtime        atomic.Bool
)

const noLimit = int(^uint(0) >> 1)

// tooLong is the panic that ends a call.
type tooLong struct{}

func startCoverage() {
	covered = &coverage{counters: hook.Counters()}
	covered.seen = make([]byte, len(covered.counters)+comparisonSlots)
	if file, err := system.OpenOwn(setup.Coverage, os.O_RDONLY); err == nil {
		_, _ = io.ReadFull(file, covered.seen) // what is missing only seems new again
		_ = file.Close()
	}
	hook.CompareInts, hook.CompareTexts = covered.compareInts, covered.compareTexts
}

// save hands on what has been seen, so that the next process does not report it as new.
func (c *coverage) save() {
	if !c.changed || setup.Coverage == "" {
		return
	}
	c.changed = false
	if file, err := system.OpenOwn(setup.Coverage, os.O_WRONLY|os.O_CREATE); err == nil {
		_, _ = file.Write(c.seen)
		_ = file.Close()
	}
}

func countComparison() {
	if comparisonsLeft--; comparisonsLeft < 0 {
		// Deferred calls still have to run, and code that recovers is stopped again soon.
		comparisonsLeft = 10_000
		overtime.Store(true)
		panic(tooLong{})
	}
}

// slot returns the record of a place, if this comparison is the closest there in this script.
func (c *coverage) slot(pc uint, closeness uint8) *comparison {
	i := pc % comparisonSlots
	s := &c.slots[i]
	if s.script != c.script {
		s.script, s.closeness = c.script, 0
		c.used[c.count%comparisonSlots] = uint16(i)
		c.count++
	}
	if closeness <= s.closeness {
		return nil
	}
	s.closeness = closeness
	return s
}

func (c *coverage) compareInts(a, b uint64, size int, pc uint) {
	countComparison()
	if a == b {
		return
	}
	x, y := int64(a), int64(b)
	if size == 4 {
		x, y = int64(int32(a)), int64(int32(b))
	}
	distance := uint64(max(x, y) - min(x, y))
	if s := c.slot(pc, uint8(65-bits.Len64(distance))); s != nil {
		s.isText, s.a, s.b = false, x, y
	}
}

func (c *coverage) compareTexts(a, b string, pc uint) {
	countComparison()
	if a == b {
		return
	}
	shared := 0
	for shared < min(len(a), len(b), longestOperand) && a[shared] == b[shared] {
		shared++
	}
	// The compiler assumes that the texts do not escape, so they are copied.
	if s := c.slot(pc, uint8(shared+1)); s != nil {
		s.isText, s.sizeA, s.sizeB = true, uint8(copy(s.textA[:], a)), uint8(copy(s.textB[:], b))
	}
}

func (c *coverage) begin() {
	clear(c.counters)
	c.script++
	c.count = 0
}

// end says in a trace what the script was the first to do.
func (c *coverage) end(t *wire.Trace) {
	var zeros [64]byte
	for from := 0; from < len(c.counters); from += len(zeros) {
		block := c.counters[from:min(from+len(zeros), len(c.counters))]
		if bytes.Equal(block, zeros[:len(block)]) {
			continue
		}
		for i, count := range block {
			if count == 0 {
				continue
			}
			if bucket := byte(1) << (bits.Len8(count) - 1); c.seen[from+i]&bucket == 0 {
				c.seen[from+i] |= bucket
				t.Novel++
			}
		}
	}
	best, used := c.seen[len(c.counters):], c.used[:min(c.count, comparisonSlots)]
	var closer, others []uint16
	for _, i := range used {
		if c.slots[i].closeness > best[i] {
			best[i], closer = c.slots[i].closeness, append(closer, i)
		}
	}
	if t.Closer = len(closer); t.Novel == 0 && t.Closer == 0 {
		return
	}
	c.changed = true
	// The last places that a script came to are the deepest, so they are kept if there are too many.
	others = used[max(0, len(used)-mostOperands):]
	known := map[wire.Operands]bool{}
	for _, i := range append(closer[:min(len(closer), mostOperands)], others...) {
		s := &c.slots[i]
		operands := wire.Operands{A: s.a, B: s.b}
		if s.isText {
			operands = wire.Operands{TextA: string(s.textA[:s.sizeA]), TextB: string(s.textB[:s.sizeB]), IsText: true}
		}
		if !known[operands] {
			known[operands], t.Operands = true, append(t.Operands, operands)
		}
	}
}
