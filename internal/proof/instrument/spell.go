package instrument

import (
	"fmt"
	"go/types"
	"strconv"
	"strings"

	"whet.example/whet/internal/proof/inside/wire"
)

// speller writes types as source for a generated file, with imports marked as in wire.Line.
// Without a home it writes a canonical text, which is equal for types that are alike in two versions.
type speller struct {
	home *home
	// failed is set once it has met a type that the generated file cannot name.
	failed bool
}

// spell returns a type as the home's generated file writes it, and whether that can be done.
func (h *home) spell(t types.Type) (string, bool) {
	s := speller{home: h}
	text := s.typeText(t)
	return text, !s.failed
}

// canonical leaves out aliases, receivers, and the names of parameters and type parameters.
func canonical(t types.Type) string { return new(speller).typeText(t) }

// qualified is a name of another package, with its import marked.
func qualified(path, pkgName, name string) string {
	return wire.PathMark + path + wire.PathMark + pkgName + "." + name
}

func (s *speller) typeText(t types.Type) string {
	switch t := t.(type) {
	case *types.Alias:
		// An exported alias can be the only way to name a private type.
		actual := speller{home: s.home}
		if text := actual.typeText(types.Unalias(t)); !actual.failed || s.home == nil {
			return text
		}
		return s.object(t.Obj()) + s.typeArgs(t.TypeArgs())
	case *types.Basic:
		return s.basic(t)
	case *types.Named:
		return s.object(t.Obj()) + s.typeArgs(t.TypeArgs())
	case *types.Pointer:
		return "*" + s.typeText(t.Elem())
	case *types.Slice:
		return "[]" + s.typeText(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), s.typeText(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", s.typeText(t.Key()), s.typeText(t.Elem()))
	case *types.Chan:
		return s.channel(t)
	case *types.Signature:
		return "func" + s.signature(t, nil)
	case *types.Struct:
		return s.structure(t)
	case *types.Interface:
		return s.methods(t)
	case *types.TypeParam:
		s.failed = true
		return fmt.Sprint("$", t.Index())
	}
	s.failed = true
	return t.String()
}

func (s *speller) basic(t *types.Basic) string {
	switch {
	case t.Kind() == types.Invalid:
		s.failed = true
		return t.Name()
	case t.Kind() == types.UnsafePointer:
		return qualified("unsafe", "unsafe", "Pointer")
	case s.home == nil:
		return types.Typ[t.Kind()].Name()
	}
	return s.predeclared(t.Name())
}

func (s *speller) predeclared(name string) string {
	if s.home != nil && s.home.shadows(name) {
		s.failed = true
	}
	return name
}

// object names a type or a function that is declared at package level.
func (s *speller) object(obj types.Object) string {
	pkg := obj.Pkg()
	switch {
	case pkg == nil:
		return s.predeclared(obj.Name())
	case s.home == nil:
		return pkg.Path() + "." + obj.Name()
	case pkg.Scope().Lookup(obj.Name()) != obj:
		s.failed = true // it is declared in a function
	case pkg.Path() == s.home.path:
		return obj.Name()
	case !obj.Exported() || !s.home.canImport(pkg.Path()):
		s.failed = true
	}
	return qualified(pkg.Path(), pkg.Name(), obj.Name())
}

// member names a field or a method. The same private name in another package is another name.
func (s *speller) member(obj types.Object) string {
	if s.home != nil && !obj.Exported() && obj.Pkg().Path() != s.home.path {
		s.failed = true
	}
	return obj.Name()
}

func (s *speller) typeArgs(list *types.TypeList) string {
	var args []types.Type
	for t := range list.Types() {
		args = append(args, t)
	}
	return s.brackets(args)
}

func (s *speller) brackets(args []types.Type) string {
	if len(args) == 0 {
		return ""
	}
	var texts []string
	for _, t := range args {
		texts = append(texts, s.typeText(t))
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

func (s *speller) channel(t *types.Chan) string {
	elem := s.typeText(t.Elem())
	switch {
	case t.Dir() == types.SendOnly:
		return "chan<- " + elem
	case t.Dir() == types.RecvOnly:
		return "<-chan " + elem
	case strings.HasPrefix(elem, "<-"):
		return "chan (" + elem + ")"
	}
	return "chan " + elem
}

// signature writes the parameters and the results. The parameters get the names, if there are any.
func (s *speller) signature(t *types.Signature, names []string) string {
	var params, results []string
	for i := range t.Params().Len() {
		text := s.typeText(t.Params().At(i).Type())
		if t.Variadic() && i == t.Params().Len()-1 {
			text = "..." + strings.TrimPrefix(text, "[]")
		}
		if names != nil {
			text = names[i] + " " + text
		}
		params = append(params, text)
	}
	for v := range t.Results().Variables() {
		results = append(results, s.typeText(v.Type()))
	}
	text := "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	}
	return text + " (" + strings.Join(results, ", ") + ")"
}

func (s *speller) structure(t *types.Struct) string {
	var fields []string
	for i := range t.NumFields() {
		field := t.Field(i)
		name, text := s.member(field), s.typeText(field.Type())
		if !field.Embedded() {
			text = name + " " + text
		}
		if t.Tag(i) != "" {
			text += " " + strconv.Quote(t.Tag(i))
		}
		fields = append(fields, text)
	}
	return "struct{" + strings.Join(fields, "; ") + "}"
}

func (s *speller) methods(t *types.Interface) string {
	if !t.IsMethodSet() {
		s.failed = true
		return t.String()
	}
	var methods []string
	for method := range t.Methods() {
		methods = append(methods, s.member(method)+s.signature(method.Signature(), nil))
	}
	return "interface{" + strings.Join(methods, "; ") + "}"
}
