// Package textbuild takes apart the expressions that build a text, and puts the pieces where they are going without
// the steps in between. A call of fmt, a concatenation and a call of strconv all become a list of pieces, which
// can be concatenated, written to a buffer one by one, or appended to a []byte.
//
//	buf.WriteString(fmt.Sprintf("%s=%d", key, n))    b = append(b, key...)
//	                                                 b = append(b, '=')
//	                                                 b = strconv.AppendInt(b, int64(n), 10)
package textbuild

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// Piece is a literal, or the text of one expression.
type Piece struct {
	// Source is what is evaluated for the piece. It is nil for a literal.
	Source ast.Expr
	form
	operands   engine.Operands
	literal    string
	backquoted bool
}

// form has the templates for one kind of piece. In them ARG is the value, and DST is a []byte.
type form struct {
	text     string // a string
	appended string // DST with the text appended, if that can be had without the string
	written  string // the same for a method of bytes.Buffer and strings.Builder
	since    string // the release that appended needs
	// These are what text and appended call.
	helper, appendHelper engine.Helper
	// older is a helper that stands in for appended before that release, and takes DST and the same value.
	older engine.Helper

	borrowed    bool // the string is the value's own memory
	mayBeEmpty  bool
	callsMethod bool
}

var (
	ofString = form{text: "ARG", borrowed: true, mayBeEmpty: true}
	ofBytes  = form{text: "string(ARG)", appended: "append(DST, ARG...)", written: "Write(ARG)", mayBeEmpty: true}
	ofRune   = form{text: "string(ARG)", appended: "utf8.AppendRune(DST, ARG)", since: "go1.18", older: appendRune, written: "WriteRune(ARG)"}
	ofByte   = form{appended: "append(DST, ARG)", written: "WriteByte(ARG)"}
)

var appendRune = engine.Helper{Name: "appendEncodedRune", Code: `// appendEncodedRune is utf8.AppendRune, which needs Go 1.18.
func appendEncodedRune(b []byte, r rune) []byte {
	if uint32(r) < utf8.RuneSelf {
		return append(b, byte(r))
	}
	return append(b, string(r)...)
}`}

func pieceOf(e ast.Expr, f form) Piece {
	return Piece{Source: e, form: f, operands: engine.Operands{"ARG": e}}
}

// Whole returns a string or a []byte as one piece.
func Whole(f *query.Function, e ast.Expr) Piece {
	if query.IsBytes(f.TypeOf(e)) {
		return pieceOf(e, ofBytes)
	}
	return pieceOf(e, ofString)
}

// appenders has the twins of the functions that return a text. A, B and so on are the receiver and the arguments.
var appenders = map[string]string{
	"strconv.Itoa":        "strconv.AppendInt(DST, int64(A), 10)",
	"strconv.FormatInt":   "strconv.AppendInt(DST, A, B)",
	"strconv.FormatUint":  "strconv.AppendUint(DST, A, B)",
	"strconv.FormatFloat": "strconv.AppendFloat(DST, A, B, C, D)",
	"strconv.FormatBool":  "strconv.AppendBool(DST, A)",
	"strconv.Quote":       "strconv.AppendQuote(DST, A)",
	"(time.Time).Format":  "A.AppendFormat(DST, B)",
}

// Of returns the pieces of a string or a []byte. It takes apart only what can be evaluated piece by piece.
func Of(f *query.Function, e ast.Expr) []Piece {
	pieces := takeApart(f, e)
	if len(pieces) > 1 && !f.OrderFree(Sources(pieces), e) {
		return []Piece{Whole(f, e)}
	}
	return pieces
}

func takeApart(f *query.Function, e ast.Expr) []Piece {
	if literal, ok := e.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		text, _ := f.ConstString(e)
		return []Piece{{literal: text, backquoted: literal.Value[0] == '`'}}
	}
	if f.IsConst(e) {
		return []Piece{Whole(f, e)}
	}
	if parts := f.Operands(e); len(parts) > 1 {
		var pieces []Piece
		for _, part := range parts {
			pieces = append(pieces, takeApart(f, part)...)
		}
		return pieces
	}
	if operand := f.Conversion(e); operand != nil {
		switch t := f.TypeOf(operand); {
		case query.IsPlain(t, types.String):
			return takeApart(f, operand)
		case query.IsBytes(t):
			return []Piece{pieceOf(operand, ofBytes)}
		case query.IsPlain(t, types.Rune):
			return []Piece{pieceOf(operand, ofRune)}
		}
	}
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok {
		return []Piece{Whole(f, e)}
	}
	if f.CallTo(call, "fmt.Sprintf", "fmt.Sprint", "fmt.Sprintln") != nil {
		if pieces, namedFormat, err := Printed(f, call); err == nil && namedFormat == nil {
			return Flatten(f, pieces)
		}
	}
	piece := Whole(f, e)
	if twin := appenders[f.Callee(call)]; twin != "" && hasOwnOperands(f, call) {
		piece.appended = twin
		for i, input := range f.InputsOf(call) {
			piece.operands[string(rune('A'+i))] = input
		}
	}
	return []Piece{piece}
}

