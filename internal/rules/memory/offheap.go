package memory

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/toolchain/source"
)

// OffHeapMemory is the rule for resident memory that grows outside Go's heap.
var OffHeapMemory = &engine.Rule{
	Name:    "off-heap-memory",
	Message: "memory outside Go's heap grows",
	Advice:  "free what C allocates and unmap what is mapped, on every path; the garbage collector does neither",
	Manual: engine.Manual{
		Mechanism: "Memory from C.CString, C.CBytes, malloc or mmap is not the collector's. It is in no heap profile, GOMEMLIMIT does not " +
			"count it, and it stays until the program releases it. whet subtracts all that Go's runtime holds from the resident memory. " +
			"If the rest grows all through the run, it follows each such allocation in the source to its release, and names one that has none. " +
			"Threads that pile up cost memory in the same way, and Go ends a program that has 10,000.",
		Before:        "name := C.CString(s)\nreturn int(C.lookup(name))",
		After:         "name := C.CString(s)\ndefer C.free(unsafe.Pointer(name))\nreturn int(C.lookup(name))",
		RewrittenWhen: "never: only a person knows whether the C code keeps the pointer.",
		WithheldWhen:  []string{},
	},
}

// Unreleased is a call that allocates outside Go's heap, and whose memory is not always released.
type Unreleased struct {
	Func          *source.Func
	Line          int
	Cause, Advice string
	// Guessed is set if the call may be sound: only its name says that it allocates, or a finalizer releases the memory.
	Guessed bool
}

// FindUnreleased searches the packages of a build that call C or map memory. It leaves out the calls that
// run only once, and those whose memory it cannot follow.
func FindUnreleased(program *source.Program) []Unreleased {
	s := &releaseSearch{}
	for _, meta := range program.Graph.Packages {
		mayMap := slices.Contains(meta.Imports, "syscall") || slices.Contains(meta.Imports, unixPackage)
		if meta.Standard || meta.ForTest != "" || meta.Path() == unixPackage || (len(meta.CgoFiles) == 0 && (!mayMap || !mentions(program, meta, "Mmap("))) {
			continue
		}
		pkg, err := program.Check(meta)
		if err != nil {
			continue // the growth is still a finding
		}
		code := readC(pkg)
		for f, c := range callsIn(pkg) {
			s.start(f, c, code)
		}
	}
	return s.found
}

const unixPackage = "golang.org/x/sys/unix"

var (
	// These go by the words in a name, in snake case or camel case.
	releasingName  = regexp.MustCompile(`(?i)free|destroy|close|release|unmap|delete|dispose|finalize|unref|cleanup|_del$|_end$`)
	allocatingName = regexp.MustCompile(`(?i)new|create|alloc|dup|open|clone|compile`)
)

type releaseSearch struct{ found []Unreleased }

// block is memory that is being followed.
type block struct {
	what    string // as in "the memory from C.CString"
	release string // the advice
	omits   string // a method of its owner that is named like a release, and is none
	guessed bool
	steps   int

	// The call that a finding would name. It moves to the caller when the memory is returned.
	f    *query.Function
	call query.Cursor
}

func (s *releaseSearch) start(f *query.Function, c query.Cursor, code cFunctions) {
	call := c.Node().(*ast.CallExpr)
	b := block{what: "the memory from " + types.ExprString(call.Fun), release: "free it with C.free", f: f, call: c}
	name, isC := cName(call)
	switch fn, visible := code[name]; {
	case f.CallTo(call, "syscall.Mmap", unixPackage+".Mmap") != nil:
		b.release = "unmap it with Munmap"
	case !isC || releasingName.MatchString(name):
		return
	case name == "CString" || name == "CBytes" || slices.Contains(cAllocators, name):
	case visible && code.calls(name, cAllocators, 0) == "":
		return
	case visible && !fn.returnsPointer:
		// It may hand the memory back through an argument, or keep it for a later call to free.
		if code.calls(name, cReleasers, 0) == "" && !slices.ContainsFunc(call.Args, isAddress) {
			s.report(b, fmt.Sprintf("C.%s calls %s, and frees nothing", name, code.calls(name, cAllocators, 0)), "free that memory in the C code before "+name+" returns")
		}
		return
	case visible || allocatingName.MatchString(name):
		b.release, b.guessed = "give it to the C function that frees it", !visible
	default:
		return
	}
	s.follow(f, c, b)
}

func isAddress(e ast.Expr) bool {
	unary, ok := ast.Unparen(e).(*ast.UnaryExpr)
	return ok && unary.Op == token.AND
}

