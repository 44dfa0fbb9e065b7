package system

import (
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/gotool"
)

// This file decides where unbuffered-io may put a buffer.

// bufferStream puts a buffer around the outermost loop in which the stream stays the same,
// or else around the call of a helper that has the loop.
func bufferStream(r *engine.Rewriter, group []transfer) error {
	first, name := group[0], group[0].streamName()
	scope := first.Cursor
	if loops := loopsKeeping(r.Function, first); len(loops) > 0 {
		scope = loops[len(loops)-1]
	} else if first.via == nil || query.IsPostponed(first.Cursor) {
		return engine.Withhold("the buffer would have to outlive the call, and whet cannot see where to make it or flush it")
	} else if !first.reads {
		scope = scope.Parent()
		if !query.Is[*ast.ExprStmt](scope.Node()) {
			return engine.Withhold("the result of %s is used before a buffer could be flushed", first.via.Decl.Name)
		}
	}
	if query.HasGoto(scope) || r.JumpsOut(scope) || (scope != first.Cursor && !query.InList(query.WithLabels(scope))) {
		return engine.Withhold("a goto or a labelled jump could skip a step that the buffer needs")
	}
	all, err := transfersLike(r.Function, first, scope)
	if err != nil {
		return err
	}
	switch standard := isStandardStream(r.Function, first); {
	case standard && !runsAlone(r.Function):
		return engine.Withhold("another goroutine could use %s meanwhile, and would not go through the buffer", name)
	case standard && first.reads && !readsToEnd(r.Function, scope, all):
		return engine.Withhold("reading may stop before the end of %s, and a buffer would swallow input that is meant for others", name)
	case standard:
	case !opensPrivateFile(r.Function, first.stream):
		return engine.Withhold("%s is not a file that this function opened for itself, so others may use it meanwhile, or after the loop", name)
	default:
		if err := keepsFileToItself(r.Function, r.Variable(first.stream), scope, all); err != nil {
			return err
		}
	}
	if err := leavesFilesAlone(r.Function, scope.Node(), all, first.reads); err != nil {
		return err
	}
	if first.reads {
		return bufferReads(r, name, scope, all)
	}
	return bufferWrites(r, name, scope, all)
}

// transfersLike returns those in scope with the same stream and direction: the large ones too, to keep the order.
func transfersLike(f *query.Function, first transfer, scope query.Cursor) (all []transfer, err error) {
	for _, c := range query.Own[*ast.CallExpr](scope) {
		t, _ := transferThrough(f, c, 0)
		if !t.Valid() || t.reads != first.reads || t.streamName() != first.streamName() ||
			(!f.Same(t.stream, first.stream) && (!isStandardStream(f, t) || !isStandardStream(f, first))) {
			continue
		}
		if t.stream != nil && !query.Inside(t.stream, t.Node()) {
			return nil, engine.Withhold("the encoder holds %s itself", t.streamName())
		}
		if t.via != nil {
			if err := t.via.takesBuffer(t.reads); err != nil {
				return nil, err
			}
		}
		all = append(all, t)
	}
	return all, nil
}

// runsAlone reports whether the package is a whole program that starts no goroutine.
func runsAlone(f *query.Function) bool {
	concurrent := []string{"net/http", "net/rpc", "os/exec", "os/signal", "context", "sync", "C"}
	return f.Package.Name == "main" &&
		!slices.ContainsFunc(f.Package.Imports, func(path string) bool {
			return slices.Contains(concurrent, path) || slices.ContainsFunc(f.Package.Program.Graph.Packages, func(p *gotool.Package) bool { return p.Path() == path && !p.Standard })
		}) &&
		!slices.ContainsFunc(slices.Collect(f.Package.Root.Preorder((*ast.GoStmt)(nil), (*ast.CallExpr)(nil))), func(c query.Cursor) bool {
			return query.Is[*ast.GoStmt](c.Node()) || f.CallTo(c.Node(), "time.AfterFunc") != nil
		})
}

func opensPrivateFile(f *query.Function, stream ast.Expr) bool {
	call := opens(f, stream)
	if call == nil || strings.HasPrefix(f.Callee(call), "net.") {
		return false
	}
	// The flags' values differ between systems, so they go by name.
	return f.Callee(call) != "os.OpenFile" || (len(call.Args) == 3 && !query.Has(call.Args[1], func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return query.Is[*ast.BasicLit](n) || (ok && !slices.Contains([]string{"os", "O_RDONLY", "O_WRONLY", "O_RDWR", "O_CREATE", "O_TRUNC", "O_EXCL"}, id.Name))
	}))
}

