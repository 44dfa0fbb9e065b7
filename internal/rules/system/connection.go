package system

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
)

var ConnectionNotReused = &engine.Rule{
	Name:    "connection-not-reused",
	Message: "every request opens a new connection",
	Advice:  "share one http.Transport among the calls of {function}, and read each body to its end and close it",
	Manual: engine.Manual{
		Mechanism: "A connection costs a socket, a handshake or two, buffers and goroutines. An http.Transport keeps it for the next " +
			"request, but only if that goes through the same Transport, keep-alives are on, and the last body was read to its end. " +
			"A sql.DB is such a pool too. A connection is served by the library's own goroutines, so the share that whet shows has the dial but not all of the cost.",
		Gain:          "4.7 times faster on a request to loopback, without TLS",
		Before:        "client := &http.Client{Transport: &http.Transport{}}\nresp, err := client.Get(url)",
		After:         "resp, err := sharedClient.Get(url)",
		RewrittenWhen: "never: a server can tell a shared connection from a new one, and a body may have no end.",
		WithheldWhen:  []string{},
	},
	Advises: true,
	Find:    func(f *query.Function) []*engine.Site { return append(findFreshConnections(f), findDials(f)...) },
}

var (
	gettingConnection = engine.Through("net/http.(*Transport).getConn")
	// Until Go 1.26: http2ClientConn. Since Go 1.27: net/http/internal/http2.
	exchanging = engine.Through("net/http.(*persistConn).roundTrip", "net/http.(*http2ClientConn).", "net/http/internal/http2.(*ClientConn).")
)

// dialled reports whether requests found no idle connection. With one, getConn does not wait.
func dialled(costs []evidence.Cost) bool {
	return slices.ContainsFunc(costs, func(c evidence.Cost) bool {
		return evidence.StartsDial(c) || (c.Kind == evidence.Wait && gettingConnection(c.Beneath))
	})
}

func findFreshConnections(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls(httpRequests...) {
		s := &engine.Site{Nodes: []ast.Node{c.Node()}, Waits: true, Mechanism: func(beneath []stack.Frame) bool {
			// The exchange itself would remain.
			return engine.Through("net/http.(*Client).")(beneath) && !exchanging(beneath)
		}}
		s.Confirm = func(costs []evidence.Cost) bool {
			var why string
			// An empty body needs no reading, and since Go 1.27 Close drains a short one.
			// So only a profile can show that an unread one matters.
			why, s.Advice = whyNotReused(f, c)
			if why == "" && dialled(costs) {
				why, s.Advice = unreadBody(f, c)
			}
			s.Message = "every request opens a new connection, because " + why
			return why != ""
		}
		sites = append(sites, s)
	}
	return sites
}

func whyNotReused(f *query.Function, request query.Cursor) (why, advice string) {
	call := request.Node().(*ast.CallExpr)
	if strings.HasPrefix(f.Callee(call), "(") {
		why, advice = wastefulClient(f, query.MethodOperand(call), request)
		if why != "" {
			return why, advice
		}
	}
	for c := range f.Cursor.Preorder((*ast.AssignStmt)(nil)) {
		left, right, _ := query.Single(c.Node())
		if sel, ok := left.(*ast.SelectorExpr); ok && sel.Sel.Name == "Close" && f.Same(sel.X, call.Args[0]) &&
			types.ExprString(right) == "true" && c.Parent().Contains(request) {
			return types.ExprString(left) + " is set", "leave " + types.ExprString(left) + " false"
		}
	}
	return "", ""
}

func unreadBody(f *query.Function, request query.Cursor) (why, advice string) {
	call, response := request.Node().(*ast.CallExpr), f.Holder(request)
	if response == nil || strings.HasSuffix(f.Callee(call), "Head") ||
		slices.ContainsFunc(response.Uses, func(use query.Cursor) bool {
			sel, ok := use.Parent().Node().(*ast.SelectorExpr)
			if !ok {
				return !query.IsWrite(use) && !query.Is[*ast.BinaryExpr](use.Parent().Node())
			}
			method, _ := use.Parent().Parent().Node().(*ast.SelectorExpr)
			return sel.Sel.Name == "Write" || (sel.Sel.Name == "Body" && (method == nil || method.Sel.Name != "Close"))
		}) {
		return "", ""
	}
	return response.Name() + ".Body is never read", fmt.Sprintf("drain it with io.Copy(io.Discard, %s.Body), with a limit if it can be large, and then close it", response.Name())
}

