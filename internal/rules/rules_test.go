package rules_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/rules"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

var update = flag.Bool("update", false, "record each fixture's stacks and patch again")

// A rule's fixture is testdata/RULE.txtar. In its in.go, a comment on a hot line says what the
// rule must make of it:
//
//	// want fix
//	// want withheld: part of the reason
//	// want found: part of the message or the advice      (for a rule that only advises)
//	// want nothing
//
// Some function whose name starts with Mended is the fault put right, and wants nothing.
// "patch" is all the fixes together, and "stacks" is the costs of those lines in a real profile.
// "counts" is what the counting run saw, and "stated" is counts that the fixture gives itself, which
// override those. fixture.StateCounts reads both.
// "gain" is a test file with BenchmarkBefore and BenchmarkAfter, for the figure in the rule's manual.
type ruleFixture struct {
	*fixture.Module
	rule    *rules.Rule
	path    string
	archive *txtar.Archive
	wants   map[int]string // by line
}

var wantComment = regexp.MustCompile(` // want (.*)`)

func eachFixture(t *testing.T, test func(*testing.T, *ruleFixture)) {
	for _, rule := range rules.All() {
		if !rule.ReadsSource() {
			continue
		}
		t.Run(rule.Name, func(t *testing.T) {
			t.Parallel()
			f := &ruleFixture{rule: rule, path: filepath.Join("testdata", rule.Name+".txtar"), wants: map[int]string{}}
			var err error
			f.archive, err = txtar.ParseFile(f.path)
			fixture.Must(t, err)
			for i, line := range strings.Split(string(*f.section("in.go")), "\n") {
				if m := wantComment.FindStringSubmatch(line); m != nil {
					f.wants[i+1] = m[1]
				}
			}
			driver, err := os.ReadFile("testdata/driver.go.txt")
			fixture.Must(t, err)
			files := wantComment.ReplaceAllString(string(txtar.Format(&txtar.Archive{Files: f.archive.Files})), "")
			names := callable(t, *f.section("in.go"))
			f.Module = fixture.New(t, fmt.Sprintf("%s-- all_test.go --\n%s\nvar all = []any{%s}\n", files, driver, strings.Join(names, ", ")))
			f.loadCounts()
			test(t, f)
		})
	}
}

// callable returns an expression for each function of a file.
func callable(t *testing.T, code []byte) (names []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "in.go", code, parser.SkipObjectResolution)
	fixture.Must(t, err)
	for _, decl := range file.Decls {
		switch fn, _ := decl.(*ast.FuncDecl); {
		case fn == nil || fn.Body == nil:
		case fn.Type.TypeParams != nil:
			names = append(names, fn.Name.Name+"[string]")
		default:
			names = append(names, source.DeclName(fn))
		}
	}
	return names
}

func (f *ruleFixture) section(name string) *[]byte {
	i := slices.IndexFunc(f.archive.Files, func(file txtar.File) bool { return file.Name == name })
	if i < 0 {
		i, f.archive.Files = len(f.archive.Files), append(f.archive.Files, txtar.File{Name: name})
	}
	return &f.archive.Files[i].Data
}

func (f *ruleFixture) loadCounts() {
	f.Program.Counts = nil
	for _, name := range []string{"counts", "stated"} {
		if i := slices.IndexFunc(f.archive.Files, func(file txtar.File) bool { return file.Name == name }); i >= 0 {
			f.StateCounts("in.go", string(f.archive.Files[i].Data))
		}
	}
}

