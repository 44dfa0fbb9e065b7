// Package dump reads the goroutine dumps that Go prints for debug=2, a panic or a signal.
package dump

import (
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/logtext"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/stack"
)

// Dump is the goroutines of one process at one moment.
type Dump struct {
	*stack.Set
	Cause    string // the panic, fatal error or signal
	Source   string // what the log calls the process
	Broken   int    // goroutines whose stack is missing or incomplete
	NoStart  bool   // the text starts in the middle of it
	CutShort bool   // the last is one of them
}

// Reader finds dumps in lines that may hold other output too.
type Reader struct {
	dumps     []*building
	current   map[string]*building // by origin
	open      map[string]*block    // by origin
	last      *block
	marks     []mark
	cause     string
	causeLine int
	lines     int
	err       error
}

type building struct {
	Dump
	builder *stack.Builder
	ids     map[int64]bool
	line    int // of its latest goroutine
}

// block is a header and the marks that follow it.
type block struct {
	header      mark // with no text, it stands for what came before the first
	field       string
	cause       string
	marks       []mark
	reversed    []mark // its stack, if that came before it
	beheaded    bool   // the end of another goroutine came just before it
	start, line int    // of its header, and of its latest mark
}

// farApart is how many other lines can come between two lines of one dump.
const farApart = 200

// Line takes the next line.
func (r *Reader) Line(l logtext.Line) {
	r.lines++
	r.noteCause(l.Text)
	r.marks = lex(r.marks[:0], l.Text)
	if len(r.marks) == 0 || r.err != nil {
		return
	}
	if r.open == nil {
		r.open, r.current = map[string]*block{}, map[string]*building{}
	}
	origin := l.Source + logtext.Origin(l.Text[:r.marks[0].at])
	for _, m := range r.marks {
		m.origin = origin
		b := r.open[origin]
		if b == nil || (r.last != b && r.lines-b.line > farApart) {
			b = r.last
		}
		if m.kind == header {
			r.begin(m, l.Field, b)
			continue
		}
		if b == nil || (r.lines-b.line > farApart) || (b.header.text == "" && len(b.marks) > 2*stack.Deepest) {
			r.end(b, nil)
			b = &block{header: mark{origin: origin}, field: l.Field}
			r.open[origin], r.last = b, b
		}
		if b.field == l.Field || b.header.text == "" {
			b.marks, b.line = append(b.marks, m), r.lines
			if len(b.marks) > 2*stack.Deepest+2 {
				r.err = prof.ErrTooDeep
			}
		}
	}
}

// begin opens a goroutine. before is the block that it follows.
func (r *Reader) begin(m mark, field string, before *block) {
	b := &block{header: m, field: field, cause: r.cause, start: r.lines, line: r.lines}
	// Another process's block stays open, but only if its lines are seen to share one origin.
	if before != nil && (before.header.origin == m.origin || (len(before.marks) > 0 && before.marks[0].origin != before.header.origin)) {
		r.end(before, b)
	}
	r.end(r.open[m.origin], nil)
	if len(r.open) > 1000 {
		r.endAll()
	}
	r.open[m.origin], r.last, r.cause = b, b, ""
}

// noteCause keeps the message of a crash. Of panics within panics, the last is the one that ended the program.
func (r *Reader) noteCause(text string) {
	shortened := func(text string) string {
		text, _, _ = strings.Cut(redact.Shorten(text, 300), " goroutine ")
		return strings.Clone(strings.TrimSpace(text))
	}
	for _, sign := range []string{"panic: ", "fatal error: ", "SIGQUIT: ", "SIGABRT: ", "SIGSEGV: ", "SIGBUS: ", "SIGILL: "} {
		if at := strings.Index(text, sign); at >= 0 && !strings.Contains(text, "[signal ") {
			r.cause, r.causeLine = shortened(text[at:]), r.lines
			return
		}
	}
	if r.lines-r.causeLine > farApart {
		r.cause = ""
	} else if r.lines == r.causeLine+1 && strings.HasSuffix(r.cause, ":") && !strings.Contains(text, "goroutine ") {
		r.cause += " " + shortened(text)
	}
}

