// Package proof checks that a change to the source keeps its behaviour. It knows nothing of
// rules: it takes old and new files, so it judges a wrong rewrite as it does a right one.
// docs/proof.md says what the checks do and do not show.
package proof

import (
	"context"
	"fmt"
	"go/ast"
	"maps"
	"slices"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// Prover checks changes to the code that some workloads run. It remembers test results, so
// one Prover should serve a whole fix.
type Prover struct {
	Suite     *workload.Suite
	Workloads []*run.Workload
	Progress  progress.Reporter
	// Inputs, if not zero, is the most that each function is tried on, in place of the usual number.
	Inputs int
	// Vouched names the functions that the user answers for, as the user wrote them. What is unchecked in
	// them is set aside. A difference that is found in them still counts.
	Vouched []string
	// Assume maps a function's name, as the user wrote it, to a Go boolean expression over its parameters.
	// Calls for which it is false are not compared.
	Assume map[string]string

	own   *gotool.Graph         // the user's own packages, once they are needed
	tests map[string]testResult // by binary and skipped tests
	// crashing lists, by package, the tests that end the whole process on the old code.
	crashing map[string][]string
}

// Change is new content for some files of a program.
type Change struct {
	Old   *source.Program
	Files gotool.Files
	// SharesState is set if calls now share a value, so that races need a check.
	SharesState bool
	Label       string // for progress
}

// Report is the checks that ran. They stop at the first that fails, or cannot tell.
type Report struct {
	Checks []result.Check // of the change as a whole
	Funcs  []*FuncReport
	// Only Examine gives these.
	Differences []result.Counterexample
	Unchecked   []result.Unchecked
	// Vouched has the full names of the functions whose unchecked lines were set aside.
	Vouched []string
}

// FuncReport is the checks of one changed function.
type FuncReport struct {
	File, Name string
	Package    string
	Line       int
	Checks     []result.Check
	// Workloads are those that run its changed lines.
	Workloads []*run.Workload
	Tested    bool // its package's tests run some of them
}

// Decision is what all the checks add up to.
func (r *Report) Decision() Decision {
	return Decide(slices.Concat(append([][]result.Check{r.Checks}, checksOf(r.Funcs)...)...))
}

// Failed reports whether any check failed, or could not tell.
func (r *Report) Failed() bool { return r.Decision().Verdict != result.Accepted }

// trial is one change under examination.
type trial struct {
	*Prover
	Change
	tool     *gotool.Tool
	new      *source.Program
	packages []*gotool.Package // that have a changed file
	upgraded []*gotool.Package // that are of another version
	funcs    []*changedFunc
	report   *Report
	patch    *patch // nil for a rewrite
}

// changedFunc is a function whose text differs.
type changedFunc struct {
	*FuncReport
	old, new *source.Func
	lines    map[int]int // the line of each changed statement, by its number
	// In a patch, old is nil for a new function, and uses has the lines that name a declaration that changed.
	uses []int
	// removed has the line, in the old file, of each branch that a patch takes away, by its number.
	removed map[int]int
	// compared has the numbers that ran while both versions were compared, and byProgram those that a program's workload ran.
	compared, byProgram map[int]bool
	// doubts are what its comparison could not see or settle, and whyNot is why it had none.
	doubts []string
	whyNot string
}

// Check runs every check of behaviour. An error means that the checks could not be made, and
// says nothing about the change.
func (p *Prover) Check(ctx context.Context, c Change) (*Report, error) {
	return p.run(ctx, c, (*trial).static, (*trial).testSuites, (*trial).race, (*trial).eachFunction, (*trial).programs)
}

// Recheck runs only the tests and whole programs, on a combination of changes that have each passed Check.
func (p *Prover) Recheck(ctx context.Context, c Change) (*Report, error) {
	return p.run(ctx, c, (*trial).testSuites, (*trial).programs)
}

func (p *Prover) run(ctx context.Context, c Change, steps ...func(*trial, context.Context) error) (*Report, error) {
	if err := p.Isolate(ctx); err != nil {
		return nil, err
	}
	t := p.newTrial(c, c.Old.With(c.Files))
	for _, path := range slices.Sorted(maps.Keys(c.Files)) {
		pkg := c.Old.LocateFile(path).Package
		if pkg == nil || pkg.Module == nil {
			return nil, fmt.Errorf("%s is not in a module of this build", path)
		}
		if err := t.tool.MakePrivate(pkg.Module); err != nil {
			return nil, err
		}
		if !slices.Contains(t.packages, pkg) {
			t.packages = append(t.packages, pkg)
		}
	}
	for _, step := range steps {
		if err := step(t, ctx); err != nil {
			return nil, err
		}
		if t.report.Failed() {
			break
		}
	}
	return t.report, nil
}

// Isolate moves the tests and benchmarks into a copy of the user's modules, so that a candidate's
// cannot write into the original. Every check does it, once.
func (p *Prover) Isolate(ctx context.Context) error {
	if p.tests == nil {
		p.tests, p.crashing = map[string]testResult{}, map[string][]string{}
	}
	leftOut, err := p.Suite.Tool.Isolate(ctx)
	if len(leftOut) > 0 {
		p.Progress.Note("Tests and benchmarks run in a copy of your files. It lacks what is too large: %s.", unit.List(leftOut))
	}
	return err
}

func (p *Prover) newTrial(c Change, changed *source.Program) *trial {
	return &trial{Prover: p, Change: c, tool: p.Suite.Tool, new: changed, report: &Report{}}
}

func check(name string, status result.Status, format string, args ...any) result.Check {
	return result.Check{Name: name, Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (t *trial) add(c result.Check) { t.report.Checks = append(t.report.Checks, c) }

// eachFunction runs the checks that are made for each changed function.
func (t *trial) eachFunction(ctx context.Context) error {
	if err := t.findFunctions(); err != nil {
		return err
	}
	probed := t.instrument()
	seeds, err := t.reach(ctx, probed)
	if err != nil || t.report.Failed() {
		return err
	}
	return t.oldAgainstNew(ctx, probed, seeds)
}

func (t *trial) findFunctions() error {
	for _, path := range slices.Sorted(maps.Keys(t.Files)) {
		place := t.Old.LocateFile(path)
		before, err := functionsIn(t.Old, place)
		if err != nil {
			return err
		}
		after, err := functionsIn(t.new, place)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(after)) {
			if old, now := before[name], after[name]; old != nil && old.File.Text(old.Decl) != now.File.Text(now.Decl) {
				f := &changedFunc{FuncReport: &FuncReport{File: path, Name: name}, old: old, new: now}
				t.funcs, t.report.Funcs = append(t.funcs, f), append(t.report.Funcs, f.FuncReport)
			}
		}
	}
	return nil
}

func functionsIn(program *source.Program, place source.Place) (map[string]*source.Func, error) {
	pkg, err := program.Check(place.Package)
	if err != nil {
		return nil, err
	}
	file, err := program.Parse(place.File)
	if err != nil {
		return nil, err
	}
	funcs := map[string]*source.Func{}
	for _, decl := range file.Syntax.Decls {
		if decl, ok := decl.(*ast.FuncDecl); ok && decl.Body != nil {
			funcs[source.DeclName(decl)] = pkg.Func(pkg.Info.Defs[decl.Name])
		}
	}
	return funcs, nil
}