// check matches the costs, compares the outcome with the comments, and returns the fixed files.
func (f *ruleFixture) check(t *testing.T, costs []evidence.Cost) (plans []*rules.Plan) {
	names := rules.Names{}
	for _, fn := range f.Funcs("in.go") {
		own := slices.DeleteFunc(slices.Clone(costs), func(c evidence.Cost) bool { return !fn.File.Covers(fn.Decl, c.Site.Line) })
		hits, _ := rules.Match(fn, own)
		var plan *rules.Plan
		var refusals []rules.Refusal
		i := slices.IndexFunc(hits, func(h *rules.Hit) bool { return h.Rule == f.rule })
		if i >= 0 {
			plan, refusals = hits[i].Plan(names)
			checkAdvice(t, fn, hits[i])
		}
		wantsFix := false
		for line, want := range f.wants {
			if !fn.File.Covers(fn.Decl, line) {
				continue
			}
			reason, withheld := strings.CutPrefix(want, "withheld: ")
			words, found := strings.CutPrefix(want, "found: ")
			wantsFix = wantsFix || want == "fix"
			switch {
			case found && i >= 0 && strings.Contains(hits[i].Message()+" "+hits[i].Advice(), words):
			case withheld && slices.ContainsFunc(refusals, func(r rules.Refusal) bool { return strings.Contains(r.Reason, reason) }):
			case want == "fix" && plan != nil:
			case want == "nothing" && i < 0 && len(own) > 0:
			default:
				var got []string
				for _, h := range hits {
					got = append(got, h.Rule.Name+": "+h.Message()+"; "+h.Advice())
				}
				t.Errorf("in.go:%d: %s: want %s; got %d costs, hits %q, refusals %+v", line, fn.Decl.Name, want, len(own), got, refusals)
			}
		}
		if plan != nil {
			plans = append(plans, plan)
			if !wantsFix {
				t.Errorf("%s was rewritten, and must not be", fn.Decl.Name)
			}
		}
	}
	return plans
}

func (f *ruleFixture) apply(t *testing.T, plans []*rules.Plan) gotool.Files {
	files, err := rules.Apply(f.Program, plans)
	fixture.Must(t, err)
	return files
}

func (f *ruleFixture) patch(t *testing.T, plans []*rules.Plan) string {
	after, changed := f.apply(t, plans)[f.Path("in.go")]
	if !changed {
		return ""
	}
	before, err := os.ReadFile(f.Path("in.go"))
	fixture.Must(t, err)
	return edit.Patch("in.go", before, after)
}

// leastShare keeps every recorded line hot, however many functions share the benchmark.
const leastShare = 0.1

var kinds = []string{evidence.CPU: "cpu", evidence.Alloc: "alloc", evidence.Lock: "lock", evidence.Wait: "wait"}

func (f *ruleFixture) recorded(t *testing.T) []evidence.Cost {
	var costs []evidence.Cost
	for line := range strings.Lines(string(*f.section("stacks"))) {
		words := strings.Fields(line)
		number, err := strconv.Atoi(words[0])
		fixture.Must(t, err)
		kind, size, _ := strings.Cut(words[1], "=")
		c := evidence.Cost{Kind: evidence.Kind(slices.Index(kinds, kind)), Site: stack.Frame{Line: number}, Share: leastShare, Samples: 20}
		if c.Size, _ = strconv.ParseInt(size, 10, 64); c.Kind == evidence.Alloc {
			c.Samples, c.Allocs, c.Bytes = 0, 100, 100*float64(c.Size)
		}
		for _, function := range words[2:] {
			c.Beneath = append(c.Beneath, stack.Frame{Function: function})
		}
		costs = append(costs, c)
	}
	return costs
}

func TestRecordedStacks(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *ruleFixture) {
		got, want := f.patch(t, f.check(t, f.recorded(t))), string(*f.section("patch"))
		if *update {
			*f.section("patch") = []byte(got)
			fixture.Must(t, os.WriteFile(f.path, txtar.Format(f.archive), 0o644))
		} else if got != want {
			t.Errorf("the patch differs; if that is right, run with -update:\n%s", edit.Patch("patch", []byte(want), []byte(got)))
		}
	})
}

func TestManualsAreCompleteAndTheirExamplesAreGo(t *testing.T) {
	for _, r := range rules.All() {
		m := r.Manual
		if r.Message == "" || r.Advice == "" || m.Mechanism == "" || m.RewrittenWhen == "" || m.Before == m.After || (r.ReadsSource() && m.Gain == "") {
			t.Errorf("%s has an incomplete manual", r.Name)
		}
		for _, code := range []string{m.Before, m.After} {
			if formatted, err := format.Source([]byte(code)); err != nil || string(formatted) != code {
				t.Errorf("%s: an example is not formatted Go (%v):\n%s", r.Name, err, code)
			}
		}
	}
}
