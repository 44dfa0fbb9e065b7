package needless

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/textbuild"
)

var FmtHotPath = &engine.Rule{
	Name:    "fmt-hot-path",
	Message: "fmt formats text on a hot path",
	Advice:  "in place of {call}, join the pieces with + and strconv, or append them to one buffer",
	Manual: engine.Manual{
		Mechanism: "fmt works out at run time what the program knew when it was written. It puts each argument in an " +
			"interface, which often moves it to the heap, parses the format, looks for methods on each value, and copies " +
			"the result out of its own buffer. Concatenation and strconv do none of that. A map key needs no text at all: a struct of its parts will do.",
		Gain:   "2.3 times faster on a string and a number",
		Before: "key := fmt.Sprintf(\"%s:%d\", host, port)",
		After:  "key := host + \":\" + strconv.Itoa(port)",
		RewrittenWhen: "the format is a constant with plain verbs, widths and precisions, and each argument is a string, a number, a bool, bytes, " +
			"or a value whose String method cannot panic and changes nothing. An empty interface under %v goes to a helper with a case for each " +
			"common type. A buffer in memory takes the pieces one by one, any other writer " +
			"still gets one Write, and Errorf becomes errors.New.",
		WithheldWhen: []string{
			"an argument is an interface with methods or a composite value, or has a Format method or a String method that could panic: fmt honours methods and nil, and + does not",
			"a verb has a flag other than - or 0, or is %w, which makes another type of error",
			"an argument may have another type on another system, as the fields of syscall.Stat_t do",
			"it prints to standard output, or to a writer that looks at its callers",
			"it only joins strings that may be empty, and the result is kept: fmt always makes a copy, which lets a larger text be freed",
			"the format is made at run time and might hold a %, or is a constant of another package or system",
			"another call in the statement could change an argument, so that the order of evaluation matters",
		},
	},
	Find:      findFormatting,
	Signature: formatting,
}

var formatters = []string{"fmt.Sprintf", "fmt.Sprint", "fmt.Sprintln", "fmt.Fprintf", "fmt.Fprint", "fmt.Fprintln", "fmt.Appendf", "fmt.Append", "fmt.Appendln"}

// formatting leaves out the write beneath Fprintf, which would remain.
func formatting(beneath []stack.Frame) bool {
	return engine.Calling("fmt.Sprint", "fmt.Fprint", "fmt.Print", "fmt.Append", "fmt.Errorf")(beneath) &&
		(len(beneath) < 2 || engine.Calling("fmt.", "runtime.", "sync.")(beneath[1:]))
}

func findFormatting(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls(append([]string{"fmt.Errorf", "fmt.Printf", "fmt.Print", "fmt.Println"}, formatters...)...) {
		call := c.Node().(*ast.CallExpr)
		name := f.Callee(call)
		s := &engine.Site{Nodes: []ast.Node{call}, Allocates: true, Mechanism: func(beneath []stack.Frame) bool {
			return (formatting(beneath) && beneath[0].Function == name) || engine.Calling("runtime.convT")(beneath)
		}}
		switch {
		case name == "fmt.Errorf":
			s.Advice = "in place of {call}, return an error value that is made once, or an error type that formats its message only when asked"
			s.Rewrite = func(r *engine.Rewriter) error { return rewriteFormat(r, c, textbuild.Printed) }
		case strings.HasPrefix(name, "fmt.Print"):
			s.Advice = "collect the output of {call} in a bufio.Writer, and write its pieces without fmt"
			s.Rewrite = engine.Refuse("it writes to standard output, where the write costs more than the formatting")
		default:
			s.Rewrite = func(r *engine.Rewriter) error { return rewriteFormat(r, c, textbuild.Printed) }
			if w := textbuild.WriteOf(f, c); w != nil && strings.HasPrefix(name, "fmt.Sprint") {
				s.Variants = append(s.Variants, func(r *engine.Rewriter) error { return printToBuffer(r, call, w) })
			}
			if printedValue(f, call) == nil {
				printByType(c, s)
			}
			printCommonTypes(f, c, s)
			if name == "fmt.Sprintf" {
				s.Variants = append(s.Variants, func(r *engine.Rewriter) error { return sprintOnStack(r, c) })
			}
			if table, parts := keyedBy(f, c); table != nil {
				s.Message = "fmt builds a key of " + query.ShortExpr(table) + " for every access"
				s.Advice = "key " + query.ShortExpr(table) + " by " + parts + ", so that no string is built; or else join the pieces with + and strconv"
			}
		}
		sites = append(sites, s)
	}
	return sites
}

