// Package system has the rules about input, output, locks and waiting.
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

var UnbufferedIO = &engine.Rule{
	Name:    "unbuffered-io",
	Message: "each small read or write is a system call",
	Advice:  "put a bufio.Reader or a bufio.Writer beneath {call}, and flush the writer on every path",
	Manual: engine.Manual{
		Mechanism: "Go does not buffer files, sockets or standard output. Each Read or Write enters the kernel, which costs about " +
			"as much for one byte as for a few thousand. bufio gathers small transfers into one call for each 4 KB. A Flush " +
			"after every item undoes that, and a logger writes every line at once. A loop that moves large blocks, or waits for " +
			"an answer to each write, is not reported.",
		Gain:   "9.6 times faster on 1,000 short lines to a file",
		Before: "for _, line := range lines {\n\tfmt.Fprintln(f, line)\n}",
		After:  "w := bufio.NewWriter(f)\nfor _, line := range lines {\n\tfmt.Fprintln(w, line)\n}\nw.Flush()",
		RewrittenWhen: "a function opens a file, does not share it, and reads or writes it in a loop or through helpers that do nothing else with it; " +
			"or a program with no goroutines reads standard input. Reading has to go on to the end. A writer buffers only a regular file, " +
			"and is flushed after the loop, and on a return or a panic inside it.",
		WithheldWhen: []string{
			"the stream comes from elsewhere, or is opened to append: others may use it meanwhile, or read on after the loop",
			"the loop calls something that could look at the file, wait, or end the program before the flush",
			"the loop uses a write's count, or does more on an error than return it: a buffer reports errors later",
			"a helper keeps the stream, tests its type, or uses what a write returns",
			"a Read asks for several bytes: bufio can return fewer than the file would",
			"it is standard output, or reading may stop early: on a pipe, lines could be torn or input swallowed, so the fix has to be named with --only",
			"it is a logger or a Flush: only a person knows which lines may be lost or late",
		},
	},
	IdleBranches: true,
	Find: func(f *query.Function) []*engine.Site {
		return slices.Concat(findSmallTransfers(f), findFlushes(f), findFlushesInHelpers(f), findLogWrites(f))
	},
}

var (
	onFile        = engine.Through("os.(*File).Write", "os.(*File).Read")
	kernelWrite   = engine.Through("os.(*File).Write", "net.(*conn).Write")
	kernelRead    = engine.Through("os.(*File).Read", "net.(*conn).Read")
	alreadyBuffer = engine.Through("bufio.", "net/http.", "io.Copy", "text/tabwriter.", "archive/zip.")
	inLogger      = engine.Through("log.", "log/slog.")
)

func writingDirectly(beneath []stack.Frame) bool {
	return kernelWrite(beneath) && !alreadyBuffer(beneath) && !inLogger(beneath)
}

func readingDirectly(beneath []stack.Frame) bool {
	return kernelRead(beneath) && !alreadyBuffer(beneath) && !engine.Through("crypto/", "compress/")(beneath)
}

// readingMemory matches a Read that does nothing but copy.
func readingMemory(beneath []stack.Frame) bool {
	return engine.Through("bytes.(*Reader).Read", "bytes.(*Buffer).Read", "strings.(*Reader).Read")(beneath) &&
		engine.Calling("bytes.", "strings.", "io.Read")(beneath)
}

