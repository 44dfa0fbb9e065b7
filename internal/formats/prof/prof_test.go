package prof_test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"maps"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"pgregory.net/rapid"

	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
)

// sums spells out all that a profile says of each stack, so that two readers' can be compared.
type sums map[string]int64

func (s sums) add(key string, labels []string, values []int64) {
	slices.Sort(labels)
	for i, value := range values {
		if at := fmt.Sprint(key, labels, i); s[at]+value == 0 {
			delete(s, at)
		} else {
			s[at] += value
		}
	}
}

func theirs(p *profile.Profile) sums {
	all := sums{}
	for _, s := range p.Sample {
		key, labels := "", []string{}
		for _, l := range s.Location {
			if key += fmt.Sprint("|", l.Address); l.Mapping != nil {
				key += l.Mapping.File
			}
			for _, line := range l.Line {
				key += fmt.Sprint(line.Function.Name, line.Function.Filename, line.Function.StartLine, line.Line)
			}
		}
		for name, values := range s.Label {
			labels = append(labels, name+"="+values[0])
		}
		for name, values := range s.NumLabel {
			labels = append(labels, fmt.Sprint(name, "=", values[0]))
		}
		all.add(key, labels, s.Value)
	}
	return all
}

func ours(s *stack.Set) sums {
	all := sums{}
	for i := range s.Len() {
		key, labels := "", []string{}
		for _, at := range s.Stack(i) {
			l := s.Locations[at]
			if key += fmt.Sprint("|", l.Address); l.Mapping >= 0 {
				key += s.Mappings[l.Mapping].File
			}
			for _, line := range l.Lines {
				f := s.Functions[line.Function]
				key += fmt.Sprint(f.Name, f.File, f.Start, line.Number)
			}
		}
		for _, l := range s.Labels(i) {
			labels = append(labels, l.Key+"="+l.Value())
		}
		all.add(key, labels, s.Row(i))
	}
	return all
}

func init() {
	_ = flag.Set("rapid.seed", "1") // the command line still overrides it
}

func TestDecodingEncodingAndMergingAgreeWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape := fixture.Shape{
			Samples: rapid.IntRange(0, 60).Draw(t, "samples"), Functions: rapid.SampledFrom([]int{1, 7, 50, 50, 300, 300, 5000}).Draw(t, "functions"),
			Depth: rapid.IntRange(1, 20).Draw(t, "depth"), Odd: true,
		}
		parts := []*profile.Profile{fixture.Invent(rapid.Uint64().Draw(t, "seed"), shape), fixture.Invent(rapid.Uint64().Draw(t, "other"), shape)}
		if rapid.Bool().Draw(t, "long field") { // longer than the decoder's window
			parts[0].Comments = []string{strings.Repeat("x", 70000)}
		}
		var merged *stack.Builder
		for _, p := range parts {
			set, err := prof.Parse(fixture.Encode(p))
			if err != nil || !maps.Equal(ours(set), theirs(p)) || !slices.Equal(set.Comments, p.Comments) || set.Duration != p.DurationNanos || set.Period != p.Period {
				t.Fatalf("decoded differently: %v", err)
			}
			if merged == nil {
				merged = stack.NewBuilder(set.Header)
			}
			merged.Merge(set, 1)
		}
		want, _ := profile.Merge(parts)
		got, err := profile.ParseData(prof.Bytes(merged.Set()))
		if err != nil || !maps.Equal(theirs(got), theirs(want)) || len(got.Sample) != len(want.Sample) {
			t.Fatalf("merged differently: %v", err)
		}
	})
}

func TestFramesThatAProfileAsksToDropAreDropped(t *testing.T) {
	p := fixture.Invent(1, fixture.Shape{Samples: 50, Functions: 9, Depth: 8})
	p.DropFrames = `example.com/app/part0\.`
	for _, f := range p.Function[:5] {
		f.Name = "kept." + f.Name
	}
	whole := theirs(p)
	set, err := prof.Parse(fixture.Encode(p))
	fixture.Must(t, err)
	if fixture.Must(t, p.RemoveUninteresting()); !maps.Equal(ours(set), theirs(p)) || maps.Equal(whole, theirs(p)) {
		t.Error("the stacks are not pprof's")
	}
}

func realProfile(t testing.TB) (packed, plain []byte) {
	var b bytes.Buffer
	fixture.Must(t, pprof.Lookup("goroutine").WriteTo(&b, 0))
	stream, err := gzip.NewReader(bytes.NewReader(b.Bytes()))
	fixture.Must(t, err)
	plain, err = io.ReadAll(stream)
	fixture.Must(t, err)
	return b.Bytes(), plain
}

func TestEveryCutOfARealProfileIsCalledCutShort(t *testing.T) {
	packed, plain := realProfile(t)
	for _, data := range [][]byte{packed, plain} {
		for n := 1; n < len(data); n++ {
			if _, err := prof.Parse(data[:n]); err == nil || err.Error() != "is cut short" {
				t.Fatalf("%d of %d bytes: %v", n, len(data), err)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	_, plain := realProfile(f)
	f.Add(plain)
	var b bytes.Buffer
	fixture.Must(f, fixture.Invent(1, fixture.Shape{Samples: 4, Functions: 2, Depth: 3, Odd: true}).WriteUncompressed(&b))
	f.Add(b.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := prof.Parse(data)
		if err != nil {
			return
		}
		again, err := prof.Parse(prof.Bytes(set))
		if err != nil || len(ours(again)) > len(ours(set)) || again.Sum(set.Types[0].Name) != set.Sum(set.Types[0].Name) {
			t.Errorf("what was read does not survive writing: %v", err)
		}
	})
}
