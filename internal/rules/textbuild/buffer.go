package textbuild

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/tools/go/ast/edge"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// This file follows a buffer that a function makes for itself, and can move its bytes to the stack.

// Buffer is a local variable that is a new bytes.Buffer or strings.Builder, or points to one, and is never set again.
type Buffer struct {
	*query.Variable
	Declaration query.Cursor
	Made        ast.Expr // nil if it is declared with no value
	First       ast.Expr // the string that it starts with, if any
	Room        ast.Expr // the capacity that it is made with, if any
	IsBuilder   bool
	// StartsNil is set if Bytes returns nil until something is written.
	StartsNil bool
	// Calls has the calls of its methods, and those of fmt and io that write to it.
	Calls []BufferCall
	// Others has the remaining uses, each with its &.
	Others []query.Cursor
}

// BufferCall is a call on a buffer. Method is "Fprint" for that whole family, and "WriteString" for io.WriteString.
type BufferCall struct {
	query.Cursor
	Method string
}

// LocalBuffer returns v as a buffer, or nil.
func LocalBuffer(f *query.Function, v *query.Variable) *Buffer {
	if v == nil || v.Kind() != types.LocalVar || !IsInMemory(v.Type()) || slices.ContainsFunc(v.Uses, query.IsWrite) {
		return nil
	}
	stmt, value, _ := query.Declaration(v.Def)
	b := &Buffer{Variable: v, Declaration: stmt, Made: value, IsBuilder: strings.HasSuffix(v.Type().String(), "Builder")}
	if !v.HasOwnDeclaration() || !b.readStart(f) {
		return nil
	}
	for _, use := range v.Uses {
		if address, ok := use.Parent().Node().(*ast.UnaryExpr); ok && address.Op == token.AND {
			use = use.Parent()
		}
		call := BufferCall{use.Parent(), ""}
		if sel, ok := use.Parent().Node().(*ast.SelectorExpr); ok && use.Parent().ParentEdgeKind() == edge.CallExpr_Fun {
			call = BufferCall{use.Parent().Parent(), sel.Sel.Name}
		} else if f.ArgumentOf(use, "fmt.Fprint", "fmt.Fprintf", "fmt.Fprintln") != nil && use.ParentEdgeIndex() == 0 {
			call.Method = "Fprint"
		} else if f.ArgumentOf(use, "io.WriteString") != nil {
			call.Method = "WriteString"
		}
		if call.Method == "" || v.Captured(use) || query.IsPostponed(call.Cursor) {
			b.Others = append(b.Others, use)
		} else {
			b.Calls = append(b.Calls, call)
		}
	}
	return b
}

// readStart reports whether the declaration makes a new buffer.
func (b *Buffer) readStart(f *query.Function) bool {
	value := b.Made
	if address, ok := value.(*ast.UnaryExpr); ok && address.Op == token.AND {
		value = address.X
	}
	isEmptyLiteral := func(e ast.Expr) bool {
		literal, ok := e.(*ast.CompositeLit)
		return ok && len(literal.Elts) == 0
	}
	if call := f.CallTo(value, "bytes.NewBuffer"); call != nil {
		b.StartsNil = f.Info.Types[call.Args[0]].IsNil()
		if operand := f.Conversion(call.Args[0]); operand != nil && query.IsPlain(f.TypeOf(operand), types.String) {
			b.startWith(f, operand)
			return true
		}
		if made := f.CallTo(call.Args[0], "make"); made != nil && types.ExprString(made.Args[1]) == "0" {
			if len(made.Args) == 3 {
				b.Room = made.Args[2]
			}
			return true
		}
		return b.StartsNil || isEmptyLiteral(call.Args[0])
	}
	if call := f.CallTo(value, "bytes.NewBufferString"); call != nil {
		b.startWith(f, call.Args[0])
		return true
	}
	b.StartsNil = true
	if value == nil {
		return !b.IsPointer()
	}
	made := f.CallTo(value, "new")
	return isEmptyLiteral(value) || (made != nil && f.Info.Types[made.Args[0]].IsType())
}

func (b *Buffer) startWith(f *query.Function, e ast.Expr) {
	if text, ok := f.PortableString(e); !ok || text != "" {
		b.First = e
	}
}

func (b *Buffer) IsPointer() bool { return query.Is[*types.Pointer](types.Unalias(b.Type())) }

// CallsOf returns the calls of some methods.
func (b *Buffer) CallsOf(methods ...string) []BufferCall {
	return slices.DeleteFunc(slices.Clone(b.Calls), func(call BufferCall) bool { return !slices.Contains(methods, call.Method) })
}

