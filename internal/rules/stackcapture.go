package rules

import (
	"fmt"
	"go/ast"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/stack"
)

var stackCapture = &Rule{
	Name:    "stack-capture",
	Message: "the call stack is walked on every call",
	Advice:  "capture it only where it is shown, or leave the caller's file and line out of frequent log lines",
	Manual: Manual{
		Mechanism: "runtime.Caller and runtime.Callers unwind the stack by the binary's tables, and turning an address into a file " +
			"and a line is a second search. runtime.Stack formats every frame as text too. Errors that carry a stack pay for " +
			"it when they are made, though most are handled and never printed.",
		Gain:          "13 times faster on a shallow stack",
		Before:        "return &Error{text: text, stack: debug.Stack()}",
		After:         "e := &Error{text: text}\ne.depth = runtime.Callers(2, e.callers[:])\nreturn e",
		RewrittenWhen: "never: only you know who reads the stack.",
		WithheldWhen:  []string{},
	},
	advises: true,
	find:    findStackCaptures,
}

// stackWalkers says what to do about each function that walks the stack.
var stackWalkers = map[string]string{
	"runtime.Caller":         "call it only when the place is shown, or take the address with runtime.Callers and cache its file and line by that address",
	"runtime.Callers":        "capture it only for what will be shown, ask for fewer frames, and use a plain sentinel for errors that are expected",
	"runtime.Stack":          "keep the addresses from runtime.Callers, and format them only when they are shown; pass an identity along instead of reading the goroutine's",
	"runtime/debug.Stack":    "keep the addresses from runtime.Callers, and format them only when they are shown",
	"(*runtime.Frames).Next": "keep the addresses, and turn them into frames only when they are shown, or cache the frames by address",
}

// tracingErrors are the packages whose errors record a stack when they are made.
var tracingErrors = []string{"github.com/pkg/errors.", "github.com/cockroachdb/errors.", "github.com/go-errors/errors.", "golang.org/x/xerrors."}

var walkingStack = through("runtime.Caller", "runtime.callers", "runtime.Stack", "runtime/debug.Stack", "runtime.(*Frames).Next")

func findStackCaptures(f *function) []*site {
	var sites []*site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call := c.Node().(*ast.CallExpr)
		s, name := &site{nodes: []ast.Node{call}, mechanism: walkingStack}, f.callee(call)
		switch {
		case stackWalkers[name] != "":
			s.message, s.advice = shortExpr(call.Fun)+" walks the stack's tables on every call", stackWalkers[name]
		case startsWithAny(name, tracingErrors...) && !slices.Contains(tracingErrors, f.Package.Types.Path()+"."):
			s.message, s.lifts = shortExpr(call.Fun)+" records the stack for every error", true
			s.advice = fmt.Sprintf("where the error is expected, use a sentinel that is made once, or fmt.Errorf with %%w, in place of %s", shortExpr(call.Fun))
		case strings.HasPrefix(name, "log.Print") || strings.HasPrefix(name, "(*log.Logger)."):
			s.mechanism = func(beneath []stack.Frame) bool { return calling("log.")(beneath) && walkingStack(beneath) }
			s.message, s.advice = shortExpr(call.Fun)+" looks up its caller's file and line for every line", "drop Lshortfile and Llongfile from the logger's flags, or log less often"
		default:
			continue
		}
		sites = append(sites, s)
	}
	return sites
}
