package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

// logGate is the test with which a home-made logger starts.
type logGate struct {
	logger *query.Function
	test   ast.Expr // nil if it is further down, or the logger is empty
	passes bool     // the outcome for which it logs
}

func gateOf(f *query.Function, call *ast.CallExpr, depth int) *logGate {
	logger := f.CalledBy(call)
	if logger == nil || depth == query.DeepestHelper {
		return nil
	}
	body := logger.Decl.Body.List
	if len(body) == 0 {
		return &logGate{logger: logger}
	}
	switch first := body[0].(type) {
	case *ast.IfStmt:
		if first.Init != nil || first.Else != nil {
			return nil
		}
		if len(first.Body.List) == 1 && query.Is[*ast.ReturnStmt](first.Body.List[0]) {
			return &logGate{logger, first.Cond, false}
		}
		if len(body) == 1 {
			return &logGate{logger, first.Cond, true}
		}
	case *ast.ExprStmt:
		if inner, ok := first.X.(*ast.CallExpr); ok && len(body) == 1 && gateOf(logger, inner, depth+1) != nil {
			return &logGate{logger: logger}
		}
	}
	return nil
}

// levelTest returns the head of an if statement at pos that holds when the call would write.
func levelTest(r *engine.Rewriter, l *logCall, pos token.Pos) (string, error) {
	call, start := l.chain[0], l.chain[len(l.chain)-1]
	if l.gate != nil && l.gate.test != nil && len(l.chain) == 1 {
		return copyGate(r, call, l.gate, pos)
	}
	callee := typeutil.Callee(r.Info, call)
	path, logger, level := callee.Pkg().Path(), query.MethodOperand(start), ""
	for _, name := range []string{"Trace", "Debug", "Info", "Warn"} {
		if strings.HasPrefix(callee.Name(), name) {
			level = name
		}
	}
	id, _ := logger.(*ast.Ident)
	global := query.Is[*types.PkgName](r.Info.Uses[id])
	if logger == nil || (!global && !r.IsNamePath(logger) && !r.IsPackageVariable(logger)) {
		return "", engine.Withhold("the logger would be fetched twice: put it in a variable first")
	}
	name, kind := r.Text(logger), strings.TrimPrefix(r.TypeOf(logger).String(), "*")
	links := func(names ...string) bool {
		return !slices.ContainsFunc(l.chain[1:], func(link *ast.CallExpr) bool {
			return !slices.Contains(names, query.LastName(r.Callee(link)))
		})
	}
	switch {
	case path == "log/slog" && len(l.chain) == 1 && (global || kind == "log/slog.Logger"):
		return slogTest(r, call, name, global, level, pos)
	case kind == "go.uber.org/zap.Logger" && level != "" && links():
		return name + ".Core().Enabled(" + r.Pkg(path, pos) + level + "Level)", nil
	case kind == "go.uber.org/zap.SugaredLogger" && level != "" && links() && r.HasMethod(r.TypeOf(logger), "Level"):
		return name + ".Level().Enabled(" + r.Pkg(path, pos) + level + "Level)", nil
	case path == "github.com/sirupsen/logrus" && level != "" && links("WithField", "WithFields", "WithError") &&
		callee.Pkg().Scope().Lookup("IsLevelEnabled") != nil &&
		(global || kind == path+".Logger" || kind == path+".Entry"):
		if kind == path+".Entry" {
			name += ".Logger"
		}
		return name + ".IsLevelEnabled(" + r.Pkg(path, pos) + level + "Level)", nil
	case path == "github.com/rs/zerolog" && start != call && len(start.Args) == 0 &&
		slices.Contains([]string{"Trace", "Debug", "Info", "Warn"}, query.LastName(r.Callee(start))),
		slices.Contains([]string{"k8s.io/klog/v2", "github.com/go-logr/logr"}, path) && len(l.chain) == 2 &&
			query.LastName(r.Callee(start)) == "V" && r.MeansSameAt(start, pos):
		// Starting an event can use up a sampler's turn, so it is started once.
		if path == "github.com/go-logr/logr" {
			r.OnlyOnRequest("the sink of %s is asked twice about a line that it writes, which matters if it samples", name)
		}
		event := r.Local("event", "logEvent")
		r.Replace(start, event)
		return event + " := " + r.Text(start) + "; " + event + ".Enabled()", nil
	}
	return "", engine.Withhold("whet knows no test for the level of this logger")
}

