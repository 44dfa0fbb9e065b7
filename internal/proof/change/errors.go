package change

import (
	"go/ast"
	"go/token"
	"strings"
)

// excuseErrorReturns finds the branches that only pass on the error of a call, where the other
// version has the same branch after a call of the same function. Those are moved code, even if the
// arguments have changed. The new version must keep as many as the old one had.
func (a *aligner) excuseErrorReturns(outlines [2][]*outline) {
	var found [2]map[string][]*step
	for side := range outlines {
		found[side] = map[string][]*step{}
		for _, o := range outlines[side] {
			for _, s := range o.steps {
				callee, body := s.errorReturn()
				if callee == "" || !s.branches[0].steps[0].isReached() {
					continue
				}
				for _, origin := range a.change.errorOrigins(callee) {
					found[side][origin+body] = append(found[side][origin+body], s)
				}
			}
		}
	}
	a.excusePrepares(outlines)
	for text, olds := range found[Old] {
		for _, before := range olds {
			had, has := 0, 0
			for _, other := range olds {
				if other.outline == before.outline {
					had++
				}
			}
			for _, now := range found[New][text] {
				if a.mayMove(before.outline.decl, now.outline.decl) {
					now.branches[0].excused = true
					has++
				}
			}
			before.branches[0].excused = has >= had
		}
	}
}

// excusePrepares finds the branches that pass on the error of preparing a statement, just as the old
// code passed on one of the database's. A driver prepares each statement that it runs, so that error is not new.
func (a *aligner) excusePrepares(outlines [2][]*outline) {
	passedOn := map[string]bool{}
	for side := range outlines {
		for _, o := range outlines[side] {
			for _, s := range o.steps {
				callee, body := s.errorReturn()
				switch {
				case !strings.HasPrefix(callee, "database/sql."):
				case side == Old:
					passedOn[o.decl.Key+body] = true
				case strings.Contains(callee, ".Prepare") && passedOn[o.decl.Key+body]:
					s.branches[0].excused = true
				}
			}
		}
	}
}

// errorOrigins lists the functions whose error a call may give: the callee, and if that is a new
// helper, those that it calls without ever ignoring a result.
func (c *Change) errorOrigins(callee string) []string {
	origins := []string{callee}
	if helper := c.Decls[New][callee]; helper != nil && c.Decls[Old][callee] == nil {
		for key := range helper.Calls {
			if key != callee && !helper.dropsResults(key) {
				origins = append(origins, key)
			}
		}
	}
	return origins
}

// errorReturn returns the key of the callee and the text of the body, if a step has the form
// "if err != nil { return ..., err }" and follows a call.
func (s *step) errorReturn() (callee, body string) {
	info := s.outline.decl.Info
	stmt, ok := s.node.(*ast.IfStmt)
	if !ok || len(stmt.Body.List) != 1 {
		return "", ""
	}
	test, ok := ast.Unparen(stmt.Cond).(*ast.BinaryExpr)
	if !ok || test.Op != token.NEQ || !info.Types[test.Y].IsNil() {
		return "", ""
	}
	err := variableOf(info, test.X)
	ret, ok := stmt.Body.List[0].(*ast.ReturnStmt)
	if err == nil || !ok || len(ret.Results) == 0 || variableOf(info, ret.Results[len(ret.Results)-1]) != err {
		return "", ""
	}
	var call ast.Node = stmt.Init
	if previous := s.neighbour(-1); stmt.Init == nil && previous != nil {
		call = previous.node
	}
	assign, ok := call.(*ast.AssignStmt)
	if !ok || variableOf(info, assign.Lhs[len(assign.Lhs)-1]) != err || calleeOf(info, assign) == "" {
		return "", ""
	}
	body = s.branches[0].text()
	for _, l := range s.branches[0].steps[0].locals {
		if l.declared != err.Pos() {
			body += " " + l.name
		}
	}
	return calleeOf(info, assign), body
}