// end closes a block. In a log that has its newest line first, its marks are those of the next header.
func (r *Reader) end(b, next *block) {
	if b == nil || r.open[b.header.origin] != b {
		return
	}
	delete(r.open, b.header.origin)
	if r.last == b {
		r.last = nil
	}
	marks := b.marks
	if n := len(marks); next != nil && n > 1 && marks[0].kind == position && marks[n-1].kind == call && marks[n-2].kind == position {
		slices.Reverse(marks)
		next.reversed, marks = marks, nil
	}
	if b.header.text == "" && next != nil && slices.ContainsFunc(marks, func(m mark) bool { return m.kind == creator }) {
		next.beheaded = true
	}
	if b.reversed != nil {
		marks = b.reversed
	}
	if b.header.text != "" && b.header.number != 0 { // goroutine 0 is a thread's own stack
		r.add(b, marks)
	}
}

func (r *Reader) endAll() {
	var open []*block
	for _, b := range r.open {
		open = append(open, b)
	}
	slices.SortFunc(open, func(a, b *block) int { return a.line - b.line })
	for _, b := range open {
		r.end(b, nil)
	}
}

// add puts a goroutine in its dump. An id that comes again starts the next dump.
func (r *Reader) add(b *block, marks []mark) {
	g := lexState(b.header.text)
	g.Labels = b.header.labels
	whole := g.fill(marks)
	origin := b.header.origin
	if len(marks) > 1 {
		origin = marks[0].origin
		if marks[1].origin != origin { // something in the prefix changes with every line
			origin = ""
		}
	} else if r.current[origin] == nil && len(r.dumps) > 0 {
		origin = r.dumps[len(r.dumps)-1].Source
	}
	d := r.current[origin]
	if d == nil || d.ids[b.header.number] || b.start-d.line > farApart || (b.cause != "" && b.reversed == nil) {
		if d != nil {
			d.ids = nil
		}
		d = &building{Dump: Dump{Cause: b.cause, Source: origin, NoStart: b.beheaded}, builder: newBuilder(), ids: map[int64]bool{}}
		r.current[origin], r.dumps = d, append(r.dumps, d)
	}
	d.ids[b.header.number], d.line = true, b.line
	d.CutShort = !whole
	if !whole {
		d.Broken++
	}
	if len(d.ids) <= mostIdentified {
		g.IDs = []int64{b.header.number}
	}
	d.builder.Add(g.Frames, g.labels(), 1)
}

// fill pairs each call with the position after it, and reports whether the stack is whole.
func (g *Group) fill(marks []mark) bool {
	root := ""
	for i := 0; i+1 < len(marks) && g.Creator.Function == ""; i++ {
		m, at := marks[i], marks[i+1]
		if m.kind == position || at.kind != position {
			continue
		}
		f := stack.Frame{Function: m.text, File: at.text, Line: int(at.number)}
		switch {
		case m.kind == creator:
			g.Creator = f // what follows is the stacks of its ancestors
		case root == "runtime.goexit", root == "main.main" && f.Function != "runtime.main":
			return true // what follows is some other output
		default:
			g.Frames, root = append(g.Frames, f), f.Function
		}
	}
	return g.Creator.Function != "" || isRoot(root) || (root == "" && g.State == "running")
}

// isRoot reports whether a whole stack with no creator can end in the function. A dump hides the
// runtime's own frames, so the main goroutine ends in whatever runtime.main called.
func isRoot(function string) bool {
	switch function {
	case "runtime.goexit", "runtime.main", "internal/runtime/exithook.Run":
		return true
	}
	return strings.HasPrefix(function, "main.main") || strings.Contains(function, ".init")
}

// End returns the dumps in which some goroutine has a stack, in the order of the text.
func (r *Reader) End() ([]Dump, error) {
	r.endAll()
	var dumps []Dump
	for _, d := range r.dumps {
		d.Set = d.builder.Set()
		if len(d.Stacks) > 0 {
			dumps = append(dumps, d.Dump)
		}
	}
	return dumps, r.err
}