// printByType gives a site the variant for %v of an empty interface, unless the profile shows that fmt often goes
// past its own cases for the basic types.
func printByType(c query.Cursor, s *engine.Site) {
	const most = 0.1
	pastBasicTypes, share := engine.Through("fmt.(*pp).printValue", "fmt.(*pp).handleMethods"), 0.0
	s.Confirm = func(costs []evidence.Cost) bool {
		share = engine.PartOfCosts(costs, func(c evidence.Cost) bool { return pastBasicTypes(c.Beneath) })
		return true
	}
	s.Variants = append(s.Variants, func(r *engine.Rewriter) error {
		call := c.Node().(*ast.CallExpr)
		if share > most || slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return typeSwitchOn(r.Function, arg) != nil }) {
			return engine.Withhold("the values that it prints are often not of the basic types")
		}
		if !strings.HasPrefix(r.Callee(call), "fmt.Sprint") && !fixedPlace(r.Function, call.Args[0]) {
			return engine.Withhold("a method that fmt calls could change where the text goes")
		}
		return rewriteFormat(r, c, textbuild.PrintedByType)
	})
}

// keyedBy returns the map, if the text that is formatted at c serves only as its key, and what could be the key instead.
func keyedBy(f *query.Function, c query.Cursor) (table ast.Expr, parts string) {
	call := f.CallTo(c.Node(), "fmt.Sprintf", "fmt.Sprint")
	if call == nil || call.Ellipsis.IsValid() {
		return nil, ""
	}
	args := call.Args
	if f.Callee(call) == "fmt.Sprintf" {
		args = args[1:]
	}
	var names []string
	for _, arg := range args {
		// Floats, pointers and values with methods can print alike and yet differ, or the other way round.
		if t := f.TypeOf(arg); !query.HasInfo(t, types.IsInteger|types.IsString|types.IsBoolean) || !effects.FormatsPlainly(t) {
			return nil, ""
		}
		names = append(names, query.ShortExpr(arg))
	}
	uses := []query.Cursor{c}
	if key := f.Holder(c); key != nil {
		uses = key.Uses
	}
	for _, use := range uses {
		index, ok := use.Parent().Node().(*ast.IndexExpr)
		if !ok || index.Index != use.Node() || len(names) == 0 {
			return nil, ""
		}
		table = index.X
	}
	if len(names) == 1 {
		return table, names[0] + " itself"
	}
	return table, "a struct of " + unit.List(names)
}

// printer takes a call of fmt apart, as textbuild.Printed does.
type printer func(*query.Function, *ast.CallExpr) ([]textbuild.Piece, *types.Const, error)

func rewriteFormat(r *engine.Rewriter, c query.Cursor, takeApart printer) error {
	call := c.Node().(*ast.CallExpr)
	if query.IsPostponed(c) {
		return engine.Withhold("the call is deferred or started as a goroutine, so it reads its arguments later")
	}
	pieces, namedFormat, err := takeApart(r.Function, call)
	if err != nil {
		return err
	}
	name := query.LastName(r.Callee(call))
	takesDest := query.StartsWithAny(name, "Fprint", "Append")
	if !r.OrderFree(textbuild.Sources(pieces), query.WholeExpr(c)) ||
		(takesDest && !fixedPlace(r.Function, call.Args[0]) && !r.OrderFree(call.Args[:1], call)) {
		return engine.Withhold("another call in the statement could change an argument, and the rewrite could read it at a different moment")
	}
	switch name[0] {
	case 'S', 'E':
		err = sprint(r, c, pieces)
	case 'F':
		if deeper := r.CodeOf(call).OnlyCall(call).CanRunDeeper(); deeper != nil {
			return engine.Withhold("the writer would no longer be called by way of fmt, and %v", deeper)
		}
		fprint(r, c, call.Args[0], pieces)
	default:
		if !types.Identical(r.TypeOf(call.Args[0]), r.TypeOf(call)) {
			return engine.Withhold("the buffer is not a plain []byte")
		}
		r.Replace(call, r.Builtin("append", call.Pos()), "(", call.Args[0], ", ", textbuild.Concatenation(r, pieces, call.Pos()), "...)")
	}
	if err != nil {
		return err
	}
	if namedFormat != nil {
		retireFormat(r, c, namedFormat)
	}
	return r.Done("format without fmt")
}

