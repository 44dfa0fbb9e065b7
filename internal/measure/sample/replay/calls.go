//go:build go1.22

package replay

import "slices"

// Stopping the timer takes longer than many calls do. So calls that change their inputs are built
// several times, up to mostCopies or manyBytes, and all the copies are restored in one stop.
// More bytes than that would not stay in the processor's cache.
const (
	mostCopies = 64
	manyBytes  = 1 << 20
	// mostFiles bounds the files and the connections in all the copies of the calls.
	mostFiles = 256
)

// Calls hands out the recorded calls again and again, always with their inputs as they were recorded.
type Calls[C any] struct {
	copies  [][]*C
	changed []part // what the calls were seen to change
	used    int    // copies, since the last Restore
}

// Load reads the calls in a file. It runs each of them, to learn which of their inputs they change.
func Load[C any](tb TB, path string, known Known, run func(*C)) *Calls[C] {
	f, calls := Open(tb, path, known), new(Calls[C])
	// A call that changes nothing is built once, however often it is made.
	unchanging := map[int]*C{}
	for size := 0; len(calls.copies) < mostCopies && size < manyBytes; {
		var list []*C
		for i := range f.Len() {
			if call := unchanging[f.original[i]]; call != nil {
				list = append(list, call)
				continue
			}
			call := new(C)
			d := f.decode(i, call)
			for name := range f.Unknown {
				tb.Fatalf("%s names %s, which the benchmark does not list as known", path, name)
			}
			changed := changedBy(func() { run(call) }, d.parts)
			if len(changed) == 0 {
				unchanging[f.original[i]] = call
			} else {
				calls.changed, size = append(calls.changed, changed...), size+d.size+64*len(d.parts)
			}
			list = append(list, call)
		}
		calls.copies = append(calls.copies, list)
		if len(calls.changed) == 0 {
			break
		}
	}
	return calls
}

// changedBy runs a call, and returns the parts that it changed, after restoring them.
// The second run shows whether it changes the same places each time.
func changedBy(run func(), parts []part) []part {
	in := saveInputs(parts)
	for range 2 {
		run()
		in.restoreNoted()
		in.restoreRest()
	}
	return in.changed
}

// inputs is the parts of one call.
type inputs struct{ unchanged, changed []part }

func saveInputs(parts []part) *inputs {
	for _, p := range parts {
		p.save()
	}
	return &inputs{unchanged: slices.Clone(parts)}
}

func (in *inputs) restoreNoted() {
	for _, p := range in.changed {
		p.restore()
	}
}

// restoreRest compares every part with its saved copy, and notes and undoes the changes that it finds.
func (in *inputs) restoreRest() {
	for _, p := range in.changed {
		if p.changed() {
			p.restore()
		}
	}
	in.unchanged = slices.DeleteFunc(in.unchanged, func(p part) bool {
		if !p.changed() {
			return false
		}
		p.restore()
		in.changed = append(in.changed, p)
		return true
	})
}

// Spent reports whether Restore has to be called before Next.
func (c *Calls[C]) Spent() bool { return len(c.changed) > 0 && c.used == len(c.copies) }

// Restore undoes what the calls have done to their inputs.
func (c *Calls[C]) Restore() {
	for _, p := range c.changed {
		p.restore()
	}
	c.used = 0
}

// Next returns all of the calls.
func (c *Calls[C]) Next() []*C {
	if len(c.changed) == 0 {
		return c.copies[0]
	}
	c.used++
	return c.copies[c.used-1]
}
