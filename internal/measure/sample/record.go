package sample

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// Record runs a workload once, and returns a sample of a function's calls. They are not masked yet.
// isRecursive says that the function was seen to call itself, perhaps through others.
func Record(ctx context.Context, suite *workload.Suite, w *run.Workload, fn *source.Func, isRecursive bool) (*Calls, error) {
	dir, err := suite.Tool.TempDir("calls")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	report, home := filepath.Join(dir, "calls.json"), suite.Graph.Package(w.Package)
	importPath, files := recorder(suite.Graph, fn.Package.Package)
	reached := usesIn(fn.Package).from(fn.Package.Info.Defs[fn.Decl.Name])
	if files[fn.File.Path], err = withRecording(fn, importPath, isRecursive || callsItself(fn)); err != nil {
		return nil, err
	}
	mainPath := ""
	if w.Kind != "" {
		mainPath = w.Package
	}
	// The go command passes a package's files in the order of their names, so this one's init runs last.
	files[filepath.Join(fn.Package.Dir, "zzz_whet_calls.go")] = startFile(fn.Package, importPath, mainPath, reached)

	job, work := jobFor(w)
	job.Variant.Files = files.With(agent.SaveWithStats(suite.Graph, home, importPath, report))
	if w.Kind == "" {
		job.Variant, job.Env = agent.InTests(suite.Tool, suite.Graph, home, job.Variant), agent.Control{Dir: dir}.Env(agent.AtExit("stats:end")...)
	}
	_, err = suite.Run(ctx, w, job)
	if broken, ok := errors.AsType[*gotool.BuildError](err); ok {
		return nil, fault.New("%s does not build with whet's recorder", broken.Package).Quote(workload.Excerpt(broken.Output)).
			Try("if it builds with `go test`, this is a fault in whet: choose another function")
	} else if failure, ok := errors.AsType[*workload.Failure](err); ok {
		return nil, fault.New("while its calls were recorded, %v", failure).Quote(failure.Output).Try("%s", failure.Remedy)
	} else if err != nil {
		return nil, err
	}
	var calls *Calls
	data, err := os.ReadFile(report)
	if err == nil {
		calls, err = parseCalls(data)
	}
	if err != nil {
		return nil, fault.New("%s ended without saving the calls", w.Name).Quote(err.Error()).Try("check that it ends by returning or by os.Exit, and that the disk has room")
	}
	calls.Work = work
	return calls, nil
}

// jobFor returns a job that is long enough to show the usual calls, and the amount of work that it does.
func jobFor(w *run.Workload) (job workload.Job, work float64) {
	const leastRequests, mostRequests = 400, 4000
	switch {
	case w.Kind == run.Service:
		job.Ops = min(max(workload.OpsFor(w, time.Second), leastRequests), mostRequests, max(1, workload.OpsFor(w, 20*time.Second)))
		return job, float64(job.Ops + (job.Ops+3)/4) // with the warm-up
	case w.Kind == "" && w.Tests == "":
		job.Ops = workload.OpsFor(w, 100*time.Millisecond)
	default:
		job.Ops = 1
	}
	return job, float64(job.Ops)
}

func callsItself(fn *source.Func) bool {
	self := fn.Package.Info.Defs[fn.Decl.Name]
	for n := range ast.Preorder(fn.Decl.Body) {
		id, _ := n.(*ast.Ident)
		if used, ok := fn.Package.Info.Uses[id].(*types.Func); ok && used.Origin() == self {
			return true
		}
	}
	return false
}

// withRecording returns the function's file with code that offers each call to the recorder. Every line stays where it is.
func withRecording(fn *source.Func, importPath string, isRecursive bool) ([]byte, error) {
	s := signatureOf(fn)
	var copies, arguments strings.Builder
	for _, in := range s.inputs {
		if name := in.Name(); name != "" && name != "_" {
			// Only the copy has its address taken, so that calls that are not recorded allocate nothing more.
			fmt.Fprintf(&copies, "%s := %[1]s; ", name)
			fmt.Fprintf(&arguments, ", %q, &%s", in.field, name)
		}
	}
	typeArguments := "nil"
	if s.typeParams.Len() > 0 {
		var pointers []string
		for param := range s.typeParams.TypeParams() {
			pointers = append(pointers, "(*"+param.Obj().Name()+")(nil)")
		}
		typeArguments = "[]interface{}{" + strings.Join(pointers, ", ") + "}"
	}
	choose := "if whet_n := whet_.Choose()"
	if isRecursive {
		choose = "defer whet_.Leave(); if whet_n := whet_.Enter()"
	}
	code := fmt.Sprintf(" %s; whet_n > 0 { %swhet_.Record(whet_n, %s%s) };", choose, &copies, typeArguments, &arguments)
	body := fn.File.Offset(fn.Decl.Body.Lbrace) + 1
	return edit.Apply(fn.File.Content, []edit.Edit{importEdit(fn.File, importPath), {Start: body, End: body, New: code}})
}

func importEdit(file *source.File, importPath string) edit.Edit {
	at := file.Offset(file.Syntax.Name.End())
	return edit.Edit{Start: at, End: at, New: fmt.Sprintf("; import whet_ %q", importPath)}
}

// startFile returns a file for the function's package that gives the recorder the package variables.
func startFile(pkg *source.Package, importPath, mainPath string, reached []types.Object) []byte {
	var imports, variables strings.Builder
	// Readers keep io.EOF, whoever imports them.
	variables.WriteString("{Name: \"io.EOF\", Pointer: &whet_io.EOF},\n")
	for i, other := range append([]*types.Package{pkg.Types}, pkg.Types.Imports()...) {
		meta := pkg.Program.Graph.Package(other.Path())
		isUsers := meta != nil && meta.Module != nil && meta.Module.Main
		listed := variables.Len()
		for _, name := range other.Scope().Names() {
			v, ok := other.Scope().Lookup(name).(*types.Var)
			if !ok {
				continue
			}
			isUsed := isUsers && slices.Contains(reached, types.Object(v))
			if other == pkg.Types {
				fmt.Fprintf(&variables, "{Name: %q, Pointer: &%s, Used: %t},\n", name, name, isUsed)
			} else if v.Exported() && (isUsed || isSentinel(v.Type())) {
				fmt.Fprintf(&variables, "{Name: %q, Pointer: &whet_%d.%s, Used: %t},\n", other.Path()+"."+name, i, name, isUsed)
			}
		}
		if other != pkg.Types && variables.Len() > listed {
			fmt.Fprintf(&imports, "import whet_%d %q\n", i, other.Path())
		}
	}
	const form = "package %s\n\nimport whet_ %q\nimport whet_io \"io\"\n%s\nfunc init() {\nwhet_.Start(%q, []*whet_.Variable{\n%s})\n}\n"
	return fmt.Appendf(nil, form, pkg.Name, importPath, &imports, mainPath, &variables)
}

// isSentinel reports whether a variable of this type is there to be compared with, as an error or the key of a context is.
func isSentinel(t types.Type) bool {
	if pointer, ok := t.(*types.Pointer); ok {
		named, ok := pointer.Elem().(*types.Named)
		return ok && !named.Obj().Exported()
	}
	return types.Identical(t, types.Universe.Lookup("error").Type())
}
