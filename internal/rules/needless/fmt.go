package needless

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var FmtHotPath = &engine.Rule{
	Name:    "fmt-hot-path",
	Message: "fmt formats text on a hot path",
	Advice:  "join the pieces with + and strconv, or append them to one buffer",
	Manual: engine.Manual{
		Mechanism: "fmt works out at run time what the program knew when it was written. It puts each argument in an " +
			"interface, which often moves it to the heap, parses the format, looks for methods on each value, and copies " +
			"the result out of its own buffer. Concatenation and strconv do none of that. A map key needs no text at all: a struct of its parts will do.",
		Gain:          "2.3 times faster on a string and a number",
		Before:        "key := fmt.Sprintf(\"%s:%d\", host, port)",
		After:         "key := host + \":\" + strconv.Itoa(port)",
		RewrittenWhen: "the format is a literal with plain verbs, and each argument is a string, a number, a bool or bytes, with no formatting method.",
		WithheldWhen: []string{
			"an argument has a String, Error or Format method, or is an interface, a pointer or a composite value: fmt honours methods and nil, and + does not",
			"a verb has a width or a flag",
			"it is Errorf, whose result's type callers can tell, or it prints to standard output",
			"it only joins strings that may be empty, and the result is kept: fmt always makes a copy, which lets a larger text be freed",
			"the format is made at run time and might hold a %",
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
			s.Advice = "return an error value that is made once, or an error type that formats its message only when asked"
			s.Rewrite = engine.Refuse("callers can tell one error's type and identity from another's")
		case strings.HasPrefix(name, "fmt.Print"):
			s.Advice = "collect the output in a bufio.Writer, and write its pieces without fmt"
			s.Rewrite = engine.Refuse("it writes to standard output, where the write costs more than the formatting")
		default:
			s.Rewrite = func(r *engine.Rewriter) error { return rewriteFormat(r, c) }
			if table, parts := keyedBy(f, c); table != nil {
				s.Message = "fmt builds a key of " + query.ShortExpr(table) + " for every access"
				s.Advice = "key " + query.ShortExpr(table) + " by " + parts + ", so that no string is built; or else join the pieces with + and strconv"
			}
		}
		sites = append(sites, s)
	}
	return sites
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

func rewriteFormat(r *engine.Rewriter, c query.Cursor) error {
	call := c.Node().(*ast.CallExpr)
	name := strings.TrimPrefix(r.Callee(call), "fmt.")
	if query.IsPostponed(c) {
		return engine.Withhold("the call is deferred or started as a goroutine, so it reads its arguments later")
	}
	if call.Ellipsis.IsValid() || (len(call.Args) == 1 && query.Is[*types.Tuple](r.TypeOf(call.Args[0]))) {
		return engine.Withhold("the arguments are passed as a list, so their types are not known here")
	}
	args := call.Args
	var dest ast.Expr
	if name[0] != 'S' {
		dest, args = args[0], args[1:]
	}
	pieces, err := pieces(r, name, args)
	if err != nil {
		return err
	}
	if !r.OrderFree(args, query.WholeExpr(c)) ||
		(dest != nil && !fixedPlace(r.Function, dest) && !r.OrderFree([]ast.Expr{dest}, call)) {
		return engine.Withhold("another call in the statement could change an argument, and the rewrite could read it at a different moment")
	}
	switch name[0] {
	case 'S':
		err = sprint(r, c, pieces)
	case 'F':
		fprint(r, c, dest, pieces)
	default:
		r.Replace(call, r.Builtin("append", call.Pos()), "(", dest, ", ", concatenation(pieces), "...)")
		if !types.Identical(r.TypeOf(dest), r.TypeOf(call)) {
			err = engine.Withhold("the buffer is not a plain []byte")
		}
	}
	if err != nil {
		return err
	}
	return r.Done("format without fmt")
}

// fixedPlace reports whether e is the same writer whenever it is evaluated: a private local, or the address of a local.
func fixedPlace(f *query.Function, e ast.Expr) bool {
	if address, ok := ast.Unparen(e).(*ast.UnaryExpr); ok && address.Op == token.AND {
		return f.Variable(address.X) != nil
	}
	v := f.Variable(e)
	return v != nil && f.Private(v)
}

func concatenation(pieces []piece) engine.Code {
	if len(pieces) == 0 {
		return engine.Code{`""`}
	}
	out := pieces[0].code
	for _, p := range pieces[1:] {
		out = engine.Join(out, " + ", p.code)
	}
	return out
}

// sprint replaces a call that returns a string.
//
//	fmt.Sprintf("%s:%d", host, port)    host + ":" + strconv.Itoa(port)
func sprint(r *engine.Rewriter, c query.Cursor, pieces []piece) error {
	if query.Is[*ast.ExprStmt](c.Parent().Node()) {
		return engine.Withhold("its result is not used")
	}
	// A concatenation returns its only non-empty operand as it is, where fmt makes a copy.
	borrows := slices.ContainsFunc(pieces, func(p piece) bool { return p.borrowed })
	if borrows && !slices.ContainsFunc(pieces, func(p piece) bool { return !p.mayBeEmpty }) {
		if len(pieces) == 1 && !r.IsConst(pieces[0].arg) && !query.Is[*ast.BinaryExpr](pieces[0].arg) {
			r.ReplaceCopy(c.Node().(ast.Expr), pieces[0].code)
			return nil
		}
		if !r.CanBorrow(c.Node().(ast.Expr)) {
			r.OnlyOnRequest("if all its other pieces are empty, the result is no longer a copy, and keeps in memory the text that the one piece is part of", "")
		}
	}
	text := concatenation(pieces)
	if !slices.ContainsFunc(pieces, func(p piece) bool { return p.arg != nil && !r.IsConst(p.arg) }) &&
		c.ParentEdgeKind() != edge.CallExpr_Args {
		text = engine.Join(r.Builtin("string", c.Node().Pos()), "(", text, ")") // stays typed
	} else if kind := c.ParentEdgeKind(); kind == edge.IndexExpr_X || kind == edge.SliceExpr_X {
		text = engine.Join("(", text, ")")
	}
	r.Replace(c.Node(), text)
	return nil
}

// fprint replaces a call that writes. An in-memory buffer takes the pieces one by one. Any
// other writer gets one Write, as it did: a datagram or a log line must not be split.
//
//	fmt.Fprintf(&buf, "-%s", s)    buf.WriteString("-"); buf.WriteString(s)
//	fmt.Fprintf(conn, "-%s", s)    conn.Write([]byte("-" + s))
func fprint(r *engine.Rewriter, c query.Cursor, dest ast.Expr, pieces []piece) {
	call := c.Node()
	kind := types.TypeString(types.Unalias(r.TypeOf(dest)), nil)
	inMemory := kind == "*bytes.Buffer" || kind == "*strings.Builder"
	receiver := engine.Code{dest}
	switch e := dest.(type) {
	case *ast.Ident, *ast.SelectorExpr, *ast.CallExpr, *ast.IndexExpr, *ast.ParenExpr:
	case *ast.UnaryExpr:
		receiver = (engine.Code{e.X})
		if e.Op != token.AND || query.Is[*ast.CompositeLit](e.X) || query.Is[*ast.StarExpr](e.X) {
			receiver = engine.Join("(", dest, ")")
		}
	default:
		receiver = engine.Join("(", dest, ")")
	}
	isStatement := query.Is[*ast.ExprStmt](c.Parent().Node())
	// A panic between two writes would leave half of the text behind.
	risky := func(p piece) bool { return p.arg != nil && !cannotPanic(r.Function, p.arg) }
	switch {
	case inMemory && isStatement && query.InList(c.Parent()) && len(pieces) > 1 && cannotPanic(r.Function, receiver[0]) &&
		!slices.ContainsFunc(pieces[1:], risky):
		out := engine.Join(receiver, ".WriteString(", pieces[0].code, ")")
		for _, p := range pieces[1:] {
			out = engine.Join(out, "\n", r.Text(receiver[0].(ast.Node)), ".WriteString(", p.code, ")")
		}
		r.Replace(call, out)
	case inMemory:
		r.Replace(call, receiver, ".WriteString(", concatenation(pieces), ")")
	default:
		r.Replace(call, receiver, ".Write([]", r.Builtin("byte", call.Pos()), "(", concatenation(pieces), "))")
	}
}

// cannotPanic reports whether x is a constant, a variable or a field that can be read safely, and is not a view of a buffer.
func cannotPanic(f *query.Function, x any) bool {
	e, ok := x.(ast.Expr)
	return ok && !query.IsBytes(f.TypeOf(e)) && (f.IsConst(e) || (f.IsNamePath(e) && !f.MayPanic(e)))
}

// pieces turns the arguments of a print call into the text that fmt would produce.
func pieces(r *engine.Rewriter, name string, args []ast.Expr) ([]piece, error) {
	var format strings.Builder
	if !strings.HasSuffix(name, "f") {
		// Print puts a space between operands when neither is a string; Println always does.
		for i, arg := range args {
			isString := func(e ast.Expr) bool { return query.HasInfo(r.TypeOf(e), types.IsString) }
			if i > 0 && (strings.HasSuffix(name, "ln") || (!isString(arg) && !isString(args[i-1]))) {
				format.WriteString(" ")
			}
			format.WriteString("%v")
		}
		if strings.HasSuffix(name, "ln") {
			format.WriteString("\n")
		}
		return expand(r, format.String(), strconv.Quote, args)
	}
	text, isConst := r.ConstString(args[0])
	switch {
	case !isConst && len(args) == 1 && percentFree(r.Function, args[0]):
		return []piece{{code: engine.Code{args[0]}, arg: args[0]}}, nil
	case !isConst:
		return nil, engine.Withhold("the format is not a constant, so it might hold verbs")
	case query.Has(args[0], func(n ast.Node) bool { return query.Is[*ast.Ident](n) }):
		return nil, engine.Withhold("the format is the named constant %s, and the rewrite would no longer follow changes to it", r.Text(args[0]))
	}
	quote := strconv.Quote
	if strings.HasPrefix(r.Text(args[0]), "`") {
		quote = func(s string) string {
			if strconv.CanBackquote(s) {
				return "`" + s + "`"
			}
			return strconv.Quote(s)
		}
	}
	return expand(r, text, quote, args[1:])
}
