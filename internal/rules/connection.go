package rules

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
)

var connectionNotReused = &Rule{
	Name:    "connection-not-reused",
	Message: "every request opens a new connection",
	Advice:  "share one http.Transport, and read each body to its end and close it",
	Manual: Manual{
		Mechanism: "A connection costs a socket, a handshake or two, buffers and goroutines. An http.Transport keeps it for the next " +
			"request, but only if that goes through the same Transport, keep-alives are on, and the last body was read to its end. " +
			"A sql.DB is such a pool too. A connection is served by the library's own goroutines, so the share that whet shows has the dial but not all of the cost.",
		Gain:          "4.7 times faster on a request to loopback, without TLS",
		Before:        "client := &http.Client{Transport: &http.Transport{}}\nresp, err := client.Get(url)",
		After:         "resp, err := sharedClient.Get(url)",
		RewrittenWhen: "never: a server can tell a shared connection from a new one, and a body may have no end.",
		WithheldWhen:  []string{},
	},
	advises: true,
	find:    func(f *function) []*site { return append(findFreshConnections(f), findDials(f)...) },
}

var (
	gettingConnection = through("net/http.(*Transport).getConn")
	// Until Go 1.26: http2ClientConn. Since Go 1.27: net/http/internal/http2.
	exchanging = through("net/http.(*persistConn).roundTrip", "net/http.(*http2ClientConn).", "net/http/internal/http2.(*ClientConn).")
)

// dialled reports whether requests found no idle connection. With one, getConn does not wait.
func dialled(costs []evidence.Cost) bool {
	return slices.ContainsFunc(costs, func(c evidence.Cost) bool {
		return evidence.StartsDial(c) || (c.Kind == evidence.Wait && gettingConnection(c.Beneath))
	})
}

func findFreshConnections(f *function) []*site {
	var sites []*site
	for _, c := range f.calls(httpRequests...) {
		s := &site{nodes: []ast.Node{c.Node()}, waits: true, mechanism: func(beneath []stack.Frame) bool {
			// The exchange itself would remain.
			return through("net/http.(*Client).")(beneath) && !exchanging(beneath)
		}}
		s.confirm = func(costs []evidence.Cost) bool {
			var why string
			// An empty body needs no reading, and since Go 1.27 Close drains a short one.
			// So only a profile can show that an unread one matters.
			if why, s.advice = f.whyNotReused(c); why == "" && dialled(costs) {
				why, s.advice = f.unreadBody(c)
			}
			s.message = "every request opens a new connection, because " + why
			return why != ""
		}
		sites = append(sites, s)
	}
	return sites
}

func (f *function) whyNotReused(request cursor) (why, advice string) {
	call := request.Node().(*ast.CallExpr)
	if strings.HasPrefix(f.callee(call), "(") {
		if why, advice = f.wastefulClient(methodOperand(call), request); why != "" {
			return why, advice
		}
	}
	for c := range f.Cursor.Preorder((*ast.AssignStmt)(nil)) {
		left, right, _ := single(c.Node())
		if sel, ok := left.(*ast.SelectorExpr); ok && sel.Sel.Name == "Close" && f.same(sel.X, call.Args[0]) && types.ExprString(right) == "true" && c.Parent().Contains(request) {
			return types.ExprString(left) + " is set", "leave " + types.ExprString(left) + " false"
		}
	}
	return "", ""
}

func (f *function) unreadBody(request cursor) (why, advice string) {
	call, response := request.Node().(*ast.CallExpr), f.holder(request)
	if response == nil || strings.HasSuffix(f.callee(call), "Head") || slices.ContainsFunc(response.uses, func(use cursor) bool {
		sel, ok := use.Parent().Node().(*ast.SelectorExpr)
		if !ok {
			return !isWrite(use) && !is[*ast.BinaryExpr](use.Parent().Node())
		}
		method, _ := use.Parent().Parent().Node().(*ast.SelectorExpr)
		return sel.Sel.Name == "Write" || (sel.Sel.Name == "Body" && (method == nil || method.Sel.Name != "Close"))
	}) {
		return "", ""
	}
	return response.Name() + ".Body is never read", fmt.Sprintf("drain it with io.Copy(io.Discard, %s.Body), with a limit if it can be large, and then close it", response.Name())
}

