package prof

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"whet.example/whet/internal/formats/logtext"
	"whet.example/whet/internal/formats/stack"
)

// Text reads the profiles that debug=1 writes, from lines that may hold other output too. Names come
// from the comments, which pprof passes over, so no binary is needed.
type Text struct {
	profiles []TextProfile
	err      error

	builder *stack.Builder // nil outside a profile
	field   string
	want    int64 // what the header says that the records add up to
	got     int64
	hertz   float64

	values    []int64 // of the open record, or nil
	addresses []string
	locations []int32
	labels    []stack.Label
	frame     stack.Frame // whose position is on the next line
	address   uint64
}

// TextProfile is one profile. Missing is the part of its header's total that has no record.
type TextProfile struct {
	*stack.Set
	Missing float64
}

type textPatterns struct{ count, heap, contention, heapRecord, label *regexp.Regexp }

var patterns = sync.OnceValue(func() textPatterns {
	const sizes = `(\d+): +(\d+) +\[ *(\d+): +(\d+) *\]`
	return textPatterns{
		count:      regexp.MustCompile(`([\w./-]+) +profile: +total +(\d+)`),
		heap:       regexp.MustCompile(`heap +profile: +` + sizes + ` +@ +heap/(\d+)`),
		contention: regexp.MustCompile(`(?:--|—|–)-? (mutex|contention):(?:$|[\s",;])`),
		heapRecord: regexp.MustCompile(sizes + `$`),
		label:      regexp.MustCompile(`("(?:[^"\\]|\\.)*"): ?("(?:[^"\\]|\\.)*")`),
	}
})

// integer reads the digits that a text starts with.
func integer(text string) int64 {
	n, _ := strconv.ParseInt(text[:len(text)-len(strings.TrimLeft(text, "0123456789"))], 10, 64) // too large a number is as good as the largest
	return n
}

// Line takes the next line.
func (t *Text) Line(l logtext.Line) {
	if t.header(l) || t.builder == nil || l.Field != t.field || t.err != nil {
		return
	}
	text, set := l.Text, t.builder.Set()
	if before, after, ok := strings.Cut(text, " @"); ok && t.record(strings.TrimSpace(before), strings.Fields(after)) {
		return
	}
	if _, value, ok := strings.Cut(text, "cycles/second="); ok {
		t.hertz = float64(integer(value))
	} else if _, value, ok := strings.Cut(text, "sampling period="); ok {
		set.Period = integer(value) // the runtime has already scaled the records by it
	} else if _, value, ok := strings.Cut(text, " LastGC = "); ok {
		set.Time = integer(value)
	} else if _, value, ok := strings.Cut(text, "labels: {"); ok {
		for _, m := range patterns().label.FindAllStringSubmatch(value, 100) {
			key, _ := strconv.Unquote(m[1]) // one that was mangled is left empty
			text, _ := strconv.Unquote(m[2])
			t.labels = append(t.labels, stack.Label{Key: key, Text: text})
		}
	} else if t.values != nil {
		t.comment(text)
	}
}

func (t *Text) header(l logtext.Line) bool {
	count := func(name string) stack.Type { return stack.Type{Name: name, Unit: "count"} }
	bytes := func(name string) stack.Type { return stack.Type{Name: name, Unit: "bytes"} }
	h, want := stack.Header{Period: 1}, ""
	if !strings.Contains(l.Text, " profile: ") && !strings.Contains(l.Text, " mutex:") && !strings.Contains(l.Text, " contention:") {
		return false
	} else if m := patterns().heap.FindStringSubmatch(l.Text); m != nil {
		h.Types = []stack.Type{count("alloc_objects"), bytes("alloc_space"), count("inuse_objects"), bytes("inuse_space")}
		h.Kind, h.PeriodType, h.Period, want = stack.Heap, bytes("space"), integer(m[5])/2, m[4] // the header has twice the rate
	} else if m := patterns().count.FindStringSubmatch(l.Text); m != nil {
		h.Types, h.PeriodType, want = []stack.Type{count(m[1])}, count(m[1]), m[2]
		h.Kind = kindOf(&stack.Set{Header: h})
	} else if m := patterns().contention.FindStringSubmatch(l.Text); m != nil {
		h.Types, h.PeriodType = []stack.Type{count("contentions"), {Name: "delay", Unit: "nanoseconds"}}, count("contentions")
		h.Kind = map[string]string{"mutex": stack.Mutex, "contention": stack.Block}[m[1]]
	} else {
		return false
	}
	t.endProfile()
	t.builder, t.field, t.want, t.got, t.hertz = stack.NewBuilder(h), l.Field, integer(want), 0, 1e9
	return true
}

