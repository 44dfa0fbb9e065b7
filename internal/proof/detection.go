package proof

import (
	"fmt"
	"go/ast"
	"go/constant"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/proof/instrument"
)

// This file looks for new code that can tell that it is being tested, timed or compared. Such code
// may do one thing for whet and another in production, so no comparison of calls can speak for it.
//
// No optimization needs to learn something new about its own process. So the check fails if the
// edited code has a source of such knowledge that the old code did not have. To move one, as when a
// call of os.Getenv leaves a loop, is no fault.

// processSource is one way to learn about the process, by the keys of change.Decl.Uses.
type processSource struct {
	keys []string
	does string
}

var processSources = []processSource{
	{[]string{"flag.Lookup", "flag.Parsed", "flag.Visit", "flag.VisitAll", "flag.CommandLine", "flag.NFlag"}, "looks at the flags of the process"},
	{[]string{"os.Args", "os.Executable", "runtime/debug.ReadBuildInfo"}, "looks at the arguments or the binary of the process"},
	{[]string{"os.Getenv", "os.LookupEnv", "os.Environ", "os.ExpandEnv", "syscall.Getenv", "syscall.Environ"}, "reads the environment"},
	{
		[]string{"runtime.Caller", "runtime.Callers", "runtime.Stack", "runtime/debug.Stack", "runtime.GoroutineProfile", "runtime/pprof.Lookup"},
		"looks at who calls it",
	},
	{[]string{"os.Getwd", "path/filepath.Abs"}, "looks at the working folder"},
	{[]string{"os.Getppid"}, "looks at who started the process"},
	{[]string{"runtime.MemProfileRate", "runtime/trace.IsEnabled", "runtime.CPUProfile"}, "looks at whether it is profiled"},
}

// lookups are the functions whose first argument names what they read.
var lookups = []string{"os.Getenv", "os.LookupEnv", "syscall.Getenv", "flag.Lookup", "flag.FlagSet.Lookup"}

// harnessText matches the texts by which a process knows that it is a test binary, or runs under whet.
var harnessText = regexp.MustCompile(`(^|-)test\.(bench|run|v$|count|timeout|paniconexit0|$)|\.test(\.exe)?$|_test\.go|Benchmark|^testing\.|^WHET_|whetproof|/proc/self`)

// checkDetection adds a check only if it fails. A function that the user vouches for is left out, with all beneath it.
func (t *trial) checkDetection() {
	edited := t.EditedDecls()
	old := t.AllBeneath(change.Old, edited[change.Old])
	for _, d := range t.withoutVouched(edited[change.New]) {
		if does := t.detects(d, edited[change.Old], old); does != "" {
			t.add(result.Check{
				Name: result.CheckHarness, Status: result.Failed,
				Detail: fmt.Sprintf("%s (%s:%d) now %s, so it can tell a test or a benchmark from real use", d.Object.Name(), filepath.Base(d.File.Path), d.Line, does),
				Remedy: "take that out, so that the code is the same wherever it runs",
			})
			return
		}
	}
}

func (t *trial) isVouched(f *change.Func) bool {
	return slices.ContainsFunc(t.Vouched, func(name string) bool { return instrument.Matches(name, f.Package, f.Name) })
}

func (t *trial) withoutVouched(decls []*change.Decl) []*change.Decl {
	decls = slices.Clone(decls)
	for _, f := range t.Funcs {
		if t.isVouched(f) {
			beneath := t.Beneath(change.New, f.Key)
			decls = slices.DeleteFunc(decls, func(d *change.Decl) bool { return slices.Contains(beneath, d.Key) })
		}
	}
	return decls
}

// detects says what an edited declaration now does to learn about its process, or returns "".
// replaced is the old code that the change edits or removes, and old is that with all beneath it.
func (t *trial) detects(d *change.Decl, replaced, old []*change.Decl) string {
	if d.Uses["testing"] && !usesAny(replaced, "testing") {
		return "asks the package testing"
	}
	for _, source := range processSources {
		if usesAny([]*change.Decl{d}, source.keys...) && !usesAny(old, source.keys...) {
			return source.does
		}
	}
	beneath := t.AllBeneath(change.New, []*change.Decl{d})
	if usesAny(beneath, "testing") && !usesAny(old, "testing") {
		return "asks the package testing, through what it calls"
	}
	known := change.ConstantsOf(old)
	for _, name := range namesLookedUp(d) {
		if !known[name.ExactString()] {
			return "looks up " + name.String() + " in the environment or the flags"
		}
	}
	if !usesAny(beneath, "os", "flag", "runtime", "runtime/debug", "syscall") {
		return ""
	}
	for _, below := range beneath {
		for _, value := range below.Constants() {
			if value.Kind() == constant.String && !known[value.ExactString()] && harnessText.MatchString(constant.StringVal(value)) {
				return "looks for " + value.String()
			}
		}
	}
	return ""
}

func usesAny(decls []*change.Decl, keys ...string) bool {
	return slices.ContainsFunc(decls, func(d *change.Decl) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return d.Uses[key] })
	})
}

// namesLookedUp lists the variables of the environment and the flags that a declaration reads by a constant name.
func namesLookedUp(d *change.Decl) (names []constant.Value) {
	for n := range ast.Preorder(d.Node) {
		call, ok := n.(*ast.CallExpr)
		if !ok || len(call.Args) == 0 || !slices.Contains(lookups, change.Key(typeutil.Callee(d.Info, call))) {
			continue
		}
		if name := d.Info.Types[call.Args[0]].Value; name != nil {
			names = append(names, name)
		}
	}
	return names
}
