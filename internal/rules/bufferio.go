package rules

import (
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/toolchain/gotool"
)

// This file decides where unbuffered-io may put a buffer.

// bufferStream puts a buffer around the outermost loop in which the stream stays the same,
// or else around the call of a helper that has the loop.
func (r *rewriter) bufferStream(group []transfer) error {
	first, name := group[0], group[0].streamName()
	scope := first.cursor
	if loops := r.loopsKeeping(first); len(loops) > 0 {
		scope = loops[len(loops)-1]
	} else if first.via == nil || isPostponed(first.cursor) {
		return withhold("the buffer would have to outlive the call, and whet cannot see where to make it or flush it")
	} else if !first.reads {
		if scope = scope.Parent(); !is[*ast.ExprStmt](scope.Node()) {
			return withhold("the result of %s is used before a buffer could be flushed", first.via.Decl.Name)
		}
	}
	if hasGoto(scope) || r.jumpsOut(scope) || (scope != first.cursor && !inList(withLabels(scope))) {
		return withhold("a goto or a labelled jump could skip a step that the buffer needs")
	}
	all, err := r.transfersLike(first, scope)
	if err != nil {
		return err
	}
	switch standard := r.isStandardStream(first); {
	case standard && !r.runsAlone():
		return withhold("another goroutine could use %s meanwhile, and would not go through the buffer", name)
	case standard && first.reads && !r.readsToEnd(scope, all):
		return withhold("reading may stop before the end of %s, and a buffer would swallow input that is meant for others", name)
	case standard:
	case !r.opensPrivateFile(first.stream):
		return withhold("%s is not a file that this function opened for itself, so others may use it meanwhile, or after the loop", name)
	default:
		if err := r.keepsFileToItself(r.variable(first.stream), scope, all); err != nil {
			return err
		}
	}
	if err := r.leavesFilesAlone(scope.Node(), all, first.reads); err != nil {
		return err
	}
	if first.reads {
		return r.bufferReads(name, scope, all)
	}
	return r.bufferWrites(name, scope, all)
}

