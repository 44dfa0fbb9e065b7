// Package listing puts source, the compiler's decisions and machine code beside a profile's costs.
package listing

import (
	"cmp"
	"context"
	"errors"
	"go/ast"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/optlog"
	"whet.example/whet/internal/toolchain/source"
)

// Lister finds source.
type Lister struct {
	Tool     *gotool.Tool // nil without Go
	Progress progress.Reporter
	// Sums are those of the files that a run measured.
	Sums map[string]string
	// Measured, if set, has the content that the run measured of the files that have changed since.
	Measured gotool.Files
	// Plain leaves out the compiler's decisions, which take a build.
	Plain bool

	program *source.Program
	texts   map[string][]string
}

func (l *Lister) open(ctx context.Context, extents stack.Extents) {
	l.program, _ = source.ForeignWith(l.Tool, source.Checkout(ctx, l.Tool, extents), l.Measured, extents)
}

// text returns the lines of the file that a function is in, or why they cannot be shown.
func (l *Lister) text(e stack.Extent) (place source.Place, lines []string, why string) {
	place = l.program.Locate(stack.Frame{Function: e.Name, File: e.File})
	switch m := place.Package.Module; {
	case place.NoSource && place.File == e.File && !fspath.Exists(place.File) && m != nil && m.Version != "":
		return place, nil, "is not in the module cache: go mod download " + m.Path + "@" + m.Version
	case place.NoSource && place.Package.Dir == "":
		return place, nil, "is not here: run whet in the program's checkout, with Go on PATH"
	case place.Package.Standard && !l.program.Agrees(e, place):
		return place, nil, "is of another Go release than the one here"
	case place.NoSource:
		return place, nil, "differs from the file here: check out the commit that was profiled"
	}
	if l.texts == nil {
		l.texts = map[string][]string{}
	}
	if _, ok := l.texts[place.File]; !ok {
		content, err := l.Measured.Read(place.File)
		if sum, known := l.Sums[place.File]; err != nil || (known && sum != run.Sum(content)) {
			return place, nil, "has changed since the run: capture a new one"
		}
		l.texts[place.File] = splitLines(content)
	}
	return place, l.texts[place.File], ""
}

func splitLines(content []byte) []string {
	return strings.Split(strings.ReplaceAll(strings.TrimSuffix(string(content), "\n"), "\r\n", "\n"), "\n")
}

// Fill adds the source and the compiler's decisions to the listings of view.Lines.
func (l *Lister) Fill(ctx context.Context, v *result.View, extents stack.Extents) error {
	const mostPackages = 8
	return l.FillCompiling(ctx, v, extents, mostPackages)
}

// FillCompiling is Fill with a bound on how many packages are compiled.
func (l *Lister) FillCompiling(ctx context.Context, v *result.View, extents stack.Extents, mostPackages int) error {
	l.open(ctx, extents)
	places := make([]source.Place, len(v.Listings))
	var own, standard []*gotool.Package
	for i := range v.Listings {
		item := &v.Listings[i]
		e := stack.Extent{Function: stack.Function{Name: item.Function, File: item.File, Start: item.Line}}
		if n := len(item.Lines); n > 0 {
			e.Last = item.Lines[n-1].Line
		}
		place, text, why := l.text(e)
		item.NoSource = why
		if why != "" || e.Last == 0 {
			continue
		}
		first, last := l.span(place, e, item.Lines[0].Line)
		item.File, item.Lines = place.File, withText(item.Lines, text, first, last)
		places[i] = place
		if place.Untyped || !strings.HasSuffix(place.File, ".go") {
			places[i].Package = nil
		} else if !place.Package.Standard && !slices.Contains(own, place.Package) {
			own = append(own, place.Package)
		} else if place.Package.Standard && !slices.Contains(standard, place.Package) {
			standard = append(standard, place.Package)
		}
	}
	if !slices.ContainsFunc(v.Listings, func(item result.Listing) bool { return item.NoSource == "" }) {
		v.Gaps = append(v.Gaps, result.Gap{What: "the source", Why: "cannot be shown, so there are only line numbers", Remedy: "run whet in a checkout of the commit that was profiled"})
	}
	if len(own) == 0 { // the runtime takes long to compile, so it is explained only when it is what was asked for
		own = standard
	}
	if l.Plain || mostPackages == 0 || len(own) == 0 {
		return context.Cause(ctx)
	}
	if len(own) > mostPackages {
		v.Gaps = append(v.Gaps, result.Gap{What: "the compiler's decisions", Why: "are shown for only the heaviest " + unit.Plural(mostPackages, "package"), Remedy: "narrow the pattern"})
	}
	log, gaps, err := l.compile(ctx, own[:min(len(own), mostPackages)])
	v.Gaps = append(v.Gaps, gaps...)
	for i, place := range places {
		if slices.Contains(own[:min(len(own), mostPackages)], place.Package) {
			l.annotate(&v.Listings[i], log, place)
		}
	}
	return err
}

