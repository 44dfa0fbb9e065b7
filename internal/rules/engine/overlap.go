package engine

import (
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
)

// This file decides whether two plans can be made to the same source at once. Each was found safe on
// the source without the other, so it is not enough that their edits are in different places.

// footprint is what some edits do inside one function.
type footprint struct {
	function FuncName
	isStored bool // it is a function literal in a package variable
	edits    []edit.Edit
	named    []string // the identifiers in the new code
	altered  []string // the new locals, and the old ones that an edited statement declares or may change
	jumps    []int    // the offsets of the edits that add a way to leave
}

// footprints returns one for each function of the file that has an edit inside it.
func (r *Rewriter) footprints() (all []footprint) {
	for _, fn := range r.File.FuncDecls() {
		f := footprint{function: funcName(r.File, fn), isStored: r.File.IsStored(fn), altered: slices.Clone(r.Locals)}
		for _, e := range slices.Concat(r.edits, r.removed) {
			if r.touches(e, fn) {
				f.edits = append(f.edits, e)
				f.readNewCode(e)
				f.altered = append(f.altered, r.alteredBy(e, fn)...)
			}
		}
		if len(f.edits) > 0 {
			all = append(all, f)
		}
	}
	return all
}

func (r *Rewriter) touches(e edit.Edit, n ast.Node) bool {
	return e.End > r.File.Offset(n.Pos()) && e.Start < r.File.Offset(n.End())
}

func (f *footprint) readNewCode(e edit.Edit) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(e.New)), []byte(e.New), nil, 0)
	for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
		switch kind {
		case token.IDENT:
			f.named = append(f.named, text)
		case token.RETURN, token.BREAK, token.CONTINUE, token.GOTO:
			f.jumps = append(f.jumps, e.Start)
		}
	}
}

// alteredBy names the local variables that the statements which an edit touches declare or may change.
func (r *Rewriter) alteredBy(e edit.Edit, fn *ast.FuncDecl) (names []string) {
	add := func(n ast.Node) {
		for inner := range ast.Preorder(n) {
			id, _ := inner.(*ast.Ident)
			if v, ok := r.Info.ObjectOf(id).(*types.Var); ok && !v.IsField() && v.Parent() != v.Pkg().Scope() {
				names = append(names, id.Name)
			}
		}
	}
	ast.Inspect(fn, func(n ast.Node) bool {
		if n == nil || !r.touches(e, n) {
			return false
		}
		switch n := n.(type) {
		case *ast.AssignStmt:
			for _, target := range n.Lhs {
				add(target)
			}
		case *ast.RangeStmt:
			for _, target := range []ast.Expr{n.Key, n.Value} {
				if target != nil && e.Start <= r.File.Offset(n.Body.Lbrace) {
					add(target)
				}
			}
		case *ast.ValueSpec, *ast.IncDecStmt, *ast.ExprStmt, *ast.DeferStmt, *ast.FuncType:
			add(n)
		}
		return true
	})
	return names
}

// disturbs reports whether the new code of f names a variable that the other edits alter, or can leave between two of them.
func (f footprint) disturbs(other footprint) bool {
	if slices.ContainsFunc(f.named, func(name string) bool { return slices.Contains(other.altered, name) }) {
		return true
	}
	return slices.ContainsFunc(f.jumps, func(at int) bool {
		return slices.ContainsFunc(other.edits, func(e edit.Edit) bool { return e.Start <= at }) &&
			slices.ContainsFunc(other.edits, func(e edit.Edit) bool { return e.End >= at })
	})
}

// Conflicts reports whether one of two plans for the same source has to wait until the other has been made.
func (p *Plan) Conflicts(other *Plan) bool {
	for _, a := range p.Parts {
		for _, b := range other.Parts {
			if a.File == b.File && overlap(a.Edits, b.Edits) {
				return true
			}
		}
	}
	for _, a := range p.footprints {
		for _, b := range other.footprints {
			if a.function == b.function && (a.disturbs(b) || b.disturbs(a)) {
				return true
			}
		}
	}
	return false
}

func overlap(some, others []edit.Edit) bool {
	return slices.ContainsFunc(some, func(a edit.Edit) bool {
		return slices.ContainsFunc(others, func(b edit.Edit) bool { return a.Start < b.End && b.Start < a.End })
	})
}

// Adds reports whether a plan's new code declares a function or a method that source.DeclName names so.
func (p *Plan) Adds(name string) bool {
	head := "func " + name
	if receiver, method, isMethod := strings.Cut(name, "."); isMethod {
		head = strings.Trim(receiver, "()") + ") " + method
	}
	declares := func(code string) bool { return strings.Contains(code, head+"(") || strings.Contains(code, head+"[") }
	return slices.ContainsFunc(p.Parts, func(part Part) bool {
		return slices.ContainsFunc(part.Helpers, func(h Helper) bool { return declares(h.Code) }) ||
			slices.ContainsFunc(part.Edits, func(e edit.Edit) bool { return declares(e.New) })
	})
}
