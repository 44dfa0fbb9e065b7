package effects

import (
	"bytes"
	"context"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// This file has the interfaces whose documentation forbids keeping an argument.
//
// When such a method is called and its target is not known, the argument is marked with the contract. A question
// about that memory then looks at every implementation in the user's own code, since a body that can
// be seen outranks the contract. A dependency's implementation is taken at its word.

// contract is a method that must not use its first argument after it has returned.
type contract struct {
	// method is its name, and signature is its parameters and results.
	method, signature string
	// isHandler is set for ServeHTTP, which plain functions implement too. Handlers pass their
	// ResponseWriter to all manner of libraries, so only one that is seen to keep it breaks the contract.
	isHandler bool
}

var contracts = []contract{
	{method: "Write", signature: "[]byte -> int error"},
	{method: "Read", signature: "[]byte -> int error"},
	{method: "WriteAt", signature: "[]byte int64 -> int error"},
	{method: "ReadAt", signature: "[]byte int64 -> int error"},
	{method: "UnmarshalJSON", signature: "[]byte -> error"},
	{method: "UnmarshalText", signature: "[]byte -> error"},
	{method: "ServeHTTP", signature: "net/http.ResponseWriter *net/http.Request ->", isHandler: true},
}

// contractNamed returns the index of the contract for the method of this name, or -1.
func contractNamed(method string) int {
	return slices.IndexFunc(contracts, func(c contract) bool { return c.method == method })
}

// contractFor returns the index of the contract for a method, or -1. The name is empty for a function value.
func contractFor(method string, signature *types.Signature) int {
	if n := signature.Params().Len(); n == 0 || n > 2 {
		return -1
	}
	var words []string
	for param := range signature.Params().Variables() {
		words = append(words, strings.Replace(types.Unalias(param.Type()).String(), "uint8", "byte", 1))
	}
	words = append(words, "->")
	for result := range signature.Results().Variables() {
		words = append(words, result.Type().String())
	}
	return slices.IndexFunc(contracts, func(c contract) bool {
		return (c.method == method || c.isHandler) && c.signature == strings.Join(words, " ")
	})
}

// lendUnder passes an argument to unknown code that is bound by a contract.
func (f *flow) lendUnder(c int, arg argument) {
	at := f.here(token.NoPos)
	f.passUnderContract(f.reach(arg.refs), passing{c, at})
	if !contracts[c].isHandler {
		f.inspects(arg.refs)
		if strings.HasPrefix(contracts[c].method, "Read") {
			f.writes(arg.refs, cellsOf(types.Typ[types.Byte], elementLabel)...)
		}
		return
	}
	// The handler may call any method of the writer, and keep what that returns.
	found := f.argumentTargets(arg)
	if !found.known {
		f.expose(arg.refs, invoked, at)
	}
	for _, t := range found.list {
		for selection := range t.unit.ssa.Prog.MethodSets.MethodSet(t.typ).Methods() {
			method := selection.Obj().(*types.Func)
			args := []argument{{refs: arg.refs}}
			for range method.Signature().Params().Len() {
				args = append(args, argument{refs: refTo(f.shared)})
			}
			for _, result := range f.callFunction(t.method(method.Pkg(), method.Name()), args, nil) {
				f.expose(result, handed, at)
			}
		}
	}
}

// contractUse is a contract, and the module that is being rewritten, whose code counts as the user's too.
type contractUse struct {
	contract int
	module   string
	// withinBuild is set if the user's other packages are left out.
	withinBuild bool
}

// WithinBuild runs a function whose questions check contracts only in the packages that the workload is built
// from. The user's other packages would have to be compiled first, which is too slow for a mere forecast of a fix.
func WithinBuild(program *source.Program, ask func()) {
	a := analysisOf(program)
	defer func(before bool) { a.withinBuild = before }(a.withinBuild)
	a.withinBuild = true
	ask()
}

// breach is an implementation that keeps what it must not.
type breach struct {
	name   string
	within token.Pos
}

// breachOf returns an implementation in the user's code that may break a contract, or nil.
func (a *analysis) breachOf(c int, from *unit) *breach {
	use := contractUse{contract: c, withinBuild: a.withinBuild}
	if from.Module != nil {
		use.module = from.Module.Path
	}
	if found, done := a.breaches[use]; done {
		return found
	}
	// An implementation may pass its argument on under the same contract, which is no breach by itself.
	a.breaches[use] = nil
	found := &breach{name: "an implementation that whet could not analyse"}
	defer func() { a.breaches[use] = found }()
	found = a.findBreach(use, from)
	if found == nil && !use.withinBuild {
		found = a.findBreachOutsideBuild(c, from)
	}
	return found
}

// findBreachOutsideBuild looks in the user's packages that the workload does not import, such as a
// command that hands its own Writer to the library that is being measured.
func (a *analysis) findBreachOutsideBuild(c int, from *unit) *breach {
	unlisted := &breach{name: "an implementation in a package that the go command cannot list"}
	// The questions, like the type checker's imports, have no context.
	all, err := a.source.Tool.Own(context.Background())
	if err != nil {
		return unlisted
	}
	var paths []string
	for _, meta := range all {
		if a.isOwn(meta) && a.source.Graph.Package(meta.Path()) == nil && a.mayImplement(meta, contracts[c]) {
			paths = append(paths, meta.Path())
		}
	}
	if len(paths) == 0 {
		return nil
	}
	graph, err := a.source.Tool.Plain(context.Background(), paths)
	if err != nil {
		return unlisted
	}
	others := analysisOf(source.New(a.source.Tool, graph, a.source.Files))
	others.withinBuild = true
	if found := others.breachOf(c, from); found != nil {
		return &breach{name: found.name + ", in a package that the workload does not import"} // its position is in another file set
	}
	return nil
}

func (a *analysis) findBreach(use contractUse, from *unit) *breach {
	c := use.contract
	for _, meta := range a.source.Graph.Packages {
		visible := meta.Module != nil && (a.isOwn(meta) || meta.Module.Path == use.module)
		if !visible || meta.ForTest != "" || !a.mayImplement(meta, contracts[c]) {
			continue
		}
		if found := a.breachIn(meta, c, from); found != nil {
			return found
		}
	}
	return nil
}

// mayImplement goes by the text of a package's files, so that most packages need not be type-checked.
func (a *analysis) mayImplement(meta *gotool.Package, c contract) bool {
	word := ") " + c.method + "("
	if c.isHandler {
		word = "ResponseWriter"
	}
	return slices.ContainsFunc(meta.Files(meta.GoFiles, meta.CgoFiles), func(path string) bool {
		content, err := a.source.Files.Read(path)
		return err != nil || bytes.Contains(content, []byte(word))
	})
}

func (a *analysis) breachIn(meta *gotool.Package, c int, from *unit) *breach {
	u := a.unit(meta)
	if u == nil {
		return &breach{name: "an implementation in " + meta.Path()}
	}
	for _, fn := range u.functions() {
		isMethod := fn.Signature.Recv() != nil
		if contractFor(fn.Name(), fn.Signature) != c || (!isMethod && !contracts[c].isHandler) {
			continue
		}
		a.effort = 0
		if found := a.keepsParameter(fn, len(fn.Params)-fn.Signature.Params().Len(), c, from); found != nil {
			return found
		}
	}
	return nil
}

func (a *analysis) keepsParameter(fn *ssa.Function, index, c int, from *unit) *breach {
	name := fn.RelString(fn.Pkg.Pkg)
	s := a.summaryOf(fn, nil)
	if s == nil {
		if contracts[c].isHandler {
			return nil
		}
		return &breach{name, fn.Pos()}
	}
	for _, f := range s.facts {
		var keeps bool
		switch f.kind {
		case storesFact:
			// Storing the argument into itself keeps nothing. A summary has only those new objects that
			// outlive the call, such as the error that it returns.
			keeps = f.value.root == index && f.at.root != index
		case returnsFact:
			keeps = f.value.root == index
		case exposesFact:
			keeps = f.at.root == index && (exposure(f.index) == kept || !contracts[c].isHandler)
		case lendsFact:
			keeps = f.at.root == index && a.breachOf(f.index, from) != nil
		}
		if keeps {
			return &breach{name, s.within[f]}
		}
	}
	return nil
}