// span returns the lines to show: the function or closure, and at least all that have a cost.
func (l *Lister) span(place source.Place, e stack.Extent, firstHot int) (first, last int) {
	const margin = 3
	first, last = cmp.Or(e.Start, firstHot-margin), e.Last+margin
	if file := l.program.Source(place); file != nil && strings.HasSuffix(place.File, ".go") {
		isClosure := stack.Owner(e.Name) != stack.Plain(e.Name)
		ast.Inspect(file.Syntax, func(n ast.Node) bool {
			if n == nil || !file.Covers(n, firstHot) || !file.Covers(n, e.Last) {
				return false
			}
			_, isDecl := n.(*ast.FuncDecl)
			if _, isLit := n.(*ast.FuncLit); isDecl || (isLit && isClosure && (e.Start == 0 || file.Line(n.Pos()) == e.Start)) {
				first, last = file.Line(n.Pos()), file.Line(n.End())
			}
			return true
		})
	}
	return max(1, min(first, firstHot)), max(last, e.Last)
}

// withText returns a line for each number from first to last, and any with a cost that the file lacks.
func withText(costs []result.SourceLine, text []string, first, last int) (lines []result.SourceLine) {
	for number := first; number <= min(last, len(text)); number++ {
		for len(costs) > 0 && costs[0].Line < number {
			lines, costs = append(lines, costs[0]), costs[1:]
		}
		line := result.SourceLine{Line: number}
		if len(costs) > 0 && costs[0].Line == number {
			line, costs = costs[0], costs[1:]
		}
		line.Source = redact.Text(text[number-1])
		lines = append(lines, line)
	}
	return append(lines, costs...)
}

func (l *Lister) compile(ctx context.Context, packages []*gotool.Package) (log *optlog.Log, gaps []result.Gap, err error) {
	log = optlog.NewLog()
	for _, p := range packages {
		l.Progress.Step("asking the compiler about %s", p.Path())
		err := log.Add(ctx, l.Tool, p, l.Measured)
		if _, broken := errors.AsType[*gotool.BuildError](err); broken {
			gap := result.Gap{What: p.Path(), Why: "does not build, so the compiler's decisions are missing", Remedy: "mend it until `go build` works"}
			if plain, ok := errors.AsType[*gotool.BuildError](l.Tool.Build(ctx, p, l.Measured)); ok {
				gap.Detail = strings.TrimSpace(plain.Output)
			}
			gaps = append(gaps, gap)
		} else if err != nil {
			return log, gaps, err
		}
	}
	return log, gaps, nil
}

func (l *Lister) annotate(item *result.Listing, log *optlog.Log, place source.Place) {
	if fn, _ := l.program.FuncAt(place, item.Lines[len(item.Lines)/2].Line); fn != nil { // without types, there is less to say
		log.Infer(fn)
	}
	for i := range item.Lines {
		decisions := log.On(optlog.Line{File: place.File, Number: item.Lines[i].Line})
		for j := range decisions {
			d := &decisions[j]
			d.Message, d.Path = redact.Text(d.Message), slices.Clone(d.Path)
			for k := range d.Path {
				d.Path[k].Expression = redact.Text(d.Path[k].Expression)
			}
		}
		item.Lines[i].Compiler = decisions
	}
}

// Compiler lists the functions of some packages with the compiler's decisions, and no costs.
func (l *Lister) Compiler(ctx context.Context, patterns []string, names *regexp.Regexp) (*result.View, error) {
	matched, err := l.Tool.Match(ctx, patterns)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, p := range matched {
		paths = append(paths, p.ImportPath)
	}
	graph, err := l.Tool.Plain(ctx, paths)
	if err != nil {
		return nil, err
	}
	l.program = source.New(l.Tool, graph, nil)
	packages := slices.DeleteFunc(slices.Clone(graph.Packages), func(p *gotool.Package) bool { return p.DepOnly || len(p.GoFiles)+len(p.CgoFiles) == 0 })
	log, gaps, err := l.compile(ctx, packages)
	if err != nil {
		return nil, err
	} else if len(gaps) > 0 && len(gaps) == len(packages) {
		return nil, run.Failure(gaps)
	}
	v := &result.View{Schema: result.Schema, Gaps: append([]result.Gap{}, gaps...)}
	for _, p := range packages {
		prefix := p.Path()
		if p.Name == "main" {
			prefix = p.Name
		}
		for _, path := range p.Files(p.GoFiles, p.CgoFiles) {
			file, err := l.program.Parse(path)
			if err != nil {
				continue // it is among the gaps
			}
			text := splitLines(file.Content)
			for _, decl := range file.Syntax.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil && names.MatchString(stack.Symbol(prefix, source.DeclName(fn))) {
					item := result.Listing{Row: result.Row{Function: stack.Symbol(prefix, source.DeclName(fn)), File: path, Line: file.Line(fn.Pos())}}
					item.Lines = withText(nil, text, item.Line, file.Line(fn.End()))
					l.annotate(&item, log, source.Place{File: path, Package: p})
					v.Listings = append(v.Listings, item)
				}
			}
		}
	}
	if len(v.Listings) == 0 {
		return nil, fault.New("%s has no function that matches the pattern", strings.Join(patterns, " ")).Try("leave the pattern out to see them all; test files are not listed")
	}
	return v, nil
}
