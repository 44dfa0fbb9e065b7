package advice_test

import (
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules/advice"
)

// Each comment names the kind of cost, the function beneath the line, and a part of the advice or "nothing".
const code = `package m

import (
	"encoding/xml"
	"image"
	"image/png"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
)

type node struct{ next *node }

var (
	pool  sync.Pool
	mu    sync.RWMutex
	table map[string]int
	class map[byte]int
	word  = regexp.MustCompile("a+b")
)

func Link() *node {
	return &node{} // allocation||each call of Link allocates one node
}

func Pooled() *node {
	defer pool.Put(nil)
	return &node{} // allocation||nothing
}

func Rows(n int) (rows [][]byte) {
	for range n {
		row := make([]byte, n)   // allocation||Rows keeps each row, so it cannot be reused
		rows = append(rows, row) // growth||give rows its likely capacity
	}
	return rows
}

func Sized(n int) []int {
	list := make([]int, 0, n)
	for i := range 2 * n {
		list = append(list, i) // growth||nothing
	}
	return list
}

func Boxed(n node) any {
	return n // allocation||n is copied to the heap
}

func Look(k string, b byte) int {
	mu.RLock() // locking||what mu guards
	defer mu.RUnlock()
	if table[k] > 0 { // map||table[k] is looked up in 2 places
		return table[k]
	}
	for key := range table { // range||key == k: look that key up
		if key == k {
			return 1
		}
	}
	return class[b] // map||make it an array
}

func Send(one chan int, many chan []int, text []byte) string {
	one <- 1            // channel||send slices of items on one
	many <- nil         // channel||nothing
	return string(text) // conversion||copies all of text
}

func Match(s string) bool {
	return word.MatchString(s) // call|regexp.(*Regexp).MatchString|before word.MatchString
}

func Filtered(s string) bool {
	return strings.Contains(s, "ab") && word.MatchString(s) // call|regexp.(*Regexp).MatchString|nothing
}

func Encode(w io.Writer, m image.Image, d *xml.Decoder, f *os.File) {
	var e png.Encoder
	_ = e.Encode(w, m)    // call|image/png.(*Encoder).Encode|set e.CompressionLevel
	_, _ = d.Token()      // call|encoding/xml.(*Decoder).Token|use d.RawToken
	_ = d.Skip()          // call|encoding/xml.(*Decoder).Skip|nothing
	_, _ = f.Write(nil)   // syscall|os.(*File).Write|in front of f
	_, _ = os.Stat("a")   // syscall|os.Stat|nothing
}
`

var advisers = map[string]func(*advice.Spot) string{
	"allocation": advice.OnAllocation, "growth": advice.OnGrowth, "locking": advice.OnLocking, "map": advice.OnMapAccess,
	"range": advice.OnMapRange, "channel": advice.OnChannel, "conversion": advice.OnConversion, "call": advice.OnCall,
	"syscall": advice.OnSystemCall,
}

func TestAdviceIsAboutTheLine(t *testing.T) {
	t.Parallel()
	m := fixture.New(t, "-- m.go --\n"+code)
	lines := strings.Split(code, "\n")
	for _, fn := range m.Funcs("m.go") {
		for line := fn.File.Line(fn.Decl.Pos()); line <= fn.File.Line(fn.Decl.End()); line++ {
			// No adviser may fail on a line of another kind.
			for _, adviser := range advisers {
				adviser(advice.NewSpot(fn, line, "m.other"))
			}
			_, comment, ok := strings.Cut(lines[line-1], " // ")
			if !ok {
				continue
			}
			parts := strings.Split(comment, "|")
			got, want := advisers[parts[0]](advice.NewSpot(fn, line, parts[1])), parts[2]
			if want == "nothing" && got != "" || want != "nothing" && !strings.Contains(got, want) {
				t.Errorf("line %d: got %q, want %q", line, got, want)
			}
		}
	}
}
