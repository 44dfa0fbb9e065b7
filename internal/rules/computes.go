package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// computingCalls start the names of functions that only compute a result, whatever plain data they are given.
var computingCalls = strings.Fields(`fmt.Sprint fmt.Errorf errors.New strconv.Itoa strconv.Quote strconv.FormatBool strconv.Atoi strconv.Parse
	strings.To strings.Trim strings.Join strings.Split strings.Fields strings.Replace strings.Has strings.Contains strings.Index strings.LastIndex
	strings.Count strings.Cut strings.EqualFold bytes.To bytes.Trim bytes.Join bytes.Split bytes.Fields bytes.Replace bytes.Clone bytes.Has bytes.Equal
	path.Join path.Base path.Clean path.Dir path/filepath.Join path/filepath.Base path/filepath.Clean path/filepath.Dir html.EscapeString
	net/url.QueryEscape net/url.PathEscape encoding/hex.EncodeToString encoding/hex.Dump crypto/sha256.Sum crypto/sha1.Sum crypto/md5.Sum
	unicode.Is unicode.To unicode/utf8.RuneCount unicode/utf8.Valid slices.Clone slices.Contains slices.Concat maps.Clone
	(time.Time).Format (time.Time).String (time.Duration).String (net.IP).String
	log/slog.String log/slog.Int log/slog.Uint log/slog.Float log/slog.Bool log/slog.Any log/slog.Duration log/slog.Time log/slog.Group
	go.uber.org/zap.String go.uber.org/zap.Int go.uber.org/zap.Uint go.uber.org/zap.Float go.uber.org/zap.Bool go.uber.org/zap.Any go.uber.org/zap.Duration`)

// likelyComputingCalls can panic, or call methods of what they are given, or change a value that is most likely the caller's own.
var likelyComputingCalls = strings.Fields(`strings. strconv. math. unicode (*strings.Builder). (*strings.Replacer).Replace (*regexp.Regexp). (*bytes.Buffer).String
	encoding/json.Marshal (*encoding/base64.Encoding).EncodeToString net/url.Parse (*net/url.URL). (net/url.Values).Encode (time.Time). sort. slices. maps.Keys
	maps.Values reflect.TypeOf runtime/debug.Stack (net/http.Header).Get (net/http.Header).Clone (error).Error`)

// onlyComputes reports whether running n has no effect but its value, so that it can be left out.
// If sure is set it cannot panic either. Otherwise the answer need only be likely.
func (f *function) onlyComputes(n ast.Node, sure bool, depth int) bool {
	return !has(n, func(n ast.Node) bool { return !f.computes(n, sure, depth) })
}

// computes is onlyComputes for the node itself.
func (f *function) computes(n ast.Node, sure bool, depth int) bool {
	switch n := n.(type) {
	case *ast.CallExpr:
		return f.callComputes(n, sure, depth)
	case *ast.UnaryExpr:
		return n.Op != token.ARROW
	case *ast.DeferStmt:
		return false
	case *ast.AssignStmt:
		if sure && slices.Contains([]token.Token{token.QUO_ASSIGN, token.REM_ASSIGN, token.SHL_ASSIGN, token.SHR_ASSIGN}, n.Tok) {
			return false
		}
		return !slices.ContainsFunc(n.Lhs, func(e ast.Expr) bool { return !f.isOwnPlace(e, sure) })
	case *ast.BinaryExpr: // a shift by a negative count panics, and so does comparing interfaces that hold slices
		risky := n.Op == token.SHL || n.Op == token.SHR || (embedsType(f.typeOf(n.X), types.IsInterface) && !f.info.Types[n.Y].IsNil())
		if sure && risky && !f.isConst(n.Y) {
			return false
		}
	case *ast.IndexExpr:
		if m, ok := f.typeOf(n.X).Underlying().(*types.Map); ok && sure && embedsType(m.Key(), types.IsInterface) {
			return false
		}
	}
	return !f.writesOutside(n) && (!sure || !f.mayPanic(n, depth))
}

// isOwnPlace reports whether an assignment to e changes only a local, or what the function has just made.
func (f *function) isOwnPlace(e ast.Expr, sure bool) bool {
	if index, ok := e.(*ast.IndexExpr); ok && !sure {
		made := f.originOf(index.X)
		return f.callTo(made, "make") != nil || is[*ast.CompositeLit](made)
	}
	return types.ExprString(e) == "_" || f.variable(e) != nil
}

