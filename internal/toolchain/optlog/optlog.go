// Package optlog asks the compiler what it decided: escapes, inlining, bounds checks, copies and branches.
package optlog

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/gotool"
)

// The kinds of decision.
const (
	Escape     = "escape"
	OnStack    = "on-stack"
	Inlined    = "inlined"     // a call
	Inlinable  = "inlinable"   // a function
	NotInlined = "not-inlined" // either
	Bounds     = "bounds-check"
	Copy       = "copy"
	Branch     = "branch-removed"
	Direct     = "devirtualized"
)

// Decision is something that the compiler decided on a line.
type Decision = result.Decision

// Line is a line of a file.
type Line struct {
	File   string
	Number int
}

type position struct {
	Line
	column int
}

// Log is what the compiler said of some packages.
type Log struct {
	decisions map[Line][]Decision
	refusals  map[Line]string   // why the function that is declared there cannot be inlined
	hasCode   map[Line]bool     // some instruction comes from the line
	proved    map[position]bool // a comparison whose result is known
	moved     map[position]bool // a variable that is on the heap
	inlinedAt map[position]bool
}

// NewLog returns an empty log.
func NewLog() *Log {
	return &Log{
		decisions: map[Line][]Decision{}, refusals: map[Line]string{}, hasCode: map[Line]bool{},
		proved: map[position]bool{}, moved: map[position]bool{}, inlinedAt: map[position]bool{},
	}
}

// Add compiles a package, with files laid over it. The folder is new each time, so the build cache cannot skip that.
func (l *Log) Add(ctx context.Context, tool *gotool.Tool, p *gotool.Package, files gotool.Files) error {
	dir, err := tool.TempDir("optlog")
	if err != nil {
		return err
	}
	flags := `-m -S -d=ssa/prove/debug=1 "-json=0,` + dir + `"`
	if err := tool.Explain(ctx, p, files, flags, func(line string) { l.readLine(tool.Dir, line) }); err != nil {
		return err
	}
	packages, err := os.ReadDir(dir)
	for _, folder := range packages {
		files, _ := os.ReadDir(filepath.Join(dir, folder.Name())) // what cannot be read has no facts
		for _, file := range files {
			if content, err := os.ReadFile(filepath.Join(dir, folder.Name(), file.Name())); err == nil {
				l.readJSON(content, p.Dir)
			}
		}
	}
	return err
}

// On returns the decisions on a line, from left to right.
func (l *Log) On(line Line) []Decision {
	list := slices.Clone(l.decisions[line])
	slices.SortStableFunc(list, func(a, b Decision) int { return cmp.Compare(a.Column, b.Column) })
	return list
}

// add leaves out repeats: generic code is compiled for each shape, and a package again for its tests.
func (l *Log) add(at position, d Decision) {
	d.Column = at.column
	if !slices.ContainsFunc(l.decisions[at.Line], func(e Decision) bool {
		return e.Kind == d.Kind && e.Column == d.Column && (e.Message == d.Message || d.Kind == Inlinable)
	}) {
		l.decisions[at.Line] = append(l.decisions[at.Line], d)
	}
}

// cutNumber takes ":12" off the end of a text.
func cutNumber(text string) (rest string, n int, ok bool) {
	colon := strings.LastIndexByte(text, ':')
	n, err := strconv.Atoi(text[colon+1:])
	return text[:max(colon, 0)], n, err == nil && colon > 0
}

// readLine takes what only the compiler's text has. The go command shortens its paths against dir.
func (l *Log) readLine(dir, text string) {
	absolute := func(file string) string {
		file = filepath.FromSlash(file)
		if filepath.IsAbs(file) {
			return file
		}
		return filepath.Join(dir, file)
	}
	if strings.HasPrefix(text, "\t0x") { // 0x0025 00037 (/src/main.go:35)	MOVQ	BX, 872(SP)
		_, text, _ = strings.Cut(text, " (")
		where, instruction, _ := strings.Cut(text, ")\t")
		if file, number, ok := cutNumber(where); ok && !strings.HasPrefix(instruction, "PCDATA") && !strings.HasPrefix(instruction, "FUNCDATA") {
			l.hasCode[Line{absolute(file), number}] = true
		}
		return
	}
	where, message, _ := strings.Cut(text, ": ")
	where, column, _ := cutNumber(where)
	file, number, ok := cutNumber(where)
	if !ok {
		return
	}
	at := position{Line{absolute(file), number}, column}
	if callee, ok := strings.CutPrefix(message, "inlining call to "); ok && !l.inlinedAt[at] { // the rest are the calls inside it
		l.inlinedAt[at] = true
		l.add(at, Decision{Kind: Inlined, Message: "the call to " + stack.Plain(callee) + " is inlined"})
	} else if call, ok := strings.CutPrefix(message, "devirtualizing "); ok {
		l.add(at, Decision{Kind: Direct, Message: "an interface call is made direct: " + call})
	} else if strings.HasPrefix(message, "moved to heap: ") {
		l.moved[at] = true
	} else if value, ok := strings.CutSuffix(message, " does not escape"); ok && fixedAllocation().MatchString(value) {
		l.add(at, Decision{Kind: OnStack, Message: value + " stays on the stack"})
	} else if verb, op, _ := strings.Cut(message, " "); (verb == "Proved" || verb == "Disproved") && isComparison(op) {
		l.proved[at] = true
	}
}

// fixedAllocation matches what looks like an allocation and has a constant size. A map, or a slice
// of another size, can need the heap though it does not escape.
var fixedAllocation = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:new\(.*\)|&.*\}|\[\].*\}|make\(\[\].*, \d+\))$`)
})

func isComparison(op string) bool {
	return !strings.Contains(op, " ") && slices.ContainsFunc([]string{"Less", "Leq", "Eq", "Neq", "IsNonNil", "Arg", "Not"}, func(name string) bool { return strings.HasPrefix(op, name) })
}
