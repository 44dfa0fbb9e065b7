//go:build slow

package proof_test

import (
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
)

func TestCallsFromTwoGoroutinesRaceNoMoreThanBefore(t *testing.T) {
	t.Parallel()
	report := examineSides(t, `package m

import (
	"strconv"
	"sync"
)

type Flag struct {
	mu sync.Mutex
	on bool
}

func NewFlag() *Flag { return &Flag{} }

func (f *Flag) Set(on bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.on = on
}

func (f *Flag) Get() bool {
	⟨f.mu.Lock()
	defer f.mu.Unlock()⟩⟨⟩
	return f.on
}

// A Printer is for one goroutine, but each goroutine may have its own.
type Printer struct{ count int }

func NewPrinter() *Printer { return &Printer{} }
⟨⟩⟨
var scratch [32]byte
⟩
func (p *Printer) Print(n int) string {
	p.count++
	return ⟨strconv.Itoa(n)⟩⟨string(strconv.AppendInt(scratch[:0], int64(n), 10))⟩
}

// Nothing says whether goroutines share a Name.
type Name struct {
	n int
	⟨⟩⟨text string⟩
}

func NewName(n int) *Name { return &Name{n: n} }

func (m *Name) Text() string {
	⟨return strconv.Itoa(m.n)⟩⟨if m.text == "" {
		m.text = strconv.Itoa(m.n)
	}
	return m.text⟩
}

var calls int
⟨⟩⟨
var last int
⟩
// Racy has always raced.
func Racy(n int) int {
	calls++
	⟨⟩⟨last = n⟩
	return n
}
⟨⟩⟨
var (
	once  sync.Once
	table []int
)⟩

func Lazy(n uint8) int {
	⟨return int(n % 2)⟩⟨once.Do(func() { table = []int{0, 1} })
	return table[n%2]⟩
}
`)
	expect(t, checksOf(t, report, "(*Flag).Get"), result.CheckOldNew, result.Failed, "(*Flag).Get and (*Flag).Set", "data race")
	expect(t, checksOf(t, report, "(*Printer).Print"), result.CheckOldNew, result.Failed, "data race")
	expectDoubt(t, report, "(*Name).Text", "data race")
	expectNoDifference(t, report, "Racy", "Lazy")
	if !slices.ContainsFunc(report.Differences, func(d result.Counterexample) bool {
		return strings.HasSuffix(d.Function, "Get") && d.Race && d.Confirmed
	}) {
		t.Errorf("no test shows the race: %+v", report.Differences)
	}
}