// hasOwnOperands reports whether each argument of a call is an expression of its own, and a receiver is a time itself.
func hasOwnOperands(f *query.Function, call *ast.CallExpr) bool {
	if query.Is[*types.Tuple](f.TypeOf(call.Args[0])) {
		return false
	}
	inputs := f.InputsOf(call)
	return len(inputs) == len(call.Args) || (f.TypeOf(inputs[0]).String() == "time.Time" && !f.Info.Types[inputs[0]].IsType())
}

// IsStaged reports whether a text is made from pieces that could be appended to a []byte without it.
func IsStaged(f *query.Function, e ast.Expr) bool {
	pieces := Of(f, e)
	return len(pieces) != 1 || (pieces[0].Source != nil && (pieces[0].Source != e || pieces[0].operands["A"] != nil))
}

// Flatten takes apart the pieces that are themselves built from others.
func Flatten(f *query.Function, pieces []Piece) (flat []Piece) {
	for _, p := range pieces {
		if p.text == ofString.text {
			flat = append(flat, Of(f, p.Source)...)
		} else {
			flat = append(flat, p)
		}
	}
	return flat
}

// Sources returns the expressions that are evaluated for the pieces.
func Sources(pieces []Piece) (sources []ast.Expr) {
	for _, p := range pieces {
		if p.Source != nil {
			sources = append(sources, p.Source)
		}
	}
	return sources
}

// Allocating counts the pieces for which a concatenation may allocate a string, and Appends does not.
func Allocating(pieces []Piece) (count int) {
	for _, p := range pieces {
		if p.appended != "" && p.written == "" && !strings.Contains(p.appended, "Bool") {
			count++
		}
	}
	return count
}

// MayBorrow reports whether a concatenation of the pieces can be part of an old string. It returns its
// only operand that is not empty as it is, where fmt makes a copy.
func MayBorrow(pieces []Piece) bool {
	if filled := slices.DeleteFunc(slices.Clone(pieces), func(p Piece) bool { return p.mayBeEmpty }); len(filled) > 0 {
		return len(filled) == 1 && filled[0].borrowed
	}
	return slices.ContainsFunc(pieces, func(p Piece) bool { return p.borrowed })
}

func (p Piece) fill(r *engine.Rewriter, template string, pos token.Pos) engine.Code {
	r.Need(p.helper, pos)
	return r.Fill(template, pos, p.operands)
}

func (p Piece) asString(r *engine.Rewriter, pos token.Pos) engine.Code {
	switch {
	case p.Source != nil:
		return p.fill(r, p.text, pos)
	case p.backquoted && strconv.CanBackquote(p.literal):
		return engine.Code{"`" + p.literal + "`"}
	}
	return engine.Code{strconv.Quote(p.literal)}
}

// asByte returns the piece as a character literal, if it is a literal of one byte.
func (p Piece) asByte() (string, bool) {
	if p.Source != nil || len(p.literal) != 1 || p.literal[0] >= utf8.RuneSelf {
		return "", false
	}
	return strconv.QuoteRune(rune(p.literal[0])), true
}

// Concatenation returns the code that joins the pieces with +.
func Concatenation(r *engine.Rewriter, pieces []Piece, pos token.Pos) engine.Code {
	if len(pieces) == 0 {
		return engine.Code{`""`}
	}
	code := pieces[0].asString(r, pos)
	for _, p := range pieces[1:] {
		code = engine.Join(code, " + ", p.asString(r, pos))
	}
	return code
}

// Appends returns the statements that append the pieces to a []byte which nothing else shares, and which no piece reads.
func Appends(r *engine.Rewriter, dst string, pieces []Piece, pos token.Pos) (code engine.Code) {
	for i, p := range pieces {
		if i > 0 {
			code = engine.Join(code, "\n")
		}
		var appended engine.Code
		if char, ok := p.asByte(); ok {
			appended = r.Fill(ofByte.appended, pos, engine.Operands{"DST": dst, "ARG": char})
		} else if p.appended != "" && (p.since == "" || r.Allows(p.since)) {
			p.operands["DST"], p.helper = dst, p.appendHelper
			appended = p.fill(r, p.appended, pos)
		} else if p.older.Name != "" {
			_, arguments, _ := strings.Cut(p.appended, "(")
			p.operands["DST"], p.helper = dst, p.older
			appended = p.fill(r, p.older.Name+"("+arguments, pos)
		} else {
			if p.text == ofString.text {
				r.KeepAsBytes(p.Source)
			}
			appended = r.Fill("append(DST, ARG...)", pos, engine.Operands{"DST": dst, "ARG": p.asString(r, pos)})
		}
		code = engine.Join(code, dst+" = ", appended)
	}
	return code
}