func slogTest(r *engine.Rewriter, call *ast.CallExpr, logger string, global bool, level string, pos token.Pos) (string, error) {
	if global {
		logger += ".Default()"
	}
	name, given := query.LastName(r.Callee(call)), 0
	if strings.HasSuffix(name, "Context") {
		given = 1
	} else if strings.HasPrefix(name, "Log") {
		given = 2
	}
	args := make([]string, 2)
	for i, e := range call.Args[:given] {
		if (!r.IsConst(e) && !r.IsNamePath(e)) || !r.MeansSameAt(e, pos) {
			return "", engine.Withhold("%s would be computed twice", r.Brief(e, "the context or the level"))
		}
		args[i] = r.Text(e)
	}
	if given < 1 {
		args[0] = r.Pkg("context", pos) + "Background()"
	}
	if given < 2 {
		args[1] = r.Pkg("log/slog", pos) + "Level" + level
	}
	slog := r.Pkg("log/slog", pos)
	checked := r.DeclareHelper("levelChecked", fmt.Sprintf(levelCheckedCode, slog, r.Pkg("context", pos)), pos)
	r.Replace(query.MethodOperand(call), fmt.Sprintf("%sNew(%s{%s.Handler()})", slog, checked, logger))
	return logger + ".Enabled(" + strings.Join(args, ", ") + ")", nil
}

// copyGate repeats a home-made logger's own test at a call to it.
func copyGate(r *engine.Rewriter, call *ast.CallExpr, gate *logGate, pos token.Pos) (string, error) {
	logger, unknown := gate.logger, engine.Withhold("the logger's own test cannot be repeated here: give it a method that tells whether it is on")
	if err := logger.CodeOf(gate.test).CanRepeat(); err != nil {
		return "", engine.Withhold("the logger's own test could answer differently when it is asked twice, because in %s %v", logger.Decl.Name, err)
	}
	if r.Info.Types[query.MethodOperand(call)].IsType() {
		return "", unknown
	}
	signature, base := logger.Info.Defs[logger.Decl.Name].(*types.Func).Signature(), logger.File.Offset(gate.test.Pos())
	var edits []edit.Edit
	for n := range ast.Preorder(gate.test) {
		id, _ := n.(*ast.Ident)
		obj := r.Info.Uses[id]
		var actual ast.Expr
		switch at := slices.IndexFunc(slices.Collect(signature.Params().Variables()), func(v *types.Var) bool {
			return v == obj
		}); {
		case obj == nil:
			continue
		case obj == signature.Recv():
			actual = query.MethodOperand(call)
			if len(r.Info.Selections[ast.Unparen(call.Fun).(*ast.SelectorExpr)].Index()) > 1 {
				return "", unknown
			}
		case at >= 0 && (!signature.Variadic() || at != signature.Params().Len()-1) && at < len(call.Args) &&
			types.Identical(r.TypeOf(call.Args[at]), obj.Type()):
			actual = call.Args[at]
		case obj.Parent() == nil || obj.Pkg() != r.Package.Types && obj.Pkg() != nil:
			continue // a field, a method, or a member of another package
		case query.Is[*types.PkgName](obj):
			if here, ok := r.Lookup(id.Name, pos).(*types.PkgName); !ok || here.Imported() != obj.(*types.PkgName).Imported() {
				return "", unknown
			}
			continue
		case r.Lookup(id.Name, pos) != obj:
			return "", unknown
		default:
			continue
		}
		simple := r.IsNamePath(actual) || (r.IsConst(actual) && !query.Is[*ast.BinaryExpr](actual))
		if !simple || !r.MeansSameAt(actual, pos) {
			return "", unknown
		}
		edits = append(edits, edit.Edit{Start: logger.File.Offset(id.Pos()) - base, End: logger.File.Offset(id.End()) - base, New: r.Text(actual)})
	}
	text, err := edit.Apply([]byte(logger.Text(gate.test)), edits)
	if err != nil {
		return "", unknown
	}
	if gate.passes {
		return string(text), nil
	}
	if not, ok := gate.test.(*ast.UnaryExpr); ok && not.Op == token.NOT {
		return string(text[1:]), nil
	}
	if query.Is[*ast.BinaryExpr](gate.test) {
		return "!(" + string(text) + ")", nil
	}
	return "!" + string(text), nil
}

const levelCheckedCode = `// levelChecked is a handler that has already been asked about a line's level.
// One that samples could answer differently if it were asked again.
type levelChecked struct{ %[1]sHandler }

func (levelChecked) Enabled(%[2]sContext, %[1]sLevel) bool { return true }`