// transfersLike returns those in scope with the same stream and direction: the large ones too, to keep the order.
func (f *function) transfersLike(first transfer, scope cursor) (all []transfer, err error) {
	for _, c := range own[*ast.CallExpr](scope) {
		t, _ := f.transferThrough(c, 0)
		if !t.Valid() || t.reads != first.reads || t.streamName() != first.streamName() ||
			(!f.same(t.stream, first.stream) && (!f.isStandardStream(t) || !f.isStandardStream(first))) {
			continue
		}
		if t.stream != nil && !inside(t.stream, t.Node()) {
			return nil, withhold("the encoder holds %s itself", t.streamName())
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
func (f *function) runsAlone() bool {
	concurrent := []string{"net/http", "net/rpc", "os/exec", "os/signal", "context", "sync", "C"}
	return f.Package.Name == "main" &&
		!slices.ContainsFunc(f.Package.Imports, func(path string) bool {
			return slices.Contains(concurrent, path) || slices.ContainsFunc(f.Package.Program.Graph.Packages, func(p *gotool.Package) bool { return p.Path() == path && !p.Standard })
		}) &&
		!slices.ContainsFunc(slices.Collect(f.Package.Root.Preorder((*ast.GoStmt)(nil), (*ast.CallExpr)(nil))), func(c cursor) bool {
			return is[*ast.GoStmt](c.Node()) || f.callTo(c.Node(), "time.AfterFunc") != nil
		})
}

func (f *function) opensPrivateFile(stream ast.Expr) bool {
	call := f.opens(stream)
	if call == nil || strings.HasPrefix(f.callee(call), "net.") {
		return false
	}
	// The flags' values differ between systems, so they go by name.
	return f.callee(call) != "os.OpenFile" || (len(call.Args) == 3 && !has(call.Args[1], func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return is[*ast.BasicLit](n) || (ok && !slices.Contains([]string{"os", "O_RDONLY", "O_WRONLY", "O_RDWR", "O_CREATE", "O_TRUNC", "O_EXCL"}, id.Name))
	}))
}

// keepsFileToItself checks that the loop does nothing with the file but the transfers, and that
// nothing else has got hold of it. After a loop that reads, its position must no longer matter.
func (f *function) keepsFileToItself(file *variable, loop cursor, all []transfer) error {
	for _, use := range file.uses {
		harmless := false
		if sel, ok := use.Parent().Node().(*ast.SelectorExpr); ok && is[*ast.CallExpr](use.Parent().Parent().Node()) {
			harmless = slices.Contains([]string{"Close", "Name", "Stat"}, sel.Sel.Name)
		}
		call := use.Parent()
		if is[*ast.SelectorExpr](call.Node()) {
			call = call.Parent()
		}
		direct := false
		if is[*ast.CallExpr](call.Node()) && !is[*ast.GoStmt](call.Parent().Node()) && !file.captured(use) {
			t, _ := f.transferThrough(call, 0)
			direct = t.Valid() && t.stream == use.Node() && (t.via == nil || t.via.takesBuffer(t.reads) == nil) && (!all[0].reads || !is[*ast.DeferStmt](call.Parent().Node()))
		}
		var ok bool
		switch {
		case loop.Contains(use):
			ok = slices.ContainsFunc(all, func(t transfer) bool { return t.stream == use.Node() }) && direct
		case use.Node().Pos() < loop.Node().Pos():
			ok = direct || (harmless && len(own[*ast.GoStmt](bodyOf(loop))) == 0)
		default:
			ok = harmless || !all[0].reads
		}
		if !ok {
			return withhold("%s is also used on line %d, which would not go through the buffer", file.Name(), f.File.Line(use.Node().Pos()))
		}
	}
	if file.captured(loop) {
		return withhold("the loop is in a closure, which can run more than once")
	}
	return nil
}

// codeAround returns the code of a node without its transfers, and then the same for each helper that makes them.
func (f *function) codeAround(n ast.Node, all []transfer) []effects.Code {
	var calls []*ast.CallExpr
	var helpers []effects.Code
	for _, t := range all {
		if calls = append(calls, t.call()); t.via != nil {
			helpers = append(helpers, t.via.codeAround(t.via.Decl.Body, t.via.transfers)...)
		}
	}
	// The error that a loop returns is most often one of the transfers' own, whose Error method only formats.
	for _, ret := range own[*ast.ReturnStmt](f.cursorOf(n)) {
		for _, result := range ret.Node().(*ast.ReturnStmt).Results {
			if call := f.callTo(result, "fmt.Errorf"); call != nil && f.codeOf(call).LacksSeen(effects.Anything&^effects.Formats) == nil {
				calls = append(calls, call)
			}
		}
	}
	return append([]effects.Code{f.codeOf(n).ExceptCalls(calls...)}, helpers...)
}

// leavesFilesAlone checks that a node, apart from the transfers, only computes: it cannot
// look at a file, change one, or wait. Only beside reads may it print or exit.
func (f *function) leavesFilesAlone(n ast.Node, all []transfer, reads bool) error {
	barred := effects.Anything &^ (effects.Panics | effects.Loops | effects.Varies)
	if reads {
		barred &^= effects.Prints | effects.Exits
	}
	for _, code := range f.codeAround(n, all) {
		if err := code.Lacks(barred); err != nil {
			return withhold("%v, which could depend on what has been read or written so far", err)
		}
	}
	return f.formatsPlainly(all)
}

// formatsPlainly checks that the transfers themselves call none of the program's code.
func (f *function) formatsPlainly(all []transfer) error {
	for _, t := range all {
		if t.via != nil {
			if err := t.via.formatsPlainly(t.via.transfers); err != nil {
				return err
			}
			continue
		}
		for _, arg := range t.call().Args {
			if strings.HasPrefix(f.callee(t.call()), "fmt.") && arg != t.stream && !effects.FormatsPlainly(f.typeOf(arg)) {
				return withhold("fmt may call a method of %s, which could depend on what has been written so far", shortExpr(arg))
			}
		}
	}
	return nil
}
