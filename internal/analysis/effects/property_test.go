package effects

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
)

var seedFlag = flag.Uint64("seed", 1, "the seed of the generated functions")

// The property test generates functions that call each other, runs them, and checks that no
// summary claims less than a run showed. Every function has this signature.
const generatedSignature = "(a, b *node, p []byte, n int) (out []byte)"

// generatedPrelude has what the functions work on, and observe, which runs one on several inputs.
const generatedPrelude = `package main

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"
)

type node struct {
	count int
	data  []byte
	next  *node
	boxed any
	table map[int][]byte
}

type keeper interface{ take([]byte) }
type dropper struct{}
type hoarder struct{ into *node }

func (dropper) take([]byte)     {}
func (h hoarder) take(p []byte) { h.into.data = p }

type pair struct{ first, second []byte }

var (
	total  int
	global []byte
	queue  = make(chan []byte, 1<<16)
	_, _   = bytes.Clone, slices.Clone[[]byte]
)

func newNode() *node { return &node{data: []byte{9, 9}, table: map[int][]byte{}, next: &node{data: []byte{9, 9}}} }

func identity[T any](x T) T { return x }

func overlaps(x, p []byte) bool {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(p)))
	at := uintptr(unsafe.Pointer(unsafe.SliceData(x)))
	return cap(x) > 0 && at >= start && at < start+uintptr(cap(p))
}

func holds(n *node, p []byte, depth int) bool {
	if n == nil || depth > 8 {
		return false
	}
	boxed, _ := n.boxed.([]byte)
	return overlaps(n.data, p) || overlaps(boxed, p) || overlaps(n.table[0], p) || holds(n.next, p, depth+1)
}

func observe(name string, fn func(a, b *node, p []byte, n int) []byte) {
	for n := range 4 {
		p := []byte{1, 2, 3, 4, 5, 6, 7, 8}[: n+1]
		a, b := newNode(), newNode()
		if n == 3 {
			b = a
		}
		total, global = 0, nil
		state := func() string { return fmt.Sprint(a.count, a.data, a.next, a.boxed, a.table, b.count, b.data, b.next, b.boxed, b.table) }
		before := state()
		var out []byte
		func() {
			defer func() {
				if recover() != nil {
					fmt.Println(name, "panics")
				}
			}()
			out = fn(a, b, p, n)
		}()
		sent := false
		for len(queue) > 0 {
			sent = overlaps(<-queue, p) || sent
		}
		for what, seen := range map[string]bool{
			"writes-p":      !bytes.Equal(p[:8], []byte{1, 2, 3, 4, 5, 6, 7, 8}),
			"writes-nodes":  state() != before,
			"writes-global": total != 0 || global != nil,
			"returns-p":     overlaps(out, p),
			"keeps-p":       sent || overlaps(global, p) || holds(a, p, 0) || holds(b, p, 0),
		} {
			if seen {
				fmt.Println(name, what)
			}
		}
	}
}
`

