package source

import (
	"go/ast"
	"go/token"
	"go/types"
	"strconv"
	"strings"
	"unicode"
)

// A function literal in the initializer of a package variable, as in a table of handlers, is in no declared
// function. So that it can be diagnosed and rewritten like one, it is given a declaration that is not in the
// file's syntax. That shares the literal's signature and body, and has a made-up name that no code uses.

// Stored says where a function literal at package level is kept.
type Stored struct {
	Literal  *ast.FuncLit
	Variable *ast.Ident
	Within   *ast.GenDecl
	// Label names it for a reader, as in `filters["upper"]`.
	Label string
}

// FuncDecls returns the declarations of the file's functions that have a body, and after them those of its stored literals.
func (f *File) FuncDecls() []*ast.FuncDecl {
	if f.funcs != nil {
		return f.funcs
	}
	f.stored = map[*ast.FuncDecl]*Stored{}
	for _, decl := range f.Syntax.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil {
			f.funcs = append(f.funcs, fn)
		}
	}
	for _, decl := range f.Syntax.Decls {
		gen, ok := decl.(*ast.GenDecl)
		if !ok || gen.Tok != token.VAR {
			continue
		}
		for _, spec := range gen.Specs {
			spec := spec.(*ast.ValueSpec)
			for i, value := range spec.Values {
				if len(spec.Names) == len(spec.Values) && spec.Names[i].Name != "_" {
					f.addStored(gen, spec.Names[i], value)
				}
			}
		}
	}
	return f.funcs
}

// addStored declares the outermost function literals in a variable's initializer.
func (f *File) addStored(gen *ast.GenDecl, variable *ast.Ident, value ast.Expr) {
	taken := map[string]int{}
	ast.PreorderStack(value, nil, func(n ast.Node, around []ast.Node) bool {
		literal, ok := n.(*ast.FuncLit)
		if !ok {
			return true
		}
		name, label := variable.Name, variable.Name
		for _, outer := range around {
			if pair, ok := outer.(*ast.KeyValueExpr); ok {
				key := types.ExprString(pair.Key)
				name, label = name+wordOf(key), label+"["+key+"]"
			}
		}
		taken[name]++
		if n := taken[name]; n > 1 {
			name += strconv.Itoa(n)
		}
		decl := &ast.FuncDecl{Name: &ast.Ident{NamePos: literal.Pos(), Name: name}, Type: literal.Type, Body: literal.Body}
		f.funcs, f.stored[decl] = append(f.funcs, decl), &Stored{Literal: literal, Variable: variable, Within: gen, Label: label}
		return false
	})
}

// wordOf makes a part of an identifier of a key, as in ToUpper of "to_upper".
func wordOf(key string) string {
	var word strings.Builder
	for part := range strings.FieldsFuncSeq(key, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		letters := []rune(part)
		letters[0] = unicode.ToUpper(letters[0])
		word.WriteString(string(letters))
	}
	return word.String()
}

// FuncDeclAt is DeclAt that also finds a stored literal.
func (f *File) FuncDeclAt(line int) *ast.FuncDecl {
	for _, decl := range f.FuncDecls() {
		if f.Covers(decl, line) {
			return decl
		}
	}
	return nil
}

// IsStored reports whether one of FuncDecls stands for a stored literal.
func (f *File) IsStored(decl *ast.FuncDecl) bool { return f.stored[decl] != nil }

// indexStored gives each stored literal of a file a Func, and an object for its name.
func (pkg *Package) indexStored(file *File) {
	for _, decl := range file.FuncDecls() {
		stored := file.stored[decl]
		if stored == nil {
			continue
		}
		signature, isTyped := pkg.Info.TypeOf(stored.Literal).(*types.Signature)
		cursor, isFound := pkg.Root.FindNode(stored.Literal)
		if isTyped && isFound {
			obj := types.NewFunc(decl.Pos(), pkg.Types, decl.Name.Name, signature)
			pkg.Info.Defs[decl.Name] = obj
			pkg.decls[obj] = &Func{Package: pkg, File: file, Decl: decl, Cursor: cursor, Stored: stored}
		}
	}
}
