package needless

import (
	"fmt"
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var StackCapture = &engine.Rule{
	Name:    "stack-capture",
	Message: "the call stack is walked on every call",
	Advice:  "have {call} capture the stack only where it is shown, or leave the caller's file and line out of frequent log lines",
	Manual: engine.Manual{
		Mechanism: "runtime.Caller and runtime.Callers unwind the stack by the binary's tables, and turning an address into a file " +
			"and a line is a second search. runtime.Stack formats every frame as text too. Errors that carry a stack pay for " +
			"it when they are made, though most are handled and never printed.",
		Gain:          "13 times faster on a shallow stack",
		Before:        "return &Error{text: text, stack: debug.Stack()}",
		After:         "e := &Error{text: text}\ne.depth = runtime.Callers(2, e.callers[:])\nreturn e",
		RewrittenWhen: "never: only you know who reads the stack.",
		WithheldWhen:  []string{},
	},
	Advises: true,
	Find:    findStackCaptures,
}

// stackWalkers says what to do about each function that walks the stack.
var stackWalkers = map[string]string{
	"runtime.Caller":         "call it only when the place is shown, or take the address with runtime.Callers and cache its file and line by that address",
	"runtime.Callers":        "capture it only for what will be shown, ask for fewer frames, and use a plain sentinel for errors that are expected",
	"runtime.Stack":          "in place of {call}, keep the addresses from runtime.Callers, and format them only when they are shown; pass an identity along instead of reading the goroutine's",
	"runtime/debug.Stack":    "in place of {call}, keep the addresses from runtime.Callers, and format them only when they are shown",
	"(*runtime.Frames).Next": "keep the addresses, and turn them into frames only when they are shown, or cache the frames by address",
}

// tracingErrors are the packages whose errors record a stack when they are made.
var tracingErrors = []string{"github.com/pkg/errors.", "github.com/cockroachdb/errors.", "github.com/go-errors/errors.", "golang.org/x/xerrors."}

var walkingStack = engine.Through("runtime.Caller", "runtime.callers", "runtime.Stack", "runtime/debug.Stack", "runtime.(*Frames).Next")

func findStackCaptures(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		s, name := &engine.Site{Nodes: []ast.Node{call}, Mechanism: walkingStack}, f.Callee(call)
		switch {
		case stackWalkers[name] != "":
			s.Message, s.Advice = query.ShortExpr(call.Fun)+" walks the stack's tables on every call", stackWalkers[name]
		case query.StartsWithAny(name, tracingErrors...) && !slices.Contains(tracingErrors, f.Package.Types.Path()+"."):
			s.Message, s.Lifts = query.ShortExpr(call.Fun)+" records the stack for every error", true
			s.Advice = fmt.Sprintf("where the error is expected, use a sentinel that is made once, or fmt.Errorf with %%w, in place of %s", query.ShortExpr(call.Fun))
		case strings.HasPrefix(name, "log.Print") || strings.HasPrefix(name, "(*log.Logger)."):
			s.Mechanism = func(beneath []stack.Frame) bool { return engine.Calling("log.")(beneath) && walkingStack(beneath) }
			s.Message, s.Advice = query.ShortExpr(call.Fun)+" looks up its caller's file and line for every line", "drop Lshortfile and Llongfile from the flags of the logger that {function} uses"
		default:
			continue
		}
		sites = append(sites, s)
	}
	return sites
}