type generator struct {
	*rand.Rand
	index int // of the function being written, which may call only earlier ones, and itself with a smaller n
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// fill replaces each of N, B and S in a template by a node, some bytes and a statement.
func (g generator) fill(template string, depth int) string {
	var out strings.Builder
	for _, word := range strings.Split(template, "§") {
		switch {
		case word == "N":
			word = g.pick("a", "b", "x", "x", "a.next", "x.next", "&node{data: y}")
			word = "(" + word + ")"
		case word == "B" && depth > 2:
			word = g.pick("p", "y")
		case word == "B":
			word = g.fill(g.pick("p", "p", "y", "y", "y", "[]byte{1}", "§N§.data", "x.data", "x.data", "§B§[1:]", "§B§[:0]", "append(§B§, 7)", "append([]byte(nil), §B§...)",
				"bytes.Clone(§B§)", "bytes.TrimSpace(§B§)", "identity(§B§)", "identity(z).second", "§N§.table[0]", "z.first", "[]byte(string(§B§))",
				"func() []byte { return §B§ }()", "slices.Clone([][]byte{§B§})[0]", "any(§B§).([]byte)"), depth+1)
		case word == "S":
			word = g.statement(depth + 1)
		}
		out.WriteString(word)
	}
	return out.String()
}

func (g generator) statement(depth int) string {
	simple := []string{
		"y = §B§", "y = §B§", "out = §B§", "x = §N§", "z = pair{§B§, §B§}", "z.second = §B§", "x.data = §B§", "x.next = §N§",
		"§N§.data = §B§", "§N§.count++", "§N§.boxed = §B§", "§N§.table[0] = §B§", "*x = *§N§", "§B§[0]++", "copy(§B§, §B§)",
		"total++", "global = §B§", "queue <- §B§", "n = 6 / n", "keeper(dropper{}).take(§B§)", "keeper(hoarder{§N§}).take(§B§)",
		"{ q := &y; *q = §B§ }", "{ q := &§N§.data; *q = §B§ }",
	}
	if g.index > 0 && g.IntN(6) == 0 {
		return g.fill(fmt.Sprintf("y = f%d(§N§, §N§, §B§, n)", g.IntN(g.index)), depth)
	}
	if depth < 2 && g.IntN(4) == 0 {
		return g.fill(g.pick("if n > 1 { §S§ }", "for range 2 { §S§; §S§ }", "func() { §S§ }()", "defer func() { §S§ }()",
			"for _, y = range slices.All([][]byte{§B§}) { §S§ }", fmt.Sprintf("if n > 0 && n < 3 { y = f%d(b, §N§, §B§, 0) }", g.index)), depth)
	}
	return g.fill(g.pick(simple...), depth)
}

func generateProgram(seed uint64, count int) string {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	text, calls := generatedPrelude, ""
	for g.index = range count {
		text += fmt.Sprintf("\nfunc f%d%s {\nx, y, z := newNode(), %s, pair{}\n", g.index, generatedSignature, g.pick("p", "[]byte{5, 6}"))
		for range 1 + g.IntN(5) {
			text += g.statement(0) + "\n"
		}
		text += g.fill("_, _, _ = x, y, z\nreturn §B§\n}\n", 1)
		calls += fmt.Sprintf("observe(\"f%d\", f%[1]d)\n", g.index)
	}
	return text + "\nfunc main() {\n" + calls + "}\n"
}

// claims returns the words of observe that a summary allows.
func claims(s *summary) map[string]bool {
	const p = 2
	allowed := map[string]bool{}
	// Once p is stored in a node, or in a variable, a path from there may lead to it.
	holders := map[int]bool{p: true}
	for range 3 {
		for _, f := range s.facts {
			if f.kind == storesFact && holders[f.value.root] {
				holders[f.at.root], allowed["keeps-p"] = true, allowed["keeps-p"] || f.at.root >= 0
				holders[0], holders[1] = holders[0] || holders[1], holders[0] || holders[1] // a and b may be one node
			}
			if f.kind == exposesFact && holders[f.at.root] {
				holders[sharedRoot], allowed["keeps-p"] = true, true
			}
		}
	}
	for _, f := range s.facts {
		switch f.kind {
		case doesFact, needsFact:
			allowed["panics"] = allowed["panics"] || f.effect == Panics
		case writesFact:
			allowed["writes-p"] = allowed["writes-p"] || (holders[f.at.root] && f.cell.overlaps(cell{"uint8", elementLabel}))
			allowed["writes-nodes"] = allowed["writes-nodes"] || f.at.root != p
			allowed["writes-global"] = allowed["writes-global"] || f.at.root == sharedRoot
		case returnsFact:
			allowed["returns-p"] = allowed["returns-p"] || holders[f.value.root]
		}
	}
	return allowed
}

func TestSummariesClaimNoLessThanRunsShow(t *testing.T) {
	t.Parallel()
	const count = 300
	seed := *seedFlag
	m := fixture.New(t, "-- main.go --\n"+generateProgram(seed, count))
	run := exec.CommandContext(t.Context(), "go", "run", "-gcflags=-N -l", ".")
	run.Dir = m.Dir
	out, err := run.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	observed := map[string]bool{}
	for line := range strings.Lines(string(out)) {
		observed[strings.TrimSpace(line)] = true
	}
	a, seen, denied := analysisOf(m.Program), map[string]int{}, map[string]int{}
	unknown := 0
	for _, fn := range m.Funcs("main.go") {
		name := fn.Decl.Name.Name
		if name[0] != 'f' {
			continue
		}
		a.effort = 0
		s := a.summaryOf(a.unit(fn.Package.Package).declared(fn.Decl), nil)
		if s == nil || slices.Contains(s.facts, fact{kind: doesFact, effect: Unknown}) {
			unknown++ // it claims everything
			continue
		}
		allowed := claims(s)
		for _, what := range strings.Fields("panics writes-p writes-nodes writes-global returns-p keeps-p") {
			happened := observed[name+" "+what]
			if happened {
				seen[what]++
			}
			if !allowed[what] {
				denied[what]++
			}
			if happened && !allowed[what] {
				t.Errorf("seed %d: %s %s, and its summary does not say so:\n%s", seed, name, what, fn.File.Text(fn.Decl))
			}
		}
	}
	// A summary that allows everything would pass, and so would functions that do nothing.
	for what := range denied {
		if seen[what] < count/30 || denied[what] < count/30 {
			t.Errorf("%s happened in %d functions, and was ruled out in %d", what, seen[what], denied[what])
		}
	}
	if unknown > count/20 {
		t.Errorf("%d functions are Unknown, though all that they call can be seen", unknown)
	}
	t.Logf("seen %v, ruled out %v, unknown %d", seen, denied, unknown)
}
