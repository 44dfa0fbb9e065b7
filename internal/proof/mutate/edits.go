package mutate

import (
	"go/ast"
	"go/constant"
	"go/token"
	"strconv"

	"whet.example/whet/internal/base/edit"
)

// operators lists what each operator can be mistaken for.
var operators = map[token.Token][]token.Token{
	token.LSS: {token.LEQ, token.GTR}, token.LEQ: {token.LSS, token.GEQ},
	token.GTR: {token.GEQ, token.LSS}, token.GEQ: {token.GTR, token.LEQ},
	token.EQL: {token.NEQ}, token.NEQ: {token.EQL},
	token.LAND: {token.LOR}, token.LOR: {token.LAND},
	token.ADD: {token.SUB}, token.SUB: {token.ADD},
	token.MUL: {token.QUO}, token.QUO: {token.MUL}, token.REM: {token.QUO},
	token.AND: {token.OR}, token.OR: {token.AND}, token.XOR: {token.OR}, token.AND_NOT: {token.AND},
	token.SHL: {token.SHR}, token.SHR: {token.SHL},
	token.ADD_ASSIGN: {token.SUB_ASSIGN, token.ASSIGN}, token.SUB_ASSIGN: {token.ADD_ASSIGN},
	token.MUL_ASSIGN: {token.QUO_ASSIGN}, token.QUO_ASSIGN: {token.MUL_ASSIGN},
	token.OR_ASSIGN: {token.AND_ASSIGN}, token.AND_ASSIGN: {token.OR_ASSIGN}, token.XOR_ASSIGN: {token.OR_ASSIGN},
	token.INC: {token.DEC}, token.DEC: {token.INC},
	token.BREAK: {token.CONTINUE}, token.CONTINUE: {token.BREAK},
}

// editor collects the edits of one file. It knows no types, so some of them do not compile.
type editor struct {
	positions *token.File
	source    []byte
	edits     []edit.Edit
}

func editsOf(positions *token.File, syntax *ast.File, source []byte) []edit.Edit {
	e := &editor{positions: positions, source: source}
	ast.Inspect(syntax, e.visit)
	return e.edits
}

func (e *editor) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.ImportSpec:
		return false
	case *ast.BinaryExpr:
		e.operator(n.OpPos, n.Op)
		if n.Op == token.LAND || n.Op == token.LOR {
			e.replace(n, e.text(n.X))
			e.replace(n, e.text(n.Y))
		}
	case *ast.UnaryExpr:
		if n.Op == token.NOT || n.Op == token.SUB {
			e.replace(n, e.text(n.X))
		}
	case *ast.AssignStmt:
		e.operator(n.TokPos, n.Tok)
	case *ast.IncDecStmt:
		e.operator(n.TokPos, n.Tok)
	case *ast.BranchStmt:
		e.operator(n.TokPos, n.Tok)
	case *ast.IfStmt:
		e.replace(n.Cond, "!("+e.text(n.Cond)+")")
		e.replace(n.Cond, "true")
	case *ast.SliceExpr:
		e.bound(n.Low, " + 1")
		e.bound(n.High, " - 1")
	case *ast.CallExpr:
		e.swapArguments(n.Args)
	case *ast.BasicLit:
		e.literal(n)
	case *ast.Ident:
		if n.Name == "true" || n.Name == "false" {
			e.replace(n, strconv.FormatBool(n.Name == "false"))
		}
	case *ast.BlockStmt:
		e.drop(n.List)
	case *ast.CaseClause:
		e.drop(n.Body)
	case *ast.CommClause:
		e.drop(n.Body)
	}
	return true
}

func (e *editor) text(n ast.Node) string { return e.between(n.Pos(), n.End()) }

func (e *editor) between(start, end token.Pos) string {
	return string(e.source[e.positions.Offset(start):e.positions.Offset(end)])
}

func (e *editor) replace(n ast.Node, text string) { e.replaceRange(n.Pos(), n.End(), text) }

func (e *editor) replaceRange(start, end token.Pos, text string) {
	e.edits = append(e.edits, edit.Edit{Start: e.positions.Offset(start), End: e.positions.Offset(end), New: text})
}

func (e *editor) operator(at token.Pos, op token.Token) {
	for _, other := range operators[op] {
		e.replaceRange(at, at+token.Pos(len(op.String())), other.String())
	}
}

// bound moves the bound of a slice by one. A bound that is a literal has edits of its own.
func (e *editor) bound(bound ast.Expr, shift string) {
	if _, isLiteral := bound.(*ast.BasicLit); bound != nil && !isLiteral {
		e.replace(bound, e.text(bound)+shift)
	}
}

func (e *editor) swapArguments(args []ast.Expr) {
	for i := 1; i < len(args); i++ {
		a, b := args[i-1], args[i]
		e.replaceRange(a.Pos(), b.End(), e.text(b)+e.between(a.End(), b.Pos())+e.text(a))
	}
}

func (e *editor) literal(n *ast.BasicLit) {
	value := constant.MakeFromLiteral(n.Value, n.Kind, 0)
	switch n.Kind {
	case token.INT, token.CHAR:
		for _, op := range []token.Token{token.ADD, token.SUB} {
			moved := constant.BinaryOp(value, op, constant.MakeInt64(1))
			text := moved.ExactString()
			if code, ok := constant.Int64Val(moved); ok && n.Kind == token.CHAR {
				text = strconv.QuoteRune(rune(code))
			}
			e.replace(n, text)
		}
	case token.FLOAT:
		e.replace(n, "("+n.Value+" + 1)")
	case token.STRING:
		text := constant.StringVal(value)
		e.replace(n, strconv.Quote(text+"x"))
		if letters := []rune(text); len(letters) > 0 {
			e.replace(n, strconv.Quote(string(letters[1:])))
		}
	}
}

// drop removes each statement in turn. A declaration is left, since its uses would not compile.
func (e *editor) drop(statements []ast.Stmt) {
	for _, statement := range statements {
		switch statement.(type) {
		case *ast.DeclStmt, *ast.EmptyStmt:
		default:
			e.replace(statement, "")
		}
	}
}
