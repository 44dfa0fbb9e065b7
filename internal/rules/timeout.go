package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
)

var missingTimeout = &Rule{
	Name:    "missing-timeout",
	Message: "the work waits for a request, and nothing bounds the wait",
	Advice:  "give the client a Timeout, or the request a context with a deadline",
	Manual: Manual{
		Mechanism: "http.Get, and a Client with no Timeout, wait for as long as the server takes. One that stalls holds up its " +
			"callers, with their goroutines and connections. A profile cannot tell a few stalls from many ordinary waits, so whet " +
			"reports such a request only if a tenth of the workload is spent waiting for it. A timeout does not speed up a server that is always slow.",
		Gain:          "5.2 times faster where one request in ten stalls for 20 ms, and is given up after 2",
		Before:        "resp, err := http.Get(url)",
		After:         "client := &http.Client{Timeout: 2 * time.Second}\nresp, err := client.Get(url)",
		RewrittenWhen: "never: only a person knows how long is too long.",
		WithheldWhen:  []string{},
	},
	advises: true,
	find:    findUnboundedRequests,
}

var httpRequests = strings.Fields(`net/http.Get net/http.Head net/http.Post net/http.PostForm (*net/http.Client).Do
	(*net/http.Client).Get (*net/http.Client).Head (*net/http.Client).Post (*net/http.Client).PostForm`)

func findUnboundedRequests(f *function) []*site {
	var sites []*site
	for _, c := range f.calls(httpRequests...) {
		call := c.Node().(*ast.CallExpr)
		s := &site{nodes: []ast.Node{call}, waits: true, mechanism: func(beneath []stack.Frame) bool {
			return through("net/http.(*Client).")(beneath) && !gettingConnection(beneath)
		}}
		s.confirm = func(costs []evidence.Cost) bool {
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
			client := f.unboundedClient(call)
			s.message, s.advice = fmt.Sprintf("the work waits for a request through %s, and no timeout bounds the wait", client), timeoutAdvice(client)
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
func (f *function) unboundedClient(call *ast.CallExpr) string {
	if f.callTo(call, httpRequests...) == nil {
		return ""
	}
	if strings.HasSuffix(f.callee(call), ".Do") && f.callTo(f.initialValue(call.Args[0]), "net/http.NewRequest") == nil {
		return ""
	}
	name := "http.DefaultClient"
	if client := methodOperand(call); strings.HasPrefix(f.callee(call), "(") && types.ExprString(client) != name {
		literal := literalOf(f.madeBy(client))
		if name = types.ExprString(client); literal == nil || len(literal.Elts) > 0 {
			return ""
		}
	}
	for c := range f.Package.Root.Preorder((*ast.SelectorExpr)(nil)) {
		if sel := c.Node().(*ast.SelectorExpr); isWrite(c) && (strings.HasSuffix(sel.Sel.Name, "Timeout") && strings.Contains(f.typeOf(sel.X).String(), "net/http.") ||
			slices.Contains([]string{"Transport", "DefaultClient", "DefaultTransport"}, sel.Sel.Name)) {
			return ""
		}
	}
	return name
}

// madeBy returns the one value that a local or a private package variable ever has, or else e.
func (f *function) madeBy(e ast.Expr) ast.Expr {
	if value := f.initialValue(e); value != nil {
		return value
	}
	if v := f.namedBy(e); v != nil && v.Kind() == types.PackageVar && !v.Exported() && !slices.ContainsFunc(f.packageUses(v), isWrite) {
		for c := range f.Package.Root.Preorder((*ast.ValueSpec)(nil)) {
			spec := c.Node().(*ast.ValueSpec)
			if i := slices.IndexFunc(spec.Names, func(id *ast.Ident) bool { return f.info.Defs[id] == v }); i >= 0 && len(spec.Values) == len(spec.Names) {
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
