package system

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file follows a stream into the package's own functions.

// handover is what a helper does with a stream that it is passed.
type handover struct {
	*query.Function
	param     *query.Variable
	transfers []transfer
}

// transferThrough is transferAt, and also takes a call of a helper for the small transfers that the helper makes.
func transferThrough(f *query.Function, c query.Cursor, depth int) (t transfer, small bool) {
	call := c.Node().(*ast.CallExpr)
	helper := f.CalledBy(call)
	t, small = transferAt(f, c)
	if t.Valid() || helper == nil || depth == query.DeepestHelper {
		return t, small
	}
	for i, param := range f.ParametersOf(call) {
		methods := types.NewMethodSet(param.Type())
		if methods.Lookup(nil, "Read") == nil && methods.Lookup(nil, "Write") == nil {
			continue
		}
		h := &handover{Function: helper, param: &query.Variable{Var: param}}
		h.param.Def, h.param.Uses = helper.References(param)
		for inner := range helper.Cursor.Preorder((*ast.CallExpr)(nil)) {
			if made, small := transferThrough(helper, inner, depth+1); made.Valid() && made.stream != nil &&
				helper.Root(made.stream) == param {
				h.transfers = append(h.transfers, made)
				if small && !t.Valid() {
					t = transfer{Cursor: c, stream: call.Args[i], reads: made.reads, size: made.size, via: h}
				}
			}
		}
		if t.Valid() {
			return t, true
		}
	}
	return t, false
}

// answersFor reports whether a helper's small transfers are the caller's to mend: the caller
// chose the stream, and either has the loop, or needs only to pass a buffer in its place.
func answersFor(f *query.Function, t transfer) bool {
	opened := opens(f, t.stream)
	if strings.HasSuffix(f.File.Path, "_test.go") || (opened == nil && !isStandardStream(f, t)) {
		return false
	}
	return len(loopsKeeping(f, t)) > 0 || (t.via.repeats() && t.via.takesBuffer(t.reads) == nil)
}

func (h *handover) repeats() bool {
	return slices.ContainsFunc(h.transfers, func(t transfer) bool {
		return len(query.LoopsAround(t.Cursor)) > 0 || (t.via != nil && t.via.repeats())
	})
}

// takesBuffer checks that the helper cannot tell a buffer from the file, and does not keep it.
func (h *handover) takesBuffer(reads bool) error {
	name, param := h.Decl.Name.Name, h.param.Name()
	if !slices.Contains([]string{"io.Reader", "io.Writer"}, h.param.Type().String()) && (!reads || h.fileType() == nil) {
		return engine.Withhold("%s takes %s as a %s, which a buffer is not", name, param, types.TypeString(h.param.Type(), (*types.Package).Name))
	}
	for _, use := range h.param.Uses {
		i := slices.IndexFunc(h.transfers, func(t transfer) bool { return t.stream == use.Node() })
		if i < 0 || h.param.Captured(use) || h.transfers[i].reads != reads || !h.transfers[i].Contains(use) ||
			query.IsPostponed(h.transfers[i].Cursor) {
			return engine.Withhold("%s does more with %s than a buffer can stand in for (%s)", name, param, h.PlaceOf(use.Node()))
		}
	}
	for _, t := range h.transfers {
		var err error
		switch {
		case t.via != nil:
			err = t.via.takesBuffer(reads)
		case reads:
			err = readsExactly(h.Function, t)
		case !t.ignored():
			err = engine.Withhold("%s uses what %s returns, and a buffer reports errors later", name, types.ExprString(t.call().Fun))
		}
		if err != nil {
			return err
		}
		if !reads && slices.ContainsFunc(query.LoopsAround(t.Cursor), func(loop query.Cursor) bool {
			return !h.FallsThrough(loop)
		}) {
			return engine.Withhold("the loop in %s has no end at which to flush", name)
		}
	}
	return nil
}

// fileType returns the *os.File in the parameter's declaration, if io.Reader could take its place
// unnoticed: the helper is private, and is only ever called, by one function and by tests.
func (h *handover) fileType() ast.Expr {
	self := h.Info.Defs[h.Decl.Name]
	if h.param.Type().String() != "*os.File" || h.Decl.Recv != nil || (self.Exported() && h.Package.Name != "main") {
		return nil
	}
	var caller *ast.FuncDecl
	for c := range h.Package.Root.Preorder((*ast.Ident)(nil)) {
		if h.Info.Uses[c.Node().(*ast.Ident)] != self {
			continue
		}
		in := h.FunctionAround(c)
		if in == nil || c.ParentEdgeKind() != edge.CallExpr_Fun {
			return nil
		}
		// A nil file gives an error, and a nil reader a panic.
		if slices.ContainsFunc(c.Parent().Node().(*ast.CallExpr).Args, func(arg ast.Expr) bool {
			return h.Info.Types[arg].IsNil()
		}) {
			return nil
		}
		if strings.HasSuffix(in.File.Path, "_test.go") {
			continue
		}
		if in.File != h.File || (caller != nil && caller != in.Decl) {
			return nil
		}
		caller = in.Decl
	}
	if field := h.param.Def.Parent().Node().(*ast.Field); len(field.Names) == 1 {
		return field.Type
	}
	return nil
}

// widenParameters lets the helpers that take a file take any reader.
func widenParameters(r *engine.Rewriter, transfers []transfer) {
	done := map[ast.Expr]bool{}
	for len(transfers) > 0 {
		h := transfers[0].via
		transfers = transfers[1:]
		if h == nil {
			continue
		}
		transfers = slices.Concat(transfers, h.transfers)
		if old := h.fileType(); old != nil && h.File != r.File {
			r.Fail("%s takes an *os.File, and is in another file", h.Decl.Name.Name)
		} else if old != nil && !done[old] {
			done[old] = true
			r.Replace(old, r.Pkg("io", old.Pos())+"Reader")
		}
	}
}