// keepsFileToItself checks that the loop does nothing with the file but the transfers, and that
// nothing else has got hold of it. After a loop that reads, its position must no longer matter.
func keepsFileToItself(f *query.Function, file *query.Variable, loop query.Cursor, all []transfer) error {
	for _, use := range file.Uses {
		harmless := false
		if sel, ok := use.Parent().Node().(*ast.SelectorExpr); ok && query.Is[*ast.CallExpr](use.Parent().Parent().Node()) {
			harmless = slices.Contains([]string{"Close", "Name", "Stat"}, sel.Sel.Name)
		}
		call := use.Parent()
		if query.Is[*ast.SelectorExpr](call.Node()) {
			call = call.Parent()
		}
		direct := false
		if query.Is[*ast.CallExpr](call.Node()) && !query.Is[*ast.GoStmt](call.Parent().Node()) && !file.Captured(use) {
			t, _ := transferThrough(f, call, 0)
			direct = t.Valid() && t.stream == use.Node() && (t.via == nil || t.via.takesBuffer(t.reads) == nil) &&
				(!all[0].reads || !query.Is[*ast.DeferStmt](call.Parent().Node()))
		}
		var ok bool
		switch {
		case loop.Contains(use):
			ok = slices.ContainsFunc(all, func(t transfer) bool { return t.stream == use.Node() }) && direct
		case use.Node().Pos() < loop.Node().Pos():
			ok = direct || (harmless && len(query.Own[*ast.GoStmt](query.BodyOf(loop))) == 0)
		default:
			ok = harmless || !all[0].reads
		}
		if !ok {
			return engine.Withhold("%s is also used on line %d, which would not go through the buffer", file.Name(), f.File.Line(use.Node().Pos()))
		}
	}
	if file.Captured(loop) {
		return engine.Withhold("the loop is in a closure, which can run more than once")
	}
	return nil
}

// codeAround returns the code of a node without its transfers, and then the same for each helper that makes them.
func codeAround(f *query.Function, n ast.Node, all []transfer) []effects.Code {
	var calls []*ast.CallExpr
	var helpers []effects.Code
	for _, t := range all {
		calls = append(calls, t.call())
		if t.via != nil {
			helpers = append(helpers, codeAround(t.via.Function, t.via.Decl.Body, t.via.transfers)...)
		}
	}
	// The error that a loop returns is most often one of the transfers' own, whose Error method only formats.
	for _, ret := range query.Own[*ast.ReturnStmt](f.CursorOf(n)) {
		for _, result := range ret.Node().(*ast.ReturnStmt).Results {
			if call := f.CallTo(result, "fmt.Errorf"); call != nil &&
				f.CodeOf(call).LacksSeen(effects.Anything&^effects.Formats) == nil {
				calls = append(calls, call)
			}
		}
	}
	return append([]effects.Code{f.CodeOf(n).ExceptCalls(calls...)}, helpers...)
}

// leavesFilesAlone checks that a node, apart from the transfers, only computes: it cannot
// look at a file, change one, or wait. Only beside reads may it print or exit.
func leavesFilesAlone(f *query.Function, n ast.Node, all []transfer, reads bool) error {
	barred := effects.Anything &^ (effects.Panics | effects.Loops | effects.Varies | effects.SeesCallers)
	if reads {
		// Reporting an error calls its Error method, which cannot tell how far a private file has been read.
		barred &^= effects.Prints | effects.Exits | effects.Formats
	}
	for _, code := range codeAround(f, n, all) {
		// Unknown is among the effects that are barred, so this is a fact and no guess.
		if err := code.LacksSeen(barred); err != nil {
			return engine.Withhold("%v, which could depend on what has been read or written so far", err)
		}
	}
	return formatsPlainly(f, all)
}

// formatsPlainly checks that the transfers themselves call none of the program's code.
func formatsPlainly(f *query.Function, all []transfer) error {
	for _, t := range all {
		if t.via != nil {
			if err := formatsPlainly(t.via.Function, t.via.transfers); err != nil {
				return err
			}
			continue
		}
		for _, arg := range t.call().Args {
			if strings.HasPrefix(f.Callee(t.call()), "fmt.") && arg != t.stream && !effects.FormatsPlainly(f.TypeOf(arg)) {
				return engine.Withhold("fmt may call a method of %s, which could depend on what has been written so far", query.ShortExpr(arg))
			}
		}
	}
	return nil
}
