package harness

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"testing"
)

// The proof compares snapshots, so they must differ exactly where a caller could tell two values apart.
func TestSnapshotsDifferWhereValuesDo(t *testing.T) {
	type link struct {
		next *link
		n    int
	}
	ring := func(n int) *link {
		l := &link{n: n}
		l.next = l
		return l
	}
	shared, partlyRead := new(1), bytes.NewBufferString("xab")
	partlyRead.Next(1)
	for name, c := range map[string]struct {
		a, b any
		same bool
	}{
		"other addresses":            {new(1), new(1), true},
		"the order of a map":         {map[int]int{1: 2, 3: 4, 5: 6}, map[int]int{5: 6, 3: 4, 1: 2}, true},
		"NaN":                        {math.NaN(), math.NaN(), true},
		"a cycle":                    {ring(1), ring(1), true},
		"the insides of a buffer":    {partlyRead, bytes.NewBufferString("ab"), true},
		"an unexported field":        {ring(1), ring(2), false},
		"nil and empty":              {[]int(nil), []int{}, false},
		"the sign of zero":           {0.0, math.Copysign(0, -1), false},
		"the type in an interface":   {[]any{int32(1)}, []any{int64(1)}, false},
		"memory that is shared":      {[]*int{shared, shared}, []*int{new(1), new(1)}, false},
		"an error's text":            {errors.New("a"), errors.New("b"), false},
		"runes that are not Unicode": {[]rune{0xD800}, []rune{0xD801}, false},
	} {
		a, b := newDescriber(100).describe(reflect.ValueOf(c.a)), newDescriber(100).describe(reflect.ValueOf(c.b))
		if reflect.DeepEqual(a, b) != c.same {
			t.Errorf("%s: got %s and %s", name, a, b)
		}
	}
}