func (f *function) callComputes(call *ast.CallExpr, sure bool, depth int) bool {
	name := f.callee(call)
	listed := func(prefixes []string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
	onOwn := func(e ast.Expr) bool { v := f.variable(e); return depth > 0 && v != nil && v.Kind() == types.LocalVar }
	switch helper := f.helperCalled(call); {
	case f.conversion(call) != nil: // a slice can be too short for an array
		target := f.typeOf(call).Underlying()
		return !sure || (!is[*types.Array](target) && !is[*types.Pointer](target))
	case slices.Contains([]string{"len", "cap", "min", "max", "new"}, name):
		return true
	case name == "make":
		return !sure || !slices.ContainsFunc(call.Args[1:], func(size ast.Expr) bool { return !f.isConst(size) && f.callTo(size, "len") == nil }) &&
			(len(call.Args) < 3 || types.ExprString(call.Args[1]) == "0")
	case name == "append" || name == "copy":
		return onOwn(call.Args[0]) && (!sure || f.ownsArray(f.variable(call.Args[0])))
	case helper != nil:
		return depth < deepestHelper && helper.onlyComputes(helper.Decl.Body, sure, depth+1) && (!sure || !f.derefsReceiver(call))
	case strings.HasPrefix(name, "(*strings.Builder)."):
		return depth > 0 && f.isLocalValue(call.Fun) && (!sure || !strings.HasSuffix(name, ".Grow"))
	case strings.HasPrefix(name, "fmt.Fprint") && !sure:
		address, ok := call.Args[0].(*ast.UnaryExpr)
		return ok && onOwn(address.X)
	case strings.HasPrefix(name, "sort.") || strings.HasPrefix(name, "slices.Sort") && !strings.HasPrefix(name, "slices.Sorted"):
		return onOwn(call.Args[0]) && (!sure || (name == "sort.Strings" || name == "slices.Sort") && f.ownsArray(f.variable(call.Args[0])))
	case !sure:
		method, _ := typeutil.Callee(f.info, call).(*types.Func)
		return listed(computingCalls) || listed(likelyComputingCalls) || (method != nil && method.Name() == "String" && len(call.Args) == 0)
	}
	return listed(computingCalls) && !f.derefsReceiver(call) && !slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return !isPlainData(f.typeOf(arg), 0) })
}

// derefsReceiver reports whether a call reaches its method through a pointer that could be nil.
func (f *function) derefsReceiver(call *ast.CallExpr) bool {
	sel, _ := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	return f.info.Selections[sel] != nil && f.info.Selections[sel].Indirect()
}

// ownsArray reports whether a local slice starts as nil or new, and is only ever appended to.
func (f *function) ownsArray(v *variable) bool {
	_, value, _ := declaration(v.def)
	return (v.startsZero() || (value != nil && f.callTo(value, "make") != nil)) &&
		!slices.ContainsFunc(v.uses, func(use cursor) bool { return isWrite(use) && f.selfAppend(use.Parent().Node()) == nil })
}

// isPlainData reports whether a value can be formatted without running any of the program's code.
func isPlainData(t types.Type, depth int) bool {
	if slices.Contains([]string{"time.Time", "time.Duration", "log/slog.Attr", "net/http.Header", "net/url.Values"}, t.String()) {
		return true
	}
	if depth > 4 || types.NewMethodSet(types.NewPointer(t)).Len() > 0 {
		return false
	}
	switch t := t.Underlying().(type) {
	case *types.Basic:
		return true
	case *types.Slice:
		return isPlainData(t.Elem(), depth+1)
	case *types.Array:
		return isPlainData(t.Elem(), depth+1)
	case *types.Map:
		return isPlainData(t.Key(), depth+1) && isPlainData(t.Elem(), depth+1)
	case *types.Struct:
		return !slices.ContainsFunc(slices.Collect(t.Fields()), func(v *types.Var) bool { return !isPlainData(v.Type(), depth+1) })
	}
	return false
}

// undisturbedBut reports whether nothing that runs from start to end can change memory other than the function's own variables.
// The nodes that satisfy harmless are known not to.
func (f *function) undisturbedBut(start, end token.Pos, harmless func(ast.Node) bool) bool {
	return !has(f.Decl.Body, func(n ast.Node) bool {
		if n.Pos() < start || n.Pos() >= end || harmless(n) {
			return false
		}
		switch n := n.(type) {
		case *ast.CallExpr:
			if f.callTo(n, "append") != nil && f.variable(n.Args[0]) != nil {
				return !f.ownsArray(f.variable(n.Args[0]))
			}
			return !f.callComputes(n, true, 0) && (f.mayWrite(n, 0) || strings.HasPrefix(f.callee(n), "time."))
		case *ast.AssignStmt: // a local can lie in an array that a slice refers to
			return slices.ContainsFunc(n.Lhs, func(e ast.Expr) bool {
				return !f.isOwnPlace(e, true) || (f.variable(e) != nil && !f.private(f.variable(e)))
			})
		}
		return f.writesOutside(n) || f.hasEffect(n)
	})
}