// retireFormat deletes a constant whose text the call at c now spells out. If other code may use it, a comment names it.
func retireFormat(r *engine.Rewriter, c query.Cursor, format *types.Const) {
	uses := 0
	for _, obj := range r.Info.Uses {
		if obj == format {
			uses++
		}
	}
	spec := textbuild.ConstSpec(r.Function, format)
	decl := spec.Parent().Node().(*ast.GenDecl)
	// In a group, iota and a constant with no value of its own depend on those before them.
	isOrdered := query.Mentions(decl, "iota") || slices.ContainsFunc(decl.Specs, func(s ast.Spec) bool { return len(s.(*ast.ValueSpec).Values) == 0 })
	if uses > 1 || format.Exported() || isOrdered || r.MentionedOutsideBuild(format.Name()) {
		for !query.InList(c) {
			c = c.Parent()
		}
		r.Before(c.Node(), "// This spells out the format "+format.Name()+", and has to change with it.")
		return
	}
	unused, doc := spec.Node(), spec.Node().(*ast.ValueSpec).Doc
	if len(decl.Specs) == 1 {
		unused, doc = decl, decl.Doc
	}
	first := unused
	if doc != nil {
		first = doc
	}
	r.InFile(unused.Pos()).Remove(first, unused)
}

// fixedPlace reports whether e is the same writer whenever it is evaluated: a private local, or the address of a local.
func fixedPlace(f *query.Function, e ast.Expr) bool {
	if address, ok := ast.Unparen(e).(*ast.UnaryExpr); ok && address.Op == token.AND {
		return f.Variable(address.X) != nil
	}
	v := f.Variable(e)
	return v != nil && f.Private(v)
}

// sprint replaces a call that returns a string, or an error that wraps no other.
//
//	fmt.Sprintf("%s:%d", host, port)    host + ":" + strconv.Itoa(port)
//	fmt.Errorf("no key %q", key)        errors.New("no key " + strconv.Quote(key))
func sprint(r *engine.Rewriter, c query.Cursor, pieces []textbuild.Piece) error {
	call := c.Node().(*ast.CallExpr)
	if query.Is[*ast.ExprStmt](c.Parent().Node()) {
		return engine.Withhold("its result is not used, so it may be called for another effect")
	}
	w := textbuild.WriteOf(r.Function, c)
	if w != nil && writeSingly(r, w.Call, w.Buffer, pieces) {
		return nil
	}
	isError, sources := r.Callee(call) == "fmt.Errorf", textbuild.Sources(pieces)
	text := textbuild.Concatenation(r, pieces, call.Pos())
	if textbuild.MayBorrow(pieces) && w == nil {
		if len(pieces) == 1 && !isError && !r.IsConst(sources[0]) && !query.Is[*ast.BinaryExpr](sources[0]) {
			r.ReplaceCopy(call, text)
			return nil
		}
		if isError || !r.CanBorrow(call) {
			r.OnlyOnRequest("if all its other pieces are empty, the result is no longer a copy, and keeps in memory the text that the one piece is part of", "")
		}
	}
	isConstant := !slices.ContainsFunc(sources, func(e ast.Expr) bool { return !r.IsConst(e) })
	switch kind := c.ParentEdgeKind(); {
	case isError:
		text = engine.Join(r.Pkg("errors", call.Pos()), "New(", text, ")")
	case isConstant && kind != edge.CallExpr_Args:
		text = engine.Join(r.Builtin("string", call.Pos()), "(", text, ")") // stays typed
	case kind == edge.IndexExpr_X || kind == edge.SliceExpr_X:
		text = engine.Join("(", text, ")")
	}
	r.Replace(call, text)
	return nil
}