// IsPrivate reports whether only the function's own statements see the buffer's contents, until its last use.
func (b *Buffer) IsPrivate(f *query.Function) bool {
	return len(b.Others) == 0 && !slices.ContainsFunc(b.Calls, func(call BufferCall) bool {
		if call.Method == "Bytes" {
			return !f.IsLastUse(b.Variable, call.Cursor)
		}
		return !slices.Contains([]string{"Write", "WriteString", "WriteByte", "WriteRune", "Fprint", "Grow", "Len", "String", "Reset", "Truncate"}, call.Method)
	})
}

// CanCopyEachString checks that a copy in each call of String adds up to no more than a few copies of what is written.
// A Builder's String copies nothing, so a loop may call it on every turn.
func (b *Buffer) CanCopyEachString(f *query.Function) error {
	for _, call := range b.CallsOf("String") {
		if !b.IsBuilder || !b.IsInLoop(call.Cursor) || f.EndsLoop(call.Cursor, query.LoopsAround(call.Cursor)[0]) {
			continue
		}
		stmt := call.Cursor
		for !query.InList(stmt) {
			stmt = stmt.Parent()
		}
		if !slices.ContainsFunc(b.CallsOf("Reset"), func(reset BufferCall) bool {
			return reset.Node().Pos() > call.Node().Pos() && reset.Parent().Parent().Contains(stmt) &&
				query.LoopsAround(call.Cursor)[0].Contains(reset.Cursor)
		}) {
			return engine.Withhold("a loop calls %s.String again and again, which would then copy all the text each time", b.Name())
		}
	}
	return nil
}

const onStack = "// A constant capacity keeps this on the stack for as long as the text fits."

// MoveToStack gives a private buffer so many bytes on the stack. Only its result is then allocated, at its own size.
//
//	var b strings.Builder    b := make([]byte, 0, 64)
//	b.WriteString(name)      b = append(b, name...)
//	return b.String()        return string(b)
func (b *Buffer) MoveToStack(r *engine.Rewriter, size int64) error {
	if !b.IsPrivate(r.Function) {
		return engine.Withhold("other code gets %s or its bytes, so it cannot stay on the stack", b.Name())
	}
	if len(b.CallsOf("Grow")) > 0 || (b.Room != nil && (r.IsConst(b.Room) || !r.IsLength(b.Room))) {
		return engine.Withhold("%s is given a size already", b.Name())
	}
	var err error
	// A bytes.Buffer works in memory from the stack, unless WriteRune or an interface hides its use from the compiler.
	if !b.IsBuilder && b.First == nil && len(b.CallsOf("Fprint", "WriteRune", "Bytes")) == 0 && !b.stagesText(r.Function) {
		r.Redeclare(b.Variable, onStack, b.Name(), r.Fill(fmt.Sprintf("bytes.NewBuffer(make([]byte, 0, %d))", size), b.Pos(), nil))
	} else {
		err = b.becomeSlice(r, size)
	}
	if err != nil {
		return err
	}
	return r.Done("build %s on the stack", b.Name())
}

// stagesText reports whether a call writes by way of io or an address, or writes a text that is made only for that.
func (b *Buffer) stagesText(f *query.Function) bool {
	return slices.ContainsFunc(b.Calls, func(call BufferCall) bool {
		if f.Variable(query.MethodOperand(call.Node().(*ast.CallExpr))) == nil {
			return true
		}
		w := WriteAt(f, call.Cursor)
		return w != nil && IsStaged(f, w.Text)
	})
}

func (b *Buffer) becomeSlice(r *engine.Rewriter, size int64) error {
	if err := b.CanCopyEachString(r.Function); err != nil {
		return err
	}
	made := fmt.Sprintf("make([]byte, 0, %d)", size)
	if b.First != nil {
		made = "append(" + made + ", FIRST...)"
	}
	r.Redeclare(b.Variable, onStack, b.Name(), r.Fill(made, b.Pos(), engine.Operands{"FIRST": b.First}))
	for _, call := range b.Calls {
		if err := b.onSlice(r, call); err != nil {
			return err
		}
	}
	return nil
}

