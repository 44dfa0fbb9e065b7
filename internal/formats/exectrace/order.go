package exectrace

import (
	"cmp"
	"io"
	"slices"

	"whet.example/whet/internal/formats/unpack"
)

// Each thread's events are in order, but threads' clocks are too coarse to order them among each
// other. So the next event is the earliest that can happen: whose goroutine, core or collection is
// in the state that it starts from, and at the sequence number before its own.

// thread is a thread's state, and its place in a generation.
type thread struct {
	id uint64
	p  int    // -1 if it has no core
	g  uint64 // 0 if it has no goroutine

	batches []batch
	numbers
	time int64
	kind byte // of its next event
	args [4]uint64
}

// position is a goroutine's or a core's state, and its count of changes in a generation.
type position struct {
	generation uint32
	state      uint8
	sequence   uint64
}

type decoder struct {
	each       func(*Event) error
	err        error
	gen        *generation
	stacks     stacks
	threads    map[uint64]*thread
	goroutines map[uint64]position
	cores      []position
	collection uint64 // the sequence number of the next GC event, or 0
	start, now int64
	event      Event
}

func decode(from *unpack.Stream, info *Info, each func(*Event) error) error {
	n, err := from.Discard(headerLength)
	r := &reader{from: from, version: info.Version, read: int64(n)}
	d := &decoder{each: each, stacks: stacks{}, threads: map[uint64]*thread{}, goroutines: map[uint64]position{}}
	used := r.read
	for first := true; err == nil; first = false {
		d.gen = nil // so that two are not held at once
		if d.gen, err = r.generation(); d.gen == nil || err != nil {
			break
		}
		d.tick(d.gen.nanoseconds(d.gen.earliest))
		if first {
			d.start = d.now
		}
		if err = d.merge(); err == nil {
			used += d.gen.size
		}
	}
	info.Bytes = r.read
	if err != nil && err != ErrStop { //nolint:errorlint // it is never wrapped
		rest, _ := io.Copy(io.Discard, from) // only to say how much is lost
		info.Bytes += rest
	}
	info.Lost = info.Bytes - used
	return err
}

// tick keeps times rising, as Go's own reader does.
func (d *decoder) tick(time int64) { d.now = max(time, d.now+1) }

// read takes a thread's next event, and reports whether there is one.
func (d *decoder) read(t *thread) bool {
	for t.at == len(t.data) {
		if len(t.batches) == 0 {
			t.data, t.at = nil, 0
			return false
		}
		t.data, t.at, t.time = t.batches[0].data, 0, d.gen.nanoseconds(t.batches[0].ticks)
		t.batches[0].data, t.batches = nil, t.batches[1:]
	}
	t.kind, t.at = t.data[t.at], t.at+1
	t.time = min(t.time+d.gen.nanoseconds(t.next()), 1<<61)
	for i := range arguments[t.kind] - 1 {
		t.args[i] = t.next()
	}
	if t.bad || arguments[t.kind] == 0 {
		d.fail(errFormat)
	}
	return d.err == nil
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) thread(id uint64) *thread {
	if d.threads[id] == nil {
		d.threads[id] = &thread{id: id, p: -1}
	}
	return d.threads[id]
}

// mostStuck bounds how many threads' events can wait for another's. Real traces have a few.
const mostStuck = 5000

// merge passes on a generation's events.
func (d *decoder) merge() error {
	var queue []*thread // by the time of their next events
	for _, id := range d.gen.order {
		t := d.thread(id)
		t.batches = d.gen.threads[id]
		if d.read(t) {
			queue = append(queue, t)
		}
	}
	slices.SortStableFunc(queue, func(a, b *thread) int { return cmp.Compare(a.time, b.time) })
	for samples := d.gen.samples; d.err == nil && len(queue)+len(samples) > 0; {
		if len(samples) > 0 && (len(queue) == 0 || d.gen.nanoseconds(samples[0].ticks) < queue[0].time) {
			s := samples[0]
			d.begin(&thread{id: s.thread, p: int(int32(s.p)), g: s.g, time: d.gen.nanoseconds(s.ticks)}, Sample).Stack = d.stack(s.stack)
			d.emit()
			samples = samples[1:]
			continue
		}
		i := 0
		for !d.advance(queue[i]) {
			i++
			if i == len(queue) || i > mostStuck {
				return cmp.Or(d.err, unpack.Damaged("its events contradict each other"))
			}
		}
		t := queue[i]
		if !d.read(t) {
			queue = slices.Delete(queue, i, i+1)
			continue
		}
		for ; i+1 < len(queue) && queue[i+1].time < t.time; i++ {
			queue[i], queue[i+1] = queue[i+1], t
		}
	}
	return d.err
}

func (d *decoder) stack(id uint64) *Stack { return d.gen.stack(id, d.stacks) }

// begin starts an event in a thread's present context.
func (d *decoder) begin(t *thread, kind Kind) *Event {
	d.tick(t.time)
	d.event = Event{Time: d.now - d.start, Kind: kind, P: t.p, Thread: t.id, G: t.g}
	return &d.event
}

func (d *decoder) emit() {
	if d.err == nil {
		d.err = d.each(&d.event)
	}
}