// sprintOnStack appends the pieces to a []byte in front of the statement, where + would allocate a string for each number.
//
//	return fmt.Sprintf("%d.%d", major, minor)    b := make([]byte, 0, 64)
//	                                             b = strconv.AppendInt(b, major, 10)
//	                                             ...
//	                                             return string(b)
func sprintOnStack(r *engine.Rewriter, c query.Cursor) error {
	call, stmt := c.Node().(*ast.CallExpr), c.Parent()
	pieces, namedFormat, err := textbuild.Printed(r.Function, call)
	if err != nil || namedFormat != nil || textbuild.Allocating(pieces) < 2 {
		return engine.Withhold("joining the pieces with + allocates no more than a buffer would")
	}
	var others []ast.Expr
	switch n := stmt.Node().(type) {
	case *ast.ReturnStmt:
		others = n.Results
	case *ast.AssignStmt:
		others = slices.Concat(n.Lhs, n.Rhs)
	}
	isEvaluated := func(e ast.Expr) bool { return e != call && !r.IsConst(e) && !query.Is[*ast.Ident](e) }
	if len(others) == 0 || !query.InList(stmt) || query.HasGoto(c) || slices.ContainsFunc(others, isEvaluated) {
		return engine.Withhold("the statement does more than format the text")
	}
	if slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return r.HasCallOrReceive(arg) && !r.IsPure(arg) }) {
		return engine.Withhold("an argument could change what else the statement reads")
	}
	operands := engine.Operands{"B": r.Local("b", "text")}
	r.Before(stmt.Node(), r.Source(r.Fill("B := make([]byte, 0, 64)\n", call.Pos(), operands), textbuild.Appends(r, operands["B"].(string), pieces, call.Pos())))
	r.Replace(call, r.Fill("string(B)", call.Pos(), operands))
	return r.Done("format without fmt")
}

// writeSingly writes the pieces to a buffer in memory one by one, and reports whether it could.
func writeSingly(r *engine.Rewriter, call query.Cursor, buffer ast.Expr, pieces []textbuild.Piece) bool {
	flat := textbuild.Flatten(r.Function, pieces)
	if !r.OrderFree(textbuild.Sources(flat), call.Node()) {
		flat = pieces
	}
	return textbuild.WriteSingly(r, call, buffer, flat) == nil
}

// fprint replaces a call that writes. A buffer in memory takes the pieces one by one. Any
// other writer gets one Write, as it did: a datagram or a log line must not be split.
//
//	fmt.Fprintf(&buf, "%s;", s)    buf.WriteString(s); buf.WriteByte(';')
//	fmt.Fprintf(conn, "%s;", s)    conn.Write([]byte(s + ";"))
func fprint(r *engine.Rewriter, c query.Cursor, dest ast.Expr, pieces []textbuild.Piece) {
	at, template := c.Node().Pos(), "W.Write([]byte(TEXT))"
	if textbuild.WritesToMemory(r.Function, r.TypeOf(dest)) {
		if writeSingly(r, c, dest, pieces) {
			return
		}
		template = "W.WriteString(TEXT)"
	}
	r.Replace(c.Node(), r.Fill(template, at, engine.Operands{"W": dest, "TEXT": textbuild.Concatenation(r, pieces, at)}))
}

// printToBuffer has fmt write to a buffer in memory itself, for a text whose pieces only fmt can print.
//
//	buf.WriteString(fmt.Sprintf("%v", x))    fmt.Fprintf(&buf, "%v", x)
func printToBuffer(r *engine.Rewriter, call *ast.CallExpr, w *textbuild.Write) error {
	if _, _, err := textbuild.Printed(r.Function, call); err == nil || len(call.Args) == 0 || query.Is[*types.Tuple](r.TypeOf(call.Args[0])) {
		return engine.Withhold("the text can be built without fmt")
	}
	if !r.OrderFree([]ast.Expr{w.Buffer}, w.Call.Node()) && !fixedPlace(r.Function, w.Buffer) && r.Variable(w.Buffer) == nil {
		return engine.Withhold("an argument could change which buffer is written to")
	}
	if r.CodeOf(call).Lacks(effects.Formats) != nil && query.Is[*types.Pointer](r.TypeOf(w.Buffer)) && !fixedPlace(r.Function, w.Buffer) {
		return engine.Withhold("a method that fmt calls could change which buffer is written to")
	}
	buffer := engine.Code{w.Buffer}
	if !query.Is[*types.Pointer](types.Unalias(r.TypeOf(w.Buffer))) {
		buffer = engine.Join("&", buffer)
	}
	name := strings.Replace(query.LastName(r.Callee(call)), "S", "F", 1)
	r.Replace(w.Call.Node(), r.Pkg("fmt", call.Pos())+name+"(", buffer, ", ", &ast.BadExpr{From: call.Lparen + 1, To: call.Rparen}, ")")
	return r.Done("format straight into %s", r.Brief(w.Buffer, "the buffer"))
}