// wastefulClient looks at where a client and its Transport are made: here, in a helper, or once for the package.
func (f *function) wastefulClient(client ast.Expr, request cursor) (why, advice string) {
	made, in := f.madeBy(client), f
	perCall := inside(made, f.Decl) && !slices.ContainsFunc(loopsAround(request), func(loop cursor) bool { return !inside(made, loop.Node()) }) &&
		bodyOf(f.cursorOf(made)) == bodyOf(request)
	if call, ok := made.(*ast.CallExpr); ok {
		helper := f.Package.Func(typeutil.StaticCallee(f.info, call))
		if helper == nil || len(own[*ast.ReturnStmt](helper.Cursor)) != 1 {
			return "", ""
		}
		results := own[*ast.ReturnStmt](helper.Cursor)[0].Node().(*ast.ReturnStmt).Results
		if in = newFunction(helper); len(results) == 0 {
			return "", ""
		}
		made = in.madeBy(results[0])
	}
	transport := fieldOfLiteral(made, "Transport")
	if transport == nil {
		return "", ""
	}
	transport = in.madeBy(transport)
	if off := fieldOfLiteral(transport, "DisableKeepAlives"); off != nil && types.ExprString(off) == "true" {
		return "its Transport has DisableKeepAlives set", "leave keep-alives on"
	}
	fresh := in.callTo(transport, "(*net/http.Transport).Clone") != nil || (literalOf(transport) != nil && in.typeOf(literalOf(transport)).String() == "net/http.Transport")
	if !perCall || !fresh || !inside(transport, in.Decl) || (in == f && bodyOf(f.cursorOf(transport)) != bodyOf(request)) ||
		(in == f && slices.ContainsFunc(loopsAround(request), func(loop cursor) bool { return !inside(transport, loop.Node()) })) {
		return "", ""
	}
	return fmt.Sprintf("it gets an http.Transport of its own (%s)", in.placeOf(transport)), "make the Transport once, and share it: it is safe for any number of goroutines"
}

func fieldOfLiteral(e ast.Expr, name string) ast.Expr {
	if literal := literalOf(e); literal != nil {
		for _, element := range literal.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok && types.ExprString(pair.Key) == name {
				return pair.Value
			}
		}
	}
	return nil
}

// findDials finds connections that are opened, written to and closed in one call. One that is
// handed on may be a proxy's or a pool's, and one that is only closed is a probe.
func findDials(f *function) []*site {
	var sites []*site
	for _, c := range f.calls("net.Dial", "net.DialTimeout", "(*net.Dialer).Dial", "(*net.Dialer).DialContext", "crypto/tls.Dial", "net/rpc.Dial", "database/sql.Open") {
		assign, ok := c.Parent().Node().(*ast.AssignStmt)
		if !ok || f.variable(assign.Lhs[0]) == nil {
			continue
		}
		conn, opener := f.variable(assign.Lhs[0]), types.ExprString(c.Node().(*ast.CallExpr).Fun)
		s := &site{nodes: []ast.Node{c.Node()}, mechanism: through("net.(*Dialer).", "net.(*conn).Close", "crypto/tls.dial", "database/sql.Open", "database/sql.(*DB).conn", "database/sql.(*DB).Close"), waits: true}
		closed, used, handedOn := false, false, false
		for _, use := range conn.uses {
			sel, isMethod := use.Parent().Node().(*ast.SelectorExpr)
			switch {
			case isMethod && sel.Sel.Name == "Close":
				closed = true
			case isMethod:
				used = used || !strings.HasPrefix(sel.Sel.Name, "Set")
			case f.callTo(use.Parent().Node(), "fmt.Fprint", "fmt.Fprintf", "fmt.Fprintln", "io.WriteString", "io.ReadFull", "bufio.NewReader", "encoding/json.NewEncoder", "encoding/json.NewDecoder") != nil:
				used = true
			default:
				handedOn = true
			}
			handedOn = handedOn || slices.ContainsFunc(loopsAround(use), func(loop cursor) bool { return !declaredIn(conn, loop.Node()) })
			s.nodes = append(s.nodes, use.Node())
		}
		if closed && used && !handedOn {
			s.message = fmt.Sprintf("%s opens %s for one exchange, and it is closed again", opener, conn.Name())
			s.advice = fmt.Sprintf("keep %s open between calls, in a pool if they run at the same time", conn.Name())
			sites = append(sites, s)
		}
	}
	return sites
}
