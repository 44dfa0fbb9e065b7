package rules

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"
)

// This file follows a stream into the package's own functions.

// handover is what a helper does with a stream that it is passed.
type handover struct {
	*function
	param     *variable
	transfers []transfer
}

// transferThrough is transferAt, and also takes a call of a helper for the small transfers that the helper makes.
func (f *function) transferThrough(c cursor, depth int) (t transfer, small bool) {
	call := c.Node().(*ast.CallExpr)
	helper := f.calledBy(call)
	if t, small = f.transferAt(c); t.Valid() || helper == nil || depth == deepestHelper {
		return t, small
	}
	for i, param := range f.parametersOf(call) {
		methods := types.NewMethodSet(param.Type())
		if methods.Lookup(nil, "Read") == nil && methods.Lookup(nil, "Write") == nil {
			continue
		}
		h := &handover{function: helper, param: &variable{Var: param}}
		h.param.def, h.param.uses = helper.references(param)
		for inner := range helper.Cursor.Preorder((*ast.CallExpr)(nil)) {
			if made, small := helper.transferThrough(inner, depth+1); made.Valid() && made.stream != nil && helper.root(made.stream) == param {
				if h.transfers = append(h.transfers, made); small && !t.Valid() {
					t = transfer{cursor: c, stream: call.Args[i], reads: made.reads, size: made.size, via: h}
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
func (f *function) answersFor(t transfer) bool {
	opened := f.opens(t.stream)
	if strings.HasSuffix(f.File.Path, "_test.go") || (opened == nil && !f.isStandardStream(t)) {
		return false
	}
	return len(f.loopsKeeping(t)) > 0 || (t.via.repeats() && t.via.takesBuffer(t.reads) == nil)
}

func (h *handover) repeats() bool {
	return slices.ContainsFunc(h.transfers, func(t transfer) bool {
		return len(loopsAround(t.cursor)) > 0 || (t.via != nil && t.via.repeats())
	})
}

// takesBuffer checks that the helper cannot tell a buffer from the file, and does not keep it.
func (h *handover) takesBuffer(reads bool) error {
	name, param := h.Decl.Name.Name, h.param.Name()
	if !slices.Contains([]string{"io.Reader", "io.Writer"}, h.param.Type().String()) && (!reads || h.fileType() == nil) {
		return withhold("%s takes %s as a %s, which a buffer is not", name, param, types.TypeString(h.param.Type(), (*types.Package).Name))
	}
	for _, use := range h.param.uses {
		i := slices.IndexFunc(h.transfers, func(t transfer) bool { return t.stream == use.Node() })
		if i < 0 || h.param.captured(use) || h.transfers[i].reads != reads || !h.transfers[i].Contains(use) || isPostponed(h.transfers[i].cursor) {
			return withhold("%s does more with %s than a buffer can stand in for (%s)", name, param, h.placeOf(use.Node()))
		}
	}
	for _, t := range h.transfers {
		var err error
		switch {
		case t.via != nil:
			err = t.via.takesBuffer(reads)
		case reads:
			err = h.readsExactly(t)
		case !t.ignored():
			err = withhold("%s uses what %s returns, and a buffer reports errors later", name, types.ExprString(t.call().Fun))
		}
		if err != nil {
			return err
		}
		if !reads && slices.ContainsFunc(loopsAround(t.cursor), func(loop cursor) bool { return !h.fallsThrough(loop) }) {
			return withhold("the loop in %s has no end at which to flush", name)
		}
	}
	return nil
}

// fileType returns the *os.File in the parameter's declaration, if io.Reader could take its place
// unnoticed: the helper is private, and is only ever called, by one function and by tests.
func (h *handover) fileType() ast.Expr {
	self := h.info.Defs[h.Decl.Name]
	if h.param.Type().String() != "*os.File" || h.Decl.Recv != nil || (self.Exported() && h.Package.Name != "main") {
		return nil
	}
	var caller *ast.FuncDecl
	for c := range h.Package.Root.Preorder((*ast.Ident)(nil)) {
		if h.info.Uses[c.Node().(*ast.Ident)] != self {
			continue
		}
		in := h.functionAround(c)
		if in == nil || c.ParentEdgeKind() != edge.CallExpr_Fun {
			return nil
		}
		// A nil file gives an error, and a nil reader a panic.
		if slices.ContainsFunc(c.Parent().Node().(*ast.CallExpr).Args, func(arg ast.Expr) bool { return h.info.Types[arg].IsNil() }) {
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
	if field := h.param.def.Parent().Node().(*ast.Field); len(field.Names) == 1 {
		return field.Type
	}
	return nil
}

// widenParameters lets the helpers that take a file take any reader.
func (r *rewriter) widenParameters(transfers []transfer) {
	done := map[ast.Expr]bool{}
	for len(transfers) > 0 {
		h := transfers[0].via
		if transfers = transfers[1:]; h == nil {
			continue
		}
		transfers = slices.Concat(transfers, h.transfers)
		if old := h.fileType(); old != nil && h.File != r.File {
			r.fail("%s takes an *os.File, and is in another file", h.Decl.Name.Name)
		} else if old != nil && !done[old] {
			done[old] = true
			r.replace(old, r.pkg("io", old.Pos())+"Reader")
		}
	}
}