func findSmallTransfers(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, group := range smallTransfers(f) {
		first, name := group[0], group[0].streamName()
		loops := f.WorkLoops(first.Cursor)
		s := &engine.Site{Mechanism: writingDirectly}
		for _, t := range group {
			s.Nodes, s.Lifts = append(s.Nodes, t.Node()), s.Lifts || t.via != nil
		}
		switch {
		case first.via != nil && first.reads:
			s.Mechanism = readingDirectly
			s.Message = fmt.Sprintf("%s reads %s %s at a time, each with a system call", first.via.Decl.Name, name, first.amount())
			s.Advice = fmt.Sprintf("wrap %s in a bufio.Reader once, and pass that to %s as an io.Reader", name, first.via.Decl.Name)
		case !first.reads && converses(f, first):
			continue
		case first.via != nil:
			s.Message = fmt.Sprintf("%s writes to %s in small pieces, each with a system call", first.via.Decl.Name, name)
			s.Advice = fmt.Sprintf("pass %s a bufio.Writer around %s, and Flush it after the last write and on every early return", first.via.Decl.Name, name)
		case first.reads && len(loops) == 0 &&
			(first.size == 0 || first.size > tinyTransfer || (len(group) == 1 && opens(f, first.stream) != nil)):
			continue
		case first.reads:
			s.Mechanism = readingDirectly
			s.Message = fmt.Sprintf("%s is read %s at a time, each with a system call", name, first.amount())
			s.Advice = fmt.Sprintf("wrap %s in a bufio.Reader once, where it is opened, and do all reading through that", name)
			if first.size == 1 && types.IsInterface(f.TypeOf(first.stream)) {
				s.Mechanism, s.Confirm = engine.Either(readingDirectly, readingMemory), func(costs []evidence.Cost) bool {
					if !slices.ContainsFunc(costs, func(c evidence.Cost) bool { return kernelRead(c.Beneath) }) {
						s.Message = fmt.Sprintf("%s is read one byte at a time, each with a call of Read through an interface", name)
						s.Advice = fmt.Sprintf("read %s in blocks and loop over their bytes, or call ReadByte if it is an io.ByteReader", name)
					}
					return true
				}
			}
		case len(loops) > 0:
			s.Message = fmt.Sprintf("the loop writes to %s in small pieces, each with a system call", name)
			s.Advice = fmt.Sprintf("write through a bufio.Writer around %s, and Flush it after the loop and on every early return", name)
			if waitsForItems(f, loops[0]) {
				s.Advice = fmt.Sprintf("write through a bufio.Writer around %s, and Flush it whenever no further item is ready", name)
			}
		case inSequence(group):
			s.Message = fmt.Sprintf("one record goes to %s in several small writes, each a system call", name)
			s.Advice = fmt.Sprintf("put the record together in a buffer and write it once, or keep a bufio.Writer around %s and flush that", name)
		case opens(f, first.stream) != nil:
			continue
		default: // one message on a socket usually has to go out at once
			s.Mechanism = func(beneath []stack.Frame) bool { return writingDirectly(beneath) && onFile(beneath) }
			s.Message = fmt.Sprintf("every call writes one small piece to %s, with a system call of its own", name)
			s.Advice = fmt.Sprintf("keep one bufio.Writer around %s for all calls, and flush it before anything depends on the output, and before every exit", name)
		}
		s.Rewrite = func(r *engine.Rewriter) error { return bufferStream(r, group) }
		sites = append(sites, s)
	}
	return sites
}

// inSequence reports whether two of the transfers are in one block, so that both run.
func inSequence(group []transfer) bool {
	blocks := map[query.Cursor]bool{}
	for _, t := range group {
		for block := range t.Enclosing((*ast.BlockStmt)(nil), (*ast.CaseClause)(nil), (*ast.CommClause)(nil)) {
			if blocks[block] {
				return true
			}
			blocks[block] = true
			break
		}
	}
	return false
}

// converses reports whether a write has to go out at once, here or in the helper that makes it.
func converses(f *query.Function, write transfer) bool {
	if loops := f.WorkLoops(write.Cursor); len(loops) > 0 && awaitsAnswer(f, loops[0], write.stream) {
		return true
	}
	return write.via != nil && slices.ContainsFunc(write.via.transfers, func(t transfer) bool {
		return t.reads || converses(write.via.Function, t)
	})
}

// awaitsAnswer reports whether a loop also reads from the stream, or pauses, so that each write has to go out.
func awaitsAnswer(f *query.Function, loop query.Cursor, stream ast.Expr) bool {
	return slices.ContainsFunc(query.Own[*ast.CallExpr](loop), func(c query.Cursor) bool {
		call := c.Node().(*ast.CallExpr)
		name := f.Callee(call)
		name = name[strings.LastIndex(name, ".")+1:]
		if slices.Contains([]string{"Sleep", "Sync", "Seek"}, name) {
			return true
		}
		receives := slices.ContainsFunc([]string{"Read", "Decode", "Scan", "Fscan", "Recv"}, func(p string) bool { return strings.HasPrefix(name, p) })
		return receives && stream != nil && f.Root(stream) != nil && query.Has(call, func(n ast.Node) bool {
			id, ok := n.(*ast.Ident)
			return ok && (f.Info.Uses[id] == f.Root(stream) || wraps(f, id, stream))
		})
	})
}

// wraps reports whether a local is made from the stream, or from what the stream is made from.
func wraps(f *query.Function, id *ast.Ident, stream ast.Expr) bool {
	origin := func(e ast.Expr) *types.Var {
		if call, ok := f.InitialValue(e).(*ast.CallExpr); ok && len(call.Args) > 0 && strings.Contains(f.Callee(call), ".New") {
			return f.Root(call.Args[0])
		}
		return f.Root(e)
	}
	return origin(id) != nil && origin(id) == origin(stream)
}

