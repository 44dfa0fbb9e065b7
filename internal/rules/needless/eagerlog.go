package needless

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/guess"
	"whet.example/whet/internal/rules/query"
)

var EagerLogArgument = &engine.Rule{
	Name:    "eager-log-argument",
	Message: "arguments are built for a log call that is switched off",
	Advice:  "before {call}, ask the logger whether the level is on",
	Manual: engine.Manual{
		Mechanism: "Go evaluates a call's arguments before the logger can look at its level. A line that is never written still formats, " +
			"copies and boxes all that it was given. The profile shows that work, and next to none in the logger. whet knows slog, " +
			"zap, logrus, zerolog, klog and log, and home-made loggers by their names or by the test that they start with.",
		Gain:   "about 250 times faster for ten numbers",
		Before: "logger.Debug(fmt.Sprintf(\"matched %v\", ids))",
		After:  "if logger.Enabled(ctx, slog.LevelDebug) {\n\tlogger.Debug(fmt.Sprintf(\"matched %v\", ids))\n}",
		RewrittenWhen: "the logger has a test for its level, and the arguments have no effect and cannot panic. A slog handler is still asked " +
			"only once about each line, since one that samples could answer differently the second time.",
		WithheldWhen: []string{
			"an argument calls code that has an effect or that whet cannot see, such as the String method of an interface",
			"an argument could panic: with the guard, it would do so only when the level is on",
			"the logger has no test that whet knows: give it one, or pass a value that formats itself late",
			"its test reads the clock, counts or draws lots: asked twice, it could answer differently",
		},
	},
	IdleBranches: true,
	Find:         findEagerLogs,
}

// logCall is a statement that logs.
type logCall struct {
	stmt query.Cursor
	// chain is the logger's own calls, outermost first, as in log.With(a).Debug(b).
	chain []*ast.CallExpr
	// gate is the test of a home-made logger.
	gate *logGate
}

var (
	logMethod   = regexp.MustCompile(`^(?i:log)?(?i:debug|trace|verbose|info|warn|warning|print|log|msg|send)(?:f|ln|w|S|Context|Ctx|Attrs|Fields)?$`)
	quietMethod = regexp.MustCompile(`(?i)^(log)?(debug|trace|verbose)`)
	logWords    = regexp.MustCompile(`(?i)log|debug|dbg|trace|verbose|print|zap`)
)

func logCallAt(f *query.Function, stmt query.Cursor) *logCall {
	call, ok := stmt.Node().(*ast.ExprStmt).X.(*ast.CallExpr)
	if !ok {
		return nil
	}
	callee, _ := typeutil.Callee(f.Info, call).(*types.Func)
	if callee == nil || callee.Pkg() == nil || callee.Signature().Results().Len() > 0 || callee.Pkg().Path() == "testing" {
		return nil
	}
	l := &logCall{stmt: stmt, chain: []*ast.CallExpr{call}, gate: gateOf(f, call, 0)}
	named := logMethod.MatchString(callee.Name()) &&
		(logWords.MatchString(strings.TrimSuffix(callee.FullName(), callee.Name())) || quietMethod.MatchString(callee.Name()))
	if !named && (l.gate == nil || !logWords.MatchString(callee.Name())) {
		return nil
	}
	for {
		inner, _ := query.MethodOperand(l.chain[len(l.chain)-1]).(*ast.CallExpr)
		if inner == nil {
			break
		}
		maker := typeutil.Callee(f.Info, inner)
		if maker == nil || maker.Pkg() == nil || !strings.HasPrefix(maker.Pkg().Path(), callee.Pkg().Path()) {
			break
		}
		l.chain = append(l.chain, inner)
	}
	for _, link := range l.chain {
		if name := query.LastName(f.Callee(link)); name == "Fatal" || name == "Panic" || name == "WithLevel" {
			return nil
		}
	}
	return l
}

func (l *logCall) arguments() (all []ast.Expr) {
	for _, link := range slices.Backward(l.chain) {
		all = append(all, link.Args...)
	}
	return all
}

// preparations returns the declarations whose values go only into the log call, in order, and whether they stand right above it.
func preparations(f *query.Function, l *logCall) (stmts []ast.Node, adjacent bool) {
	adjacent, skipped := true, false
	users := []ast.Node{l.stmt.Node()}
	for c, ok := l.stmt.PrevSibling(); ok && query.Is[ast.Stmt](c.Node()); c, ok = c.PrevSibling() {
		assign, ok := c.Node().(*ast.AssignStmt)
		serves := ok && assign.Tok == token.DEFINE && !slices.ContainsFunc(assign.Lhs, func(name ast.Expr) bool {
			v := f.Variable(name)
			return types.ExprString(name) != "_" && (v == nil || v.Def.Node() != name || slices.ContainsFunc(v.Uses, func(use query.Cursor) bool {
				return !slices.ContainsFunc(users, func(user ast.Node) bool { return query.Inside(use.Node(), user) })
			}))
		}) && guess.OnlyComputes(f, assign)
		if serves {
			users, adjacent = append(users, assign), adjacent && !skipped
		}
		skipped = skipped || !serves
	}
	slices.Reverse(users)
	return users[:len(users)-1], adjacent
}