// cName returns the name of the C function or type in a call such as C.free(p).
func cName(call *ast.CallExpr) (name string, ok bool) {
	if sel, isSelector := call.Fun.(*ast.SelectorExpr); isSelector && types.ExprString(sel.X) == "C" {
		return sel.Sel.Name, true
	}
	return "", false
}

func (s *releaseSearch) report(b block, cause, advice string) {
	name := b.f.Decl.Name.Name
	runsOnce := b.f.Decl.Recv == nil && (name == "main" || name == "init") && query.BodyOf(b.call) == b.f.Cursor && len(query.LoopsAround(b.call)) == 0
	if !runsOnce {
		s.found = append(s.found, Unreleased{Func: b.f.Func, Line: b.f.File.Line(b.call.Node().Pos()), Cause: cause, Advice: advice, Guessed: b.guessed})
	}
}

func (s *releaseSearch) never(b block) {
	if b.omits != "" {
		s.report(b, b.what+" is never released, not even by its "+b.omits+" method", b.release+" in "+b.omits+", and call that when you are done with it")
		return
	}
	s.report(b, b.what+" is never released", b.release+" when you are done with it, best in a defer")
}

// carrier returns the largest expression around c that still stands for its memory: a conversion of it, or a
// struct that holds it.
func carrier(f *query.Function, c query.Cursor) query.Cursor {
	for {
		switch parent := c.Parent().Node().(type) {
		case *ast.ParenExpr, *ast.CompositeLit, *ast.KeyValueExpr, *ast.SliceExpr:
		case *ast.UnaryExpr:
			if parent.Op != token.AND {
				return c
			}
		case *ast.CallExpr:
			// A C type is not known to the type checker, but a conversion to a pointer has its parentheses.
			converts := f.Conversion(parent) != nil || query.Is[*ast.ParenExpr](parent.Fun) || strings.HasPrefix(types.ExprString(parent.Fun), "unsafe.")
			if !converts || c.ParentEdgeKind() != edge.CallExpr_Args || c.ParentEdgeIndex() > 0 {
				return c
			}
		default:
			return c
		}
		c = c.Parent()
	}
}

// follow reports the block if the value at c is its only owner and does not release it.
func (s *releaseSearch) follow(f *query.Function, c query.Cursor, b block) {
	const longestTrail = 8
	if b.steps++; b.steps > longestTrail {
		return
	}
	c = carrier(f, c)
	switch parent := c.Parent().Node().(type) {
	case *ast.ExprStmt:
		s.never(b)
	case *ast.SelectorExpr:
		if !releasingName.MatchString(parent.Sel.Name) {
			s.never(b)
		}
	case *ast.CallExpr:
		if _, isC := cName(parent); isC && !releases(f, c, 0) {
			s.report(b, b.what+" is passed on and never released", "keep it in a variable, and "+b.release+" after the call")
		}
	case *ast.ReturnStmt:
		s.inCallers(f, c, b)
	case *ast.AssignStmt:
		s.assigned(f, c, parent.Lhs[c.ParentEdgeIndex()], b)
	case *ast.ValueSpec:
		s.assigned(f, c, parent.Names[c.ParentEdgeIndex()], b)
	}
}

func (s *releaseSearch) assigned(f *query.Function, value query.Cursor, to ast.Expr, b block) {
	if types.ExprString(to) == "_" {
		s.never(b)
		return
	}
	if v := f.Variable(to); v != nil {
		s.inVariable(f, v, value.Parent(), b)
		return
	}
	for index, ok := to.(*ast.IndexExpr); ok; index, ok = to.(*ast.IndexExpr) {
		to = index.X
	}
	store := f.NamedBy(to)
	if store == nil {
		return
	}
	// Whatever reads it may release it, under this name or another.
	mayRelease := slices.ContainsFunc(f.PackageUses(store), func(use query.Cursor) bool {
		around := f.FunctionAround(use)
		return around != nil && query.Has(around.Decl, func(n ast.Node) bool {
			call, ok := n.(*ast.CallExpr)
			return ok && releasingName.MatchString(types.ExprString(call.Fun))
		})
	})
	if !mayRelease {
		s.report(b, fmt.Sprintf("%s is kept in %s, and nothing releases that", b.what, types.ExprString(to)), b.release+" before it is replaced or dropped")
	} else if root := f.StartOf(to); root != nil && root.Kind() == types.LocalVar {
		def, uses := f.References(root)
		s.inVariable(f, &query.Variable{Var: root, Def: def, Uses: uses}, value.Parent(), b)
	}
}