func waitsForItems(f *query.Function, loop query.Cursor) bool {
	if stmt, ok := loop.Node().(*ast.RangeStmt); ok && query.Is[*types.Chan](f.TypeOf(stmt.X).Underlying()) {
		return true
	}
	return query.Has(loop.Node(), func(n ast.Node) bool { return query.IsReceive(n) })
}

var flushes = []string{"(*bufio.Writer).Flush", "(*encoding/csv.Writer).Flush", "(*encoding/xml.Encoder).Flush"}

func findFlushes(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for _, c := range f.Calls(flushes...) {
		call, loops := c.Node().(*ast.CallExpr), f.WorkLoops(c)
		writer := query.MethodOperand(call)
		if len(loops) == 0 || writer == nil || !query.EveryTurn(c, loops[0]) || awaitsAnswer(f, loops[0], writer) {
			continue
		}
		if v := f.Root(writer); v == nil || query.DeclaredIn(v, loops[0].Node()) ||
			len(query.Own[*ast.RangeStmt](loops[0]))+len(query.Own[*ast.ForStmt](loops[0])) > 1 {
			continue // the loop is over files or batches
		}
		name := types.ExprString(writer)
		s := &engine.Site{Nodes: []ast.Node{call}, Mechanism: kernelWrite,
			Message: name + " is flushed after every item, which makes a system call of each",
			Advice:  "flush " + name + " once after the loop, and on every early return",
			Rewrite: engine.Refuse("a reader may count on seeing each item at once"),
		}
		if waitsForItems(f, loops[0]) {
			s.Advice = "flush " + name + " only when no further item is ready"
		}
		sites = append(sites, s)
	}
	return sites
}

// findFlushesInHelpers leaves out sockets, where a helper that flushes most likely ends a message.
func findFlushesInHelpers(f *query.Function) []*engine.Site {
	var sites []*engine.Site
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		call, loops := c.Node().(*ast.CallExpr), f.WorkLoops(c)
		helper := f.CalledBy(call)
		if helper == nil || len(loops) == 0 || !query.EveryTurn(c, loops[0]) {
			continue
		}
		for _, flush := range helper.Calls(flushes...) {
			writer := query.MethodOperand(flush.Node().(*ast.CallExpr))
			owner := helper.Root(writer)
			if owner == nil || owner.Kind() == types.LocalVar || !query.EveryTurn(flush, helper.Cursor) ||
				awaitsAnswer(helper, helper.Cursor, writer) {
				continue
			}
			passed := query.PassedFor(call, helper, owner)
			if len(query.Own[*ast.RangeStmt](helper.Cursor))+len(query.Own[*ast.ForStmt](helper.Cursor)) > 0 ||
				(passed != nil && f.FollowsLoop(passed, loops[0].Node())) || awaitsAnswer(f, loops[0], passed) {
				continue // the loop is over files or batches
			}
			sites = append(sites, &engine.Site{
				Nodes: []ast.Node{call}, Lifts: true,
				Mechanism: func(beneath []stack.Frame) bool {
					return onFile(beneath) && engine.Through("bufio.(*Writer).Flush")(beneath)
				},
				Message: fmt.Sprintf("%s flushes %s after every item, which makes a system call of each", helper.Decl.Name, types.ExprString(writer)),
				Advice:  fmt.Sprintf("take the Flush out of %s (%s), and flush once after this loop, and on every early return", helper.Decl.Name, helper.PlaceOf(flush.Node())),
				Rewrite: engine.Refuse("a reader may count on seeing each item at once"),
			})
		}
	}
	return sites
}

// findLogWrites goes by the stack, since a logger is often behind an interface or a variable.
func findLogWrites(f *query.Function) []*engine.Site {
	s := &engine.Site{
		Mechanism: func(beneath []stack.Frame) bool {
			return engine.Calling("log.", "log/slog.")(beneath) && kernelWrite(beneath) && !alreadyBuffer(beneath)
		},
		Message: "every log line is written with a system call of its own",
		Advice:  "log a summary or a sample in place of {call}, or give the logger a buffered writer that is flushed on a timer and before every exit, log.Fatal's too",
		Rewrite: engine.Refuse("a buffered logger loses its last lines in a crash, and only a person knows if it may"),
	}
	for c := range f.Cursor.Preorder((*ast.CallExpr)(nil)) {
		s.Nodes = append(s.Nodes, c.Node())
	}
	if len(s.Nodes) == 0 {
		return nil
	}
	return []*engine.Site{s}
}
