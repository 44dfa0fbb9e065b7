package system

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var MissingTimeout = &engine.Rule{
	Name:    "missing-timeout",
	Message: "the work waits for a request, and nothing bounds the wait",
	Advice:  "for {call}, give the client a Timeout, or the request a context with a deadline",
	Manual: engine.Manual{
		Mechanism: "http.Get, and a Client with no Timeout, wait for as long as the server takes. One that stalls holds up its " +
			"callers, with their goroutines and connections. A profile cannot tell a few stalls from many ordinary waits, so whet " +
			"reports such a request only if a tenth of the workload is spent waiting for it. A timeout does not speed up a server that is always slow.",
		Gain:          "5.2 times faster where one request in ten stalls for 20 ms, and is given up after 2",
		Before:        "resp, err := http.Get(url)",
		After:         "client := &http.Client{Timeout: 2 * time.Second}\nresp, err := client.Get(url)",
		RewrittenWhen: "never: only a person knows how long is too long.",
		WithheldWhen:  []string{},
	},
	Advises: true,
	Find:    findUnboundedRequests,
}

var httpRequests = strings.Fields(`net/http.Get net/http.Head net/http.Post net/http.PostForm (*net/http.Client).Do
	(*net/http.Client).Get (*net/http.Client).Head (*net/http.Client).Post (*net/http.Client).PostForm`)

func findUnboundedRequests(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls(httpRequests...) {
		call := c.Node().(*ast.CallExpr)
		s := &engine.Site{Nodes: []ast.Node{call}, Waits: true, Mechanism: func(beneath []stack.Frame) bool {
			return engine.Through("net/http.(*Client).")(beneath) && !gettingConnection(beneath)
		}}
		s.Confirm = func(costs []evidence.Cost) bool {
			const leastWait = 0.1
			waited := 0.0
			for _, c := range costs {
				if c.Kind == evidence.Wait {
					waited += c.Share
				}
			}
			if waited < leastWait {
				return false
			}
			client := unboundedClient(f, call)
			s.Message, s.Advice = fmt.Sprintf("the work waits for a request through %s, and no timeout bounds the wait", client), timeoutAdvice(client)
			return client != ""
		}
		sites = append(sites, s)
	}
	return sites
}

func timeoutAdvice(client string) string {
	return fmt.Sprintf("if the server can stall, replace %s by a client with a Timeout, or give the request a context with a deadline", client)
}

// unboundedClient names the client of a request, if neither of them can have a deadline.
func unboundedClient(f *query.Function, call *ast.CallExpr) string {
	if f.CallTo(call, httpRequests...) == nil {
		return ""
	}
	if strings.HasSuffix(f.Callee(call), ".Do") && f.CallTo(f.InitialValue(call.Args[0]), "net/http.NewRequest") == nil {
		return ""
	}
	name := "http.DefaultClient"
	if client := query.MethodOperand(call); strings.HasPrefix(f.Callee(call), "(") && types.ExprString(client) != name {
		literal := literalOf(madeBy(f, client))
		name = types.ExprString(client)
		if literal == nil || len(literal.Elts) > 0 {
			return ""
		}
	}
	for c := range f.Package.Root.Preorder((*ast.SelectorExpr)(nil)) {
		if sel := c.Node().(*ast.SelectorExpr); query.IsWrite(c) &&
			(strings.HasSuffix(sel.Sel.Name, "Timeout") && strings.Contains(f.TypeOf(sel.X).String(), "net/http.") ||
				slices.Contains([]string{"Transport", "DefaultClient", "DefaultTransport"}, sel.Sel.Name)) {
			return ""
		}
	}
	return name
}

// madeBy returns the one value that a local or a private package variable ever has, or else e.
func madeBy(f *query.Function, e ast.Expr) ast.Expr {
	if value := f.InitialValue(e); value != nil {
		return value
	}
	if v := f.NamedBy(e); v != nil && v.Kind() == types.PackageVar && !v.Exported() &&
		!slices.ContainsFunc(f.PackageUses(v), query.IsWrite) {
		for c := range f.Package.Root.Preorder((*ast.ValueSpec)(nil)) {
			spec := c.Node().(*ast.ValueSpec)
			if i := slices.IndexFunc(spec.Names, func(id *ast.Ident) bool { return f.Info.Defs[id] == v }); i >= 0 &&
				len(spec.Values) == len(spec.Names) {
				return spec.Values[i]
			}
		}
	}
	return e
}

// literalOf returns the literal of T{...} or &T{...}, or nil.
func literalOf(e ast.Expr) *ast.CompositeLit {
	if address, ok := ast.Unparen(e).(*ast.UnaryExpr); ok {
		e = address.X
	}
	literal, _ := ast.Unparen(e).(*ast.CompositeLit)
	return literal
}