// inVariable follows a block from the statement that gives it to a local.
func (s *releaseSearch) inVariable(f *query.Function, v *query.Variable, stmt query.Cursor, b block) {
	var released, handedOn []query.Cursor
	for _, use := range v.UsesBetween(stmt.Node().End(), f.Decl.End()) {
		whole := carrier(f, use)
		switch kind := whole.ParentEdgeKind(); {
		case releases(f, use, 0):
			released = append(released, use)
		case kind == edge.AssignStmt_Rhs && types.ExprString(whole.Parent().Node().(*ast.AssignStmt).Lhs[whole.ParentEdgeIndex()]) == "_":
		case kind == edge.ReturnStmt_Results || kind == edge.AssignStmt_Rhs || kind == edge.ValueSpec_Values || kind == edge.SendStmt_Value:
			handedOn = append(handedOn, use)
		case kind == edge.CallExpr_Args && f.CallTo(whole.Parent().Node(), "append", "(*sync.Pool).Put", "(*sync.Map).Store") != nil:
			handedOn = append(handedOn, use)
		}
	}
	switch {
	case slices.ContainsFunc(released, func(use query.Cursor) bool { return inCallTo(f, use, "runtime.SetFinalizer", "runtime.AddCleanup") }):
		b.guessed = true
		s.report(b, b.what+" is left to a finalizer, and the garbage collector, which does not count that memory, may seldom run",
			"release it yourself when you are done with it, and keep the finalizer only as a safety net")
	case len(handedOn) > 0:
		// A release beside it is for the path on which the function fails.
		if last := handedOn[len(handedOn)-1]; len(released) == 0 || carrier(f, last).ParentEdgeKind() == edge.ReturnStmt_Results {
			s.follow(f, last, b)
		}
	case v.Kind() == types.ResultVar:
		s.inCallers(f, v.Def, b)
	case len(released) == 0:
		s.never(b)
	default:
		if cause := skippedRelease(f, stmt, released); cause != "" {
			s.report(b, b.what+" "+cause, b.release+" on every path: defer that right after the allocation, in a function that returns soon")
		}
	}
}

func inCallTo(f *query.Function, c query.Cursor, names ...string) bool {
	for call := range c.Enclosing((*ast.CallExpr)(nil)) {
		if f.CallTo(call.Node(), names...) != nil {
			return true
		}
	}
	return false
}

// inCallers follows a block that the function around c returns.
func (s *releaseSearch) inCallers(f *query.Function, c query.Cursor, b block) {
	if query.BodyOf(c) != f.Cursor {
		return
	}
	b.what = strings.Split(b.what, ", which ")[0] + ", which " + f.Decl.Name.Name + " returns,"
	if results := f.OwnSignature().Results(); results.Len() > 0 {
		for method := range types.NewMethodSet(results.At(0).Type()).Methods() {
			name := method.Obj().Name()
			if !releasingName.MatchString(name) {
				continue
			}
			if fn := f.Package.Func(method.Obj()); fn != nil && releasesNoMemory(query.NewFunction(fn), 0) {
				b.omits = name
			} else {
				b.release, b.omits = "call its "+name+" method", ""
				break
			}
		}
	}
	for caller, call := range callersOf(f) {
		b.f, b.call = caller, call
		s.follow(caller, call, b)
	}
}

// releases reports whether the value at c, or a part of it, is given to a call that releases it.
func releases(f *query.Function, c query.Cursor, depth int) bool {
	const deepest = 3
	for c = carrier(f, c); c.ParentEdgeKind() == edge.SelectorExpr_X || c.ParentEdgeKind() == edge.IndexExpr_X; {
		c = carrier(f, c.Parent())
	}
	call, ok := c.Parent().Node().(*ast.CallExpr)
	if !ok {
		return false
	}
	helper := calledBy(f, call)
	if name := query.CalledName(call); name != nil && releasingName.MatchString(name.Name) {
		return helper == nil || !releasesNoMemory(helper, 0)
	}
	if helper == nil || depth == deepest {
		return false
	}
	param := helper.OwnSignature().Recv()
	if params := helper.OwnSignature().Params(); c.ParentEdgeKind() == edge.CallExpr_Args && params.Len() > 0 {
		param = params.At(min(c.ParentEdgeIndex(), params.Len()-1))
	}
	if param == nil {
		return false
	}
	_, uses := helper.References(param)
	return slices.ContainsFunc(uses, func(use query.Cursor) bool { return releases(helper, use, depth+1) })
}