// wastefulClient looks at where a client and its Transport are made: here, in a helper, or once for the package.
func wastefulClient(f *query.Function, client ast.Expr, request query.Cursor) (why, advice string) {
	made, in := madeBy(f, client), f
	perCall := query.Inside(made, f.Decl) &&
		!slices.ContainsFunc(query.LoopsAround(request), func(loop query.Cursor) bool {
			return !query.Inside(made, loop.Node())
		}) &&
		query.BodyOf(f.CursorOf(made)) == query.BodyOf(request)
	if call, ok := made.(*ast.CallExpr); ok {
		helper := f.Package.Func(typeutil.StaticCallee(f.Info, call))
		if helper == nil || len(query.Own[*ast.ReturnStmt](helper.Cursor)) != 1 {
			return "", ""
		}
		results := query.Own[*ast.ReturnStmt](helper.Cursor)[0].Node().(*ast.ReturnStmt).Results
		in = query.NewFunction(helper)
		if len(results) == 0 {
			return "", ""
		}
		made = madeBy(in, results[0])
	}
	transport := fieldOfLiteral(made, "Transport")
	if transport == nil {
		return "", ""
	}
	transport = madeBy(in, transport)
	if off := fieldOfLiteral(transport, "DisableKeepAlives"); off != nil && types.ExprString(off) == "true" {
		return "its Transport has DisableKeepAlives set", "leave keep-alives on"
	}
	fresh := in.CallTo(transport, "(*net/http.Transport).Clone") != nil ||
		(literalOf(transport) != nil && in.TypeOf(literalOf(transport)).String() == "net/http.Transport")
	if !perCall || !fresh || !query.Inside(transport, in.Decl) ||
		(in == f && query.BodyOf(f.CursorOf(transport)) != query.BodyOf(request)) ||
		(in == f && slices.ContainsFunc(query.LoopsAround(request), func(loop query.Cursor) bool {
			return !query.Inside(transport, loop.Node())
		})) {
		return "", ""
	}
	return fmt.Sprintf("it gets an http.Transport of its own (%s)", in.PlaceOf(transport)), "make the Transport that {function} uses once, and share it: it is safe for any number of goroutines"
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
func findDials(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls("net.Dial", "net.DialTimeout", "(*net.Dialer).Dial", "(*net.Dialer).DialContext", "crypto/tls.Dial", "net/rpc.Dial", "database/sql.Open") {
		assign, ok := c.Parent().Node().(*ast.AssignStmt)
		if !ok || f.Variable(assign.Lhs[0]) == nil {
			continue
		}
		conn, opener := f.Variable(assign.Lhs[0]), types.ExprString(c.Node().(*ast.CallExpr).Fun)
		s := &engine.Site{Nodes: []ast.Node{c.Node()}, Mechanism: engine.Through("net.(*Dialer).", "net.(*conn).Close", "crypto/tls.dial", "database/sql.Open", "database/sql.(*DB).conn", "database/sql.(*DB).Close"), Waits: true}
		closed, used, handedOn := false, false, false
		for _, use := range conn.Uses {
			sel, isMethod := use.Parent().Node().(*ast.SelectorExpr)
			switch {
			case isMethod && sel.Sel.Name == "Close":
				closed = true
			case isMethod:
				used = used || !strings.HasPrefix(sel.Sel.Name, "Set")
			case f.CallTo(use.Parent().Node(), "fmt.Fprint", "fmt.Fprintf", "fmt.Fprintln", "io.WriteString", "io.ReadFull", "bufio.NewReader", "encoding/json.NewEncoder", "encoding/json.NewDecoder") != nil:
				used = true
			default:
				handedOn = true
			}
			handedOn = handedOn || slices.ContainsFunc(query.LoopsAround(use), func(loop query.Cursor) bool {
				return !query.DeclaredIn(conn, loop.Node())
			})
			s.Nodes = append(s.Nodes, use.Node())
		}
		if closed && used && !handedOn {
			s.Message = fmt.Sprintf("%s opens %s for one exchange, and it is closed again", opener, conn.Name())
			s.Advice = fmt.Sprintf("keep %s open between calls, in a pool if they run at the same time", conn.Name())
			sites = append(sites, s)
		}
	}
	return sites
}
