package memory

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/diagnose/evidence"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/rules/query"
	"whet.example/whet/internal/rules/textbuild"
)

// This file has the slices that are on the heap only because their size is not a constant, for avoidable-escape.
//
//	row := make([]int, n)    var row []int
//	                         if 0 <= n && n <= 32 { row = make([]int, 32)[:n:n] } else { row = make([]int, n) }

func findSizedScratch(f *query.Function) (sites []*engine.Site) {
	for _, c := range f.Calls("make") {
		made := sizedAt(f, c)
		if made == nil {
			continue
		}
		s := &engine.Site{
			Nodes: []ast.Node{c.Node()}, Mechanism: engine.MakingObject, Allocates: true, Rewrite: made.moveToStack,
			Advice: fmt.Sprintf("make `%s` from a slice of a constant size when it fits, since that stays on the stack", made.Name()),
		}
		s.Confirm = func(costs []evidence.Cost) bool {
			made.size = textbuild.UsualSize(costs)
			s.Message = fmt.Sprintf("%s is on the heap only because its size varies, though it seldom needs more than %s", made.Name(), unit.Bytes(float64(made.size)))
			return engine.MeanAllocation(costs) > 0 && made.check(f) == nil && engine.CanBeOnStack(f, c.Node(), "make(", costs)
		}
		sites = append(sites, s)
	}
	return sites
}

// sized is a local slice that is made with a size that is not a constant.
type sized struct {
	*query.Variable
	made query.Cursor
	size int64 // in bytes, as it was seen
}

func sizedAt(f *query.Function, c query.Cursor) *sized {
	call, v := c.Node().(*ast.CallExpr), f.Holder(c)
	_, _, op := query.Single(c.Parent().Node())
	if v == nil || op != token.DEFINE || !query.InList(c.Parent()) || !query.Is[*types.Slice](f.TypeOf(call).Underlying()) ||
		len(call.Args) < 2 || f.IsConst(call.Args[len(call.Args)-1]) {
		return nil
	}
	return &sized{v, c, 2 * textbuild.RoundUp(0)}
}

func (s *sized) items(f *query.Function) int64 {
	return s.size / max(1, f.BytesOf(s.Type().Underlying().(*types.Slice).Elem()))
}

func (s *sized) check(f *query.Function) error {
	call := s.made.Node().(*ast.CallExpr)
	if s.size > textbuild.StackLimit(f) || s.items(f) == 0 || f.BytesOf(s.Type().Underlying().(*types.Slice).Elem()) == 0 {
		return engine.Withhold("%s is too large for the stack", s.Name())
	}
	if len(call.Args) == 3 && types.ExprString(call.Args[1]) != "0" {
		return engine.Withhold("the length of %s could exceed its capacity, and would then cause another panic", s.Name())
	}
	if query.Mentions(call, s.Name()) || !query.IsPlain(f.TypeOf(call.Args[len(call.Args)-1]), types.Int) {
		return engine.Withhold("the size of %s cannot be worked out in front of its declaration", s.Name())
	}
	// The compiler keeps it on the stack only if no turn of a loop leaves it to the next.
	if err := f.ValueOf(call).CanReuse(); err != nil {
		return engine.Withhold("%s cannot stay on the stack, because %v", s.Name(), err)
	}
	return nil
}

func (s *sized) moveToStack(r *engine.Rewriter) error {
	if err := s.check(r.Function); err != nil {
		return err
	}
	call := s.made.Node().(*ast.CallExpr)
	size := call.Args[len(call.Args)-1]
	operands := engine.Operands{"S": s.Name(), "T": r.Text(call.Args[0]), "N": r.Text(size), "ROOM": fmt.Sprint(s.items(r.Function))}
	head := "N <= ROOM"
	if !r.IsLength(size) {
		head = "0 <= N && " + head // make panics on a negative size, in its own words
	}
	// The length of a channel is not pure: it can change from one reading to the next.
	if !r.IsNamePath(size) && (r.CallTo(size, "len") == nil || r.HasCallOrReceive(size) || !r.IsPure(size)) {
		head, operands["SIZE"], operands["N"] = "N := SIZE; "+head, r.Text(size), r.Local("n", "size")
	}
	sizes, bounds := "N", ":N:N"
	if len(call.Args) == 3 {
		sizes, bounds = "0, N", ":0:N"
	}
	template := fmt.Sprintf("var S T\nif %s {\nS = make(T, ROOM)[%s] // a constant size stays on the stack\n} else {\nS = make(T, %s)\n}", head, bounds, sizes)
	r.Replace(s.made.Parent().Node(), r.Fill(template, call.Pos(), operands))
	return r.Done("keep %s on the stack when it is short", s.Name())
}