// otherCleanup has the starts of the calls that clean up, but cannot release memory outside the heap or hand it on.
var otherCleanup = []string{
	"os.", "(*os.File).", "syscall.Close", unixPackage + ".Close", "(*sync.Mutex).", "(*sync.RWMutex).", "errors.", "fmt.", "log.",
}

// releasesNoMemory reports whether all that a function does is seen, and none of it can release memory or hand it on.
// That is so of a Close that closes a file and forgets its mapping.
func releasesNoMemory(f *query.Function, depth int) bool {
	const deepest = 3
	return f.Decl.Body != nil && !query.Has(f.Decl.Body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.SendStmt:
			return true
		case *ast.AssignStmt:
			// To store anything but nil, a constant or the result of a call may be to keep the memory for reuse.
			return slices.ContainsFunc(n.Rhs, func(e ast.Expr) bool {
				return types.ExprString(e) != "nil" && !f.IsConst(e) && !query.Is[*ast.CallExpr](e)
			})
		case *ast.CallExpr:
			if helper := calledBy(f, n); helper != nil {
				return depth == deepest || !releasesNoMemory(helper, depth+1)
			}
			return !query.StartsWithAny(f.Callee(n), otherCleanup...)
		}
		return false
	})
}

// skippedRelease says how a path from the allocation in stmt misses all the releases, or returns "".
func skippedRelease(f *query.Function, stmt query.Cursor, released []query.Cursor) string {
	var names []string // that the allocation sets: a test of those is for its failure
	for n := range ast.Preorder(stmt.Node()) {
		if id, ok := n.(*ast.Ident); ok && (f.Info.Defs[id] != nil || query.IsWrite(f.CursorOf(id))) {
			names = append(names, id.Name)
		}
	}
	next, _ := stmt.NextSibling()
	testsFailure := func(c query.Cursor) bool {
		for branch := range c.Enclosing((*ast.IfStmt)(nil)) {
			tested := names
			if branch != next && branch != stmt.Parent() {
				tested = names[:min(1, len(names))] // by now, err is that of another call
			}
			if query.Has(branch.Node().(*ast.IfStmt).Cond, func(n ast.Node) bool {
				test, ok := n.(*ast.BinaryExpr)
				return ok && slices.Contains(tested, types.ExprString(test.X)) && types.ExprString(test.Y) == "nil"
			}) {
				return true
			}
		}
		return false
	}
	// blockOf is the block of the statement that holds a release, also where that is in a deferred literal.
	blockOf := func(use query.Cursor) ast.Node {
		for c := range use.Enclosing() {
			if query.Is[ast.Stmt](c.Node()) && query.InList(c) && query.BodyOf(c) == query.BodyOf(stmt) {
				return c.Parent().Node()
			}
		}
		return f.Decl
	}
	last := released[len(released)-1]
	for exit := range query.BodyOf(stmt).Preorder((*ast.ReturnStmt)(nil), (*ast.BranchStmt)(nil)) {
		n := exit.Node()
		if n.Pos() < stmt.Node().End() || n.End() > last.Node().Pos() || query.BodyOf(exit) != query.BodyOf(stmt) || testsFailure(exit) {
			continue
		}
		word := "return"
		if branch, ok := n.(*ast.BranchStmt); ok {
			if target := f.Target(exit); target == nil || !query.Inside(stmt.Node(), target) {
				continue
			}
			word = branch.Tok.String()
		}
		if !slices.ContainsFunc(released, func(use query.Cursor) bool { return use.Node().Pos() < n.Pos() && query.Inside(n, blockOf(use)) }) {
			return fmt.Sprintf("is not released before the %s on line %d", word, f.File.Line(n.Pos()))
		}
	}
	if len(released) == 1 && !query.Inside(stmt.Node(), blockOf(last)) && !testsFailure(last) && query.Is[*ast.BlockStmt](blockOf(last)) {
		return fmt.Sprintf("is released only on the branch of line %d", f.File.Line(last.Node().Pos()))
	}
	for deferred := range last.Enclosing((*ast.DeferStmt)(nil)) {
		if len(query.LoopsAround(deferred)) > 0 {
			return "is released by a defer in a loop, so not until the whole function returns"
		}
	}
	return ""
}

// LocksThread returns the line on which a function locks its goroutine to a thread, or 0.
func LocksThread(fn *source.Func) int {
	for _, c := range query.NewFunction(fn).Calls("runtime.LockOSThread") {
		return fn.File.Line(c.Node().Pos())
	}
	return 0
}