// onSlice rewrites one call for a buffer that has become a []byte.
func (b *Buffer) onSlice(r *engine.Rewriter, c BufferCall) error {
	call := c.Node().(*ast.CallExpr)
	fill := func(template string) engine.Code { return r.Fill(template, call.Pos(), engine.Operands{"B": b.Name()}) }
	switch c.Method {
	case "Len":
		r.Replace(call, fill("len(B)"))
		return nil
	case "String":
		if w := WriteOf(r.Function, c.Cursor); w != nil && !b.ReadBy(w.Buffer) {
			r.Substitute(w.Call.Node(), r.Fill("W.Write(B)", call.Pos(), engine.Operands{"W": w.Buffer, "B": b.Name()}))
		} else if converted, ok := c.Parent().Node().(*ast.CallExpr); ok && r.Conversion(converted) == call && types.ExprString(converted.Fun) == "[]byte" {
			r.Replace(converted, fill("append([]byte{}, B...)"))
		} else {
			r.Replace(call, fill("string(B)"))
		}
		return nil
	case "Bytes":
		if _, _, to := r.TextConversion(c.Parent().Node()); to == query.AsString {
			r.Replace(call, b.Name())
			return nil
		}
		if r.UsesSpareRoom(c.Cursor) {
			return engine.Withhold("line %d depends on the spare room behind the bytes of %s", r.File.Line(call.Pos()), b.Name())
		}
		copied, err := b.CopyOfBytes()
		r.Replace(call, r.Fill(copied, call.Pos(), engine.Operands{"BYTES": b.Name(), "LENGTH": fill("len(B)")}))
		return err
	}
	stmt, ok := Discarding(c.Cursor)
	if !ok || c.Method == "Truncate" {
		return engine.Withhold("the call of %s on line %d has no equivalent on a []byte", c.Method, r.File.Line(call.Pos()))
	}
	if c.Method == "Reset" {
		r.Replace(stmt, fill("B = B[:0]"))
		return nil
	}
	pieces := b.piecesOf(r.Function, c)
	switch {
	case len(pieces) > 0:
		r.Substitute(stmt, Appends(r, b.Name(), pieces, call.Pos()))
	case c.Method == "Fprint" && len(call.Args) > 1:
		template := "B = append(B, fmt.Sprint%s(ARGS)...)"
		if r.Allows("go1.19") {
			template = "B = fmt.Append%s(B, ARGS)"
		}
		template = fmt.Sprintf(template, strings.TrimPrefix(r.Callee(call), "fmt.Fprint"))
		r.Replace(stmt, r.Fill(template, call.Pos(), engine.Operands{"B": b.Name(), "ARGS": &ast.BadExpr{From: call.Args[1].Pos(), To: call.Rparen}}))
	default:
		return engine.Withhold("line %d writes nothing to %s", r.File.Line(call.Pos()), b.Name())
	}
	return nil
}

// CopyOfBytes returns a template that copies BYTES, the buffer's contents, whose length is LENGTH. The copy is nil just when
// Bytes is. It has no more spare capacity than Bytes, or two appends to it could come to share memory.
func (b *Buffer) CopyOfBytes() (string, error) {
	if !b.StartsNil {
		return "append(make([]byte, 0, LENGTH), BYTES...)", nil // the buffer may have been made to fit
	}
	// Any other method may leave the buffer empty though it has an array.
	if len(b.CallsOf("Write", "WriteString", "WriteByte", "WriteRune", "Fprint", "Len", "String", "Bytes")) < len(b.Calls) {
		return "", engine.Withhold("whether the bytes of an empty %s are nil depends on what it held before", b.Name())
	}
	return "append([]byte(nil), BYTES...)", nil
}

// piecesOf returns what a call writes, or nothing if only fmt can tell.
func (b *Buffer) piecesOf(f *query.Function, c BufferCall) []Piece {
	call := c.Node().(*ast.CallExpr)
	last := call.Args[len(call.Args)-1]
	var pieces []Piece
	switch char, isConst := f.ConstInt(last); {
	case c.Method == "WriteByte", c.Method == "WriteRune" && isConst && char >= 0 && char < utf8.RuneSelf && query.Is[*ast.BasicLit](last):
		return []Piece{pieceOf(last, ofByte)}
	case c.Method == "WriteRune":
		return []Piece{pieceOf(last, ofRune)}
	case c.Method == "Fprint":
		printed, namedFormat, err := Printed(f, call)
		if err != nil || namedFormat != nil || !f.OrderFree(Sources(printed), call) {
			return nil
		}
		pieces = Flatten(f, printed)
	case b.ReadBy(last) || writesOtherBuffer(f, last):
		return []Piece{Whole(f, last)}
	default:
		pieces = Of(f, last)
	}
	if slices.ContainsFunc(Sources(pieces), b.ReadBy) {
		return nil
	}
	return pieces
}

// writesOtherBuffer reports whether a text comes straight from another buffer, which may be rewritten too.
func writesOtherBuffer(f *query.Function, e ast.Expr) bool {
	return f.CallTo(e, "(*bytes.Buffer).String", "(*strings.Builder).String") != nil
}