// record starts a sample, if the text around an @ is the start of one.
func (t *Text) record(before string, addresses []string) bool {
	if len(addresses) > 0 && !strings.HasPrefix(addresses[0], "0x") {
		return false
	}
	var numbers []int64 // those that end the text, last first
	for rest := before; len(numbers) < 2; {
		start := len(strings.TrimRight(rest, "0123456789"))
		if start == len(rest) {
			break
		}
		numbers, rest = append(numbers, integer(rest[start:])), strings.TrimRight(rest[:start], " ")
	}
	set := t.builder.Set()
	var values []int64
	var labels []stack.Label
	switch {
	case set.Kind == stack.Heap:
		m := patterns().heapRecord.FindStringSubmatch(before)
		if m == nil {
			return false
		}
		objects, bytes := integer(m[3]), integer(m[4])
		values, t.got = append(unsampled(objects, bytes, set.Period), unsampled(integer(m[1]), integer(m[2]), set.Period)...), t.got+bytes
		if objects > 0 {
			labels = []stack.Label{{Key: "bytes", Number: bytes / objects}}
		}
	case len(numbers) < len(set.Types):
		return false
	case len(set.Types) == 2:
		values = []int64{numbers[0], int64(float64(numbers[1]) / (max(t.hertz, 1) / 1e9))}
	default:
		values, t.got = numbers[:1], t.got+numbers[0]
	}
	t.endRecord()
	t.values, t.labels, t.addresses = values, labels, addresses
	if len(addresses) > stack.Deepest {
		t.err = ErrTooDeep
	}
	return true
}

// unsampled estimates all allocations from those sampled, each with a chance that grows with its size.
func unsampled(objects, bytes, rate int64) []int64 {
	if objects == 0 || bytes == 0 {
		return []int64{0, 0}
	}
	if rate <= 1 {
		return []int64{objects, bytes}
	}
	factor := 1 / (1 - math.Exp(-float64(bytes)/float64(objects)/float64(rate)))
	return []int64{int64(float64(objects) * factor), int64(float64(bytes) * factor)}
}

// comment reads "# 0x4df358 main.wait+0x18 /src/main.go:25", whose position may be wrapped to the next line.
func (t *Text) comment(text string) {
	if before, after, ok := strings.Cut(text, "+0x"); ok {
		start := strings.Index(before, "0x")
		end := start + strings.IndexAny(before[max(start, 0):], " \t")
		if start < 0 || end < start {
			return
		}
		t.address, _ = strconv.ParseUint(before[start+2:end], 16, 64) // it is only shown
		t.frame, text = stack.Frame{Function: strings.TrimSpace(before[end:])}, strings.TrimLeft(after, "0123456789abcdef")
	}
	colon := strings.LastIndexByte(text, ':')
	if t.frame.Function == "" || colon < 0 {
		return
	}
	t.frame.File, t.frame.Line = strings.TrimSpace(text[:colon]), int(integer(text[colon+1:]))
	t.locations, t.frame = append(t.locations, t.builder.Locate(t.address, t.frame)), (stack.Frame{})
	if len(t.locations) > stack.Deepest {
		t.err = ErrTooDeep
	}
}

func (t *Text) endRecord() {
	if t.values != nil {
		if len(t.locations) == 0 { // it has no comments
			for _, word := range t.addresses {
				if address, err := strconv.ParseUint(word, 0, 64); err == nil && address > 0 {
					t.locations = append(t.locations, t.builder.Locate(address-1))
				}
			}
		}
		t.builder.AddAt(t.locations, t.labels, t.values...)
	}
	t.values, t.locations, t.frame = nil, t.locations[:0], stack.Frame{}
}

func (t *Text) endProfile() {
	if t.builder != nil {
		t.endRecord()
		t.profiles = append(t.profiles, TextProfile{t.builder.Set(), float64(max(t.want-t.got, 0)) / float64(max(t.want, 1))})
	}
	t.builder = nil
}

// End returns the profiles.
func (t *Text) End() ([]TextProfile, error) {
	t.endProfile()
	return t.profiles, t.err
}