// writingLog matches what a logger does only for a line that it writes.
func writingLog(beneath []stack.Frame) bool {
	return engine.Through("fmt.", "syscall.", "os.", "time.Now", "runtime.Caller", "strconv.", "encoding/", "log.formatHeader")(beneath) ||
		slices.ContainsFunc(beneath, func(f stack.Frame) bool {
			name := strings.ToLower(query.LastName(stack.Owner(f.Function)))
			return slices.ContainsFunc([]string{"write", "handle", "encode", "format", "append"}, func(verb string) bool { return strings.HasPrefix(name, verb) }) && name != "handler"
		})
}

// loggersSeenOn holds the statements whose logger was seen to write. Where the logger is in the user's
// own code, only the costs that are offered for lifting show that, and the site is found anew after them.
var loggersSeenOn sync.Map

func findEagerLogs(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.ExprStmt)(nil)) {
		l := logCallAt(f, c)
		if l == nil || !query.InList(c) || isGuardedLog(f, c) ||
			!slices.ContainsFunc(l.arguments(), func(e ast.Expr) bool { return !f.IsConst(e) }) {
			continue
		}
		prepared, adjacent := preparations(f, l)
		name, built := f.Brief(l.chain[0].Fun, query.LastName(f.Callee(l.chain[0]))), "its arguments"
		for _, e := range l.arguments() {
			if call, ok := f.OriginOf(e).(*ast.CallExpr); ok && built == "its arguments" && !f.IsConst(call) &&
				f.CallTo(call, "len") == nil {
				built = f.Brief(call, built)
			}
		}
		sites = append(sites, &engine.Site{
			Nodes: append([]ast.Node{c.Node()}, prepared...), Mechanism: engine.Anything, Allocates: true, Lifts: true,
			Message: fmt.Sprintf("%s writes nothing at this level, yet pays for %s on every call", name, built),
			Advice:  fmt.Sprintf("put the call to %s inside a test of its level, or pass a value that is formatted only when written", name),
			Confirm: func(costs []evidence.Cost) bool { return logIsOff(f, l, costs) },
			Rewrite: func(r *engine.Rewriter) error { return guardLog(r, l, prepared, adjacent) },
		})
	}
	return sites
}

// isGuardedLog reports whether a level was asked about on the way to a statement: if it runs, it is on.
func isGuardedLog(f *query.Function, stmt query.Cursor) bool {
	return slices.ContainsFunc(f.ConditionsAt(stmt), func(k query.KnownCondition) bool {
		text := strings.ToLower(types.ExprString(k.Test))
		return slices.ContainsFunc([]string{"enabled(", "debug", "verbose", "level"}, func(word string) bool { return strings.Contains(text, word) }) && logWords.MatchString(text)
	})
}

// logIsOff reports whether the logger did no writing, while the arguments cost enough to have shown it.
func logIsOff(f *query.Function, l *logCall, costs []evidence.Cost) bool {
	var arguments, logger float64
	samples := 0
	for _, c := range costs {
		link := slices.IndexFunc(l.chain, func(call *ast.CallExpr) bool {
			return len(c.Beneath) > 0 && query.LastName(stack.Owner(c.Beneath[0].Function)) == query.LastName(f.Callee(call))
		})
		switch {
		case link == 0 && writingLog(c.Beneath[1:]):
			loggersSeenOn.Store(l.stmt.Node(), true)
		case link == 0 || (c.Kind == evidence.CPU && engine.OwnCode(c.Beneath)):
			logger += c.Share
		default:
			arguments, samples = arguments+c.Share, samples+c.Samples
		}
	}
	_, on := loggersSeenOn.Load(l.stmt.Node())
	quiet := l.gate != nil || slices.ContainsFunc(l.chain, func(call *ast.CallExpr) bool {
		name := query.LastName(f.Callee(call))
		return name == "V" || quietMethod.MatchString(name)
	})
	// A level that is usually on needs more samples than could miss the logger by chance.
	const enough = 20
	return !on && arguments > logger && (quiet || samples >= enough)
}

func guardLog(r *engine.Rewriter, l *logCall, prepared []ast.Node, adjacent bool) error {
	if !adjacent {
		return engine.Withhold("other statements stand between the log call and the values that are built for it")
	}
	first := l.stmt.Node()
	work := slices.Clone(prepared)
	for _, e := range l.arguments() {
		work = append(work, e)
	}
	if len(prepared) > 0 {
		first = prepared[0]
	}
	test, err := levelTest(r, l, first.Pos())
	if err != nil {
		return err
	}
	logger := query.MethodOperand(l.chain[len(l.chain)-1])
	// Unless the test goes through the logger, the code that fetches that is skipped too.
	if logger != nil && !strings.Contains(test, r.Text(logger)) {
		work = append(work, logger)
	}
	if err := r.Analysis(first).In(work...).CanDrop(); err != nil {
		return engine.Withhold("with a guard the arguments would not be built, and %v", err)
	}
	if logger != nil && len(prepared) > 0 && !r.MeansSameAt(logger, first.Pos()) {
		return engine.Withhold("the logger is itself made for this call")
	}
	r.Before(first, "if "+test+" {")
	r.After(l.stmt.Node(), "}")
	return r.Done("build the log's arguments only when its level is on")
}
