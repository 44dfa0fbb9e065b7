package load

import (
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// packed is a histogram of latencies in few bytes. The first is how many leading bits of a latency
// it tells apart. Then, for each bar that has any, come two varints: how many bars on it is, and its count.
// The library's own encoding has a compressor for each histogram, and a shard keeps one for every second.
type packed []byte

const (
	unitBits   = 6  // the recorder counts in units of 64 ns,
	exactBits  = 11 // and to three digits, so these bars are its own
	secondBits = 8  // to within 1%
)

// barOf numbers the bars: evenly up to 1<<precision units, and then equally many for each doubling.
func barOf(latency int64, precision int) uint64 {
	units := uint64(latency) >> unitBits
	shift := max(0, bits.Len64(units)-precision)
	return uint64(shift)<<(precision-1) + units>>shift
}

// topOf is the highest latency in a bar.
func topOf(bar uint64, precision int) int64 {
	shift := max(1, bar>>(precision-1)) - 1
	return int64((bar-shift<<(precision-1)+1)<<(shift+unitBits)) - 1
}

// packBars takes latencies in order, each with its count.
func packBars(counts iter.Seq2[int64, int64], precision int) packed {
	p := packed{byte(precision)}
	var written, bar, count uint64
	write := func() {
		if count > 0 {
			p, written = binary.AppendUvarint(binary.AppendUvarint(p, bar-written), count), bar
		}
	}
	for latency, n := range counts {
		if next := barOf(min(latency, int64(longest)), precision); next != bar {
			write()
			bar, count = next, 0
		}
		count += uint64(n)
	}
	write()
	return p
}

func pack(h *hdrhistogram.Histogram) packed {
	return packBars(func(yield func(int64, int64) bool) {
		for _, bar := range h.Distribution() {
			if !yield(bar.From, bar.Count) {
				return
			}
		}
	}, exactBits)
}

func (p packed) coarser(precision int) packed { return packBars(p.all, precision) }

// all yields the top of each bar, and its count.
func (p packed) all(yield func(latency, count int64) bool) { p.walk(yield) }

// walk reports whether it came to the end, which it does not in one that is damaged.
func (p packed) walk(yield func(latency, count int64) bool) bool {
	if len(p) == 0 || p[0] < 1 || p[0] > exactBits {
		return false
	}
	precision := int(p[0])
	last := barOf(int64(longest), precision)
	for bar, rest := uint64(0), p[1:]; len(rest) > 0; {
		step, n := binary.Uvarint(rest)
		count, m := binary.Uvarint(rest[max(n, 0):])
		if n <= 0 || m <= 0 || step > last-bar || count > mostCounted {
			return false
		}
		bar, rest = bar+step, rest[n+m:]
		if !yield(min(topOf(bar, precision), int64(longest)), int64(count)) {
			return false
		}
	}
	return true
}

// holdsAtMost reports whether it is whole, and counts no more than some requests.
func (p packed) holdsAtMost(requests int64) bool {
	return p.walk(func(_, count int64) bool {
		requests -= count
		return requests >= 0
	})
}

func (p packed) addTo(h *hdrhistogram.Histogram) {
	for latency, count := range p.all {
		_ = h.RecordValues(latency, count) // both are in range
	}
}
