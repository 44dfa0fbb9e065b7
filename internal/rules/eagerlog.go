package rules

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
)

var eagerLogArgument = &Rule{
	Name:    "eager-log-argument",
	Message: "arguments are built for a log call that is switched off",
	Advice:  "ask the logger whether the level is on before building them",
	Manual: Manual{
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
	find: findEagerLogs,
}

// logCall is a statement that logs.
type logCall struct {
	stmt cursor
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

func (f *function) logCallAt(stmt cursor) *logCall {
	call, ok := stmt.Node().(*ast.ExprStmt).X.(*ast.CallExpr)
	if !ok {
		return nil
	}
	callee, _ := typeutil.Callee(f.info, call).(*types.Func)
	if callee == nil || callee.Pkg() == nil || callee.Signature().Results().Len() > 0 || callee.Pkg().Path() == "testing" {
		return nil
	}
	l := &logCall{stmt: stmt, chain: []*ast.CallExpr{call}, gate: f.gateOf(call, 0)}
	named := logMethod.MatchString(callee.Name()) && (logWords.MatchString(strings.TrimSuffix(callee.FullName(), callee.Name())) || quietMethod.MatchString(callee.Name()))
	if !named && (l.gate == nil || !logWords.MatchString(callee.Name())) {
		return nil
	}
	for {
		inner, _ := methodOperand(l.chain[len(l.chain)-1]).(*ast.CallExpr)
		if inner == nil {
			break
		}
		maker := typeutil.Callee(f.info, inner)
		if maker == nil || maker.Pkg() == nil || !strings.HasPrefix(maker.Pkg().Path(), callee.Pkg().Path()) {
			break
		}
		l.chain = append(l.chain, inner)
	}
	for _, link := range l.chain {
		if name := lastName(f.callee(link)); name == "Fatal" || name == "Panic" || name == "WithLevel" {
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
func (f *function) preparations(l *logCall) (stmts []ast.Node, adjacent bool) {
	adjacent, skipped := true, false
	users := []ast.Node{l.stmt.Node()}
	for c, ok := l.stmt.PrevSibling(); ok && is[ast.Stmt](c.Node()); c, ok = c.PrevSibling() {
		assign, ok := c.Node().(*ast.AssignStmt)
		serves := ok && assign.Tok == token.DEFINE && !slices.ContainsFunc(assign.Lhs, func(name ast.Expr) bool {
			v := f.variable(name)
			return types.ExprString(name) != "_" && (v == nil || v.def.Node() != name || slices.ContainsFunc(v.uses, func(use cursor) bool {
				return !slices.ContainsFunc(users, func(user ast.Node) bool { return inside(use.Node(), user) })
			}))
		}) && f.seemsToOnlyCompute(assign)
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
	return through("fmt.", "syscall.", "os.", "time.Now", "runtime.Caller", "strconv.", "encoding/", "log.formatHeader")(beneath) ||
		slices.ContainsFunc(beneath, func(f stack.Frame) bool {
			name := strings.ToLower(lastName(stack.Owner(f.Function)))
			return slices.ContainsFunc([]string{"write", "handle", "encode", "format", "append"}, func(verb string) bool { return strings.HasPrefix(name, verb) }) && name != "handler"
		})
}

// loggersSeenOn holds the statements whose logger was seen to write. Where the logger is in the user's
// own code, only the costs that are offered for lifting show that, and the site is found anew after them.
var loggersSeenOn sync.Map

func findEagerLogs(f *function) []*site {
	var sites []*site
	for c := range f.Cursor.Preorder((*ast.ExprStmt)(nil)) {
		l := f.logCallAt(c)
		if l == nil || !inList(c) || f.isGuardedLog(c) || !slices.ContainsFunc(l.arguments(), func(e ast.Expr) bool { return !f.isConst(e) }) {
			continue
		}
		prepared, adjacent := f.preparations(l)
		name, built := f.brief(l.chain[0].Fun, lastName(f.callee(l.chain[0]))), "its arguments"
		for _, e := range l.arguments() {
			if call, ok := f.originOf(e).(*ast.CallExpr); ok && built == "its arguments" && !f.isConst(call) && f.callTo(call, "len") == nil {
				built = f.brief(call, built)
			}
		}
		sites = append(sites, &site{
			nodes: append([]ast.Node{c.Node()}, prepared...), mechanism: anything, allocates: true, lifts: true,
			message: fmt.Sprintf("%s writes nothing at this level, yet pays for %s on every call", name, built),
			advice:  fmt.Sprintf("put the call to %s inside a test of its level, or pass a value that is formatted only when written", name),
			confirm: func(costs []evidence.Cost) bool { return f.logIsOff(l, costs) },
			rewrite: func(r *rewriter) error { return r.guardLog(l, prepared, adjacent) },
		})
	}
	return sites
}

// isGuardedLog reports whether a level was asked about on the way to a statement: if it runs, it is on.
func (f *function) isGuardedLog(stmt cursor) bool {
	return slices.ContainsFunc(f.conditionsAt(stmt), func(k knownCondition) bool {
		text := strings.ToLower(types.ExprString(k.test))
		return slices.ContainsFunc([]string{"enabled(", "debug", "verbose", "level"}, func(word string) bool { return strings.Contains(text, word) }) && logWords.MatchString(text)
	})
}

// logIsOff reports whether the logger did no writing, while the arguments cost enough to have shown it.
func (f *function) logIsOff(l *logCall, costs []evidence.Cost) bool {
	var arguments, logger float64
	samples := 0
	for _, c := range costs {
		link := slices.IndexFunc(l.chain, func(call *ast.CallExpr) bool {
			return len(c.Beneath) > 0 && lastName(stack.Owner(c.Beneath[0].Function)) == lastName(f.callee(call))
		})
		switch {
		case link == 0 && writingLog(c.Beneath[1:]):
			loggersSeenOn.Store(l.stmt.Node(), true)
		case link == 0 || (c.Kind == evidence.CPU && ownCode(c.Beneath)):
			logger += c.Share
		default:
			arguments, samples = arguments+c.Share, samples+c.Samples
		}
	}
	_, on := loggersSeenOn.Load(l.stmt.Node())
	quiet := l.gate != nil || slices.ContainsFunc(l.chain, func(call *ast.CallExpr) bool {
		name := lastName(f.callee(call))
		return name == "V" || quietMethod.MatchString(name)
	})
	// A level that is usually on needs more samples than could miss the logger by chance.
	const enough = 20
	return !on && arguments > logger && (quiet || samples >= enough)
}

func (r *rewriter) guardLog(l *logCall, prepared []ast.Node, adjacent bool) error {
	if !adjacent {
		return withhold("other statements stand between the log call and the values that are built for it")
	}
	first := l.stmt.Node()
	work := slices.Clone(prepared)
	for _, e := range l.arguments() {
		work = append(work, e)
	}
	if len(prepared) > 0 {
		first = prepared[0]
	}
	test, err := r.levelTest(l, first.Pos())
	if err != nil {
		return err
	}
	logger := methodOperand(l.chain[len(l.chain)-1])
	// Unless the test goes through the logger, the code that fetches that is skipped too.
	if logger != nil && !strings.Contains(test, r.text(logger)) {
		work = append(work, logger)
	}
	if err := r.analysis(first).In(work...).CanDrop(); err != nil {
		return withhold("with a guard the arguments would not be built, and %v", err)
	}
	if logger != nil && len(prepared) > 0 && !r.meansSameAt(logger, first.Pos()) {
		return withhold("the logger is itself made for this call")
	}
	r.before(first, "if "+test+" {")
	r.after(l.stmt.Node(), "}")
	return r.done("build the log's arguments only when its level is on")
}
