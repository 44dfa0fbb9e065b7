package proof_test

import (
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof"
)

func examineSides(t *testing.T, text string) *proof.Report {
	t.Helper()
	old, changed := sides(text)
	return examine(t, proof.Prover{}, old, changed)
}

func expectNoDifference(t *testing.T, report *proof.Report, names ...string) {
	t.Helper()
	for _, name := range names {
		if c, failed := result.FirstFailure(checksOf(t, report, name)); failed {
			t.Errorf("%s: %s", name, c.Detail)
		}
		if i := slices.IndexFunc(report.Unchecked, func(u result.Unchecked) bool {
			return strings.HasSuffix(u.Function, "."+name) && !strings.HasPrefix(u.Why, "no compared call reached")
		}); i >= 0 {
			t.Errorf("%s: %s", name, report.Unchecked[i].Why)
		}
	}
}

func expectDoubt(t *testing.T, report *proof.Report, name, words string) {
	t.Helper()
	if !slices.ContainsFunc(report.Unchecked, func(u result.Unchecked) bool {
		return strings.HasSuffix(u.Function, "."+name) && strings.Contains(u.Why, words)
	}) {
		t.Errorf("want a doubt of %s with %q, got %+v", name, words, report.Unchecked)
	}
}

func TestInterruptedCallsFitASerialOrder(t *testing.T) {
	t.Parallel()
	report := examineSides(t, `package m

import (
	"strconv"
	"sync"
)

⟨⟩⟨var scratch = sync.Pool{New: func() any { return new([]byte) }}⟩

// Quote reads its buffer after it has put it back.
func Quote(s string) string {
	⟨b := append([]byte("<"), s...)
	return string(b)⟩⟨b := scratch.Get().(*[]byte)
	*b = append(append((*b)[:0], '<'), s...)
	scratch.Put(b)
	return string(*b)⟩
}

⟨⟩⟨var digits []byte⟩

func Digits(n int) string {
	⟨return strconv.Itoa(n)⟩⟨digits = strconv.AppendInt(digits[:0], int64(n), 10)
	return string(digits)⟩
}

type Seat struct {
	mu    sync.Mutex
	taken bool
}

func NewSeat() *Seat { return &Seat{} }

func (s *Seat) Take() bool {
	s.mu.Lock()
	⟨defer s.mu.Unlock()
	if s.taken {
		return false
	}
	s.taken = true⟩⟨taken := s.taken
	s.mu.Unlock()
	if taken {
		return false
	}
	s.mu.Lock()
	s.taken = true
	s.mu.Unlock()⟩
	return true
}

// Rechecked looks again under the lock, which is right.
type Rechecked struct {
	mu    sync.RWMutex
	taken bool
}

func NewRechecked() *Rechecked { return &Rechecked{} }

func (s *Rechecked) Take() bool {
	⟨⟩⟨s.mu.RLock()
	taken := s.taken
	s.mu.RUnlock()
	if taken {
		return false
	}⟩
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.taken
	s.taken = true
	return !was
}

type Pair struct {
	a, b sync.Mutex
	n    int
}

func NewPair() *Pair { return &Pair{} }

func (p *Pair) Add() {
	⟨p.a.Lock()
	p.b.Lock()⟩⟨p.b.Lock()
	p.a.Lock()⟩
	p.n++
	p.b.Unlock()
	p.a.Unlock()
}

func (p *Pair) Count() int {
	p.a.Lock()
	p.b.Lock()
	defer p.a.Unlock()
	defer p.b.Unlock()
	return p.n
}

// Bump never was one step, so it may lose an update at a place where the old code could not be stopped.
type Counter struct {
	mu sync.Mutex
	n  int
}

func NewCounter() *Counter { return &Counter{} }

func (c *Counter) Get() int {
	c.mu.Lock()
	⟨defer c.mu.Unlock()
	return c.n⟩⟨n := c.n
	c.mu.Unlock()
	return n⟩
}

func (c *Counter) Set(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.n = n
}

func (c *Counter) Bump() { c.Set(c.Get() + 1) }
`)
	expect(t, checksOf(t, report, "Digits"), result.CheckOldNew, result.Failed, "another goroutine")
	expect(t, checksOf(t, report, "Quote"), result.CheckOldNew, result.Failed, "another goroutine")
	expect(t, checksOf(t, report, "(*Seat).Take"), result.CheckOldNew, result.Failed, "another goroutine calls (*Seat).Take")
	expect(t, checksOf(t, report, "(*Pair).Add"), result.CheckOldNew, result.Failed, "wait for each other")
	expectNoDifference(t, report, "(*Rechecked).Take", "(*Counter).Get")
}

func TestMemoryThatGrowsWithDistinctInputs(t *testing.T) {
	t.Parallel()
	report := examineSides(t, `package m

import (
	"strings"
	⟨⟩⟨"time"⟩
)
⟨⟩⟨
var (
	all, some, layouts = map[string]string{}, map[string]string{}, map[string]string{}
	index              = map[string]int{}
	never              = make(chan bool)
	recent             = map[string]string{}
	swept              time.Time
)⟩

var store = map[string]bool{}

func Unbounded(text string) string {
	⟨return strings.ToUpper(text)⟩⟨all[text] = strings.ToUpper(text)
	return all[text]⟩
}

func Bounded(text string) string {
	⟨return strings.ToUpper(text)⟩⟨if len(some) >= 1500 {
		clear(some)
	}
	some[text] = strings.ToUpper(text)
	return some[text]⟩
}

func Expiring(text string) string {
	⟨return strings.ToUpper(text)⟩⟨if time.Since(swept) > time.Minute {
		recent, swept = map[string]string{}, time.Now()
	}
	recent[text] = strings.ToUpper(text)
	return recent[text]⟩
}

func Setting(layout string) string {
	⟨return strings.ToUpper(layout)⟩⟨layouts[layout] = strings.ToUpper(layout)
	return layouts[layout]⟩
}

func Indexed(text string) {
	store[text] = true
	⟨⟩⟨index[text] = len(text)⟩
}

func Head(text string) string {
	return ⟨strings.Clone(text[:min(len(text), 4)])⟩⟨text[:min(len(text), 4)]⟩
}

func Waits(leaks bool) {
	⟨⟩⟨if leaks {
		go func() { <-never }()
	}⟩
}
`)
	expect(t, report.Checks, result.CheckMemory, result.Failed)
	expect(t, checksOf(t, report, "Unbounded"), result.CheckOldNew, result.Failed, "stay in memory for each distinct value of text")
	expect(t, checksOf(t, report, "Head"), result.CheckOldNew, result.Failed, "keeps all of text alive")
	expect(t, checksOf(t, report, "Waits"), result.CheckOldNew, result.Failed, "leaves a goroutine behind")
	expectDoubt(t, report, "Setting", "only if its callers use few")
	expectNoDifference(t, report, "Bounded", "Expiring", "Indexed")
}
