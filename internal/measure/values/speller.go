package values

import (
	"fmt"
	"go/token"
	"go/types"
	"go/version"
	"slices"
	"strings"

	"whet.example/whet/internal/toolchain/source"
)

// speller writes types as they can be named at one place in a function.
type speller struct {
	fn      *source.Func
	at      token.Pos
	imports map[string]string // names by path; it adds those that it needs
	failed  bool              // it has met a type that cannot be named there
}

func (s *speller) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		s.failed = s.failed || types.Universe.Lookup(t.Name()) == nil
		return s.visible(t.Name(), types.Universe.Lookup(t.Name()))
	case *types.Named:
		return s.named(t)
	case *types.TypeParam:
		return s.visible(t.Obj().Name(), t.Obj())
	case *types.Pointer:
		return "*" + s.spell(t.Elem())
	case *types.Slice:
		return "[]" + s.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), s.spell(t.Elem()))
	case *types.Map:
		return "map[" + s.spell(t.Key()) + "]" + s.spell(t.Elem())
	case *types.Chan:
		keywords := [...]string{types.SendRecv: "chan", types.SendOnly: "chan<-", types.RecvOnly: "<-chan"}
		return keywords[t.Dir()] + " (" + s.spell(t.Elem()) + ")"
	case *types.Signature:
		return "func(" + s.tuple(t.Params(), t.Variadic()) + ") (" + s.tuple(t.Results(), false) + ")"
	case *types.Struct:
		s.failed = s.failed || t.NumFields() > 0
		return "struct{}"
	case *types.Interface:
		s.failed = s.failed || !t.Empty()
		return "interface{}"
	}
	s.failed = true
	return ""
}

func (s *speller) tuple(t *types.Tuple, variadic bool) string {
	var texts []string
	for v := range t.Variables() {
		texts = append(texts, s.spell(v.Type()))
	}
	if last := len(texts) - 1; variadic {
		texts[last] = "..." + strings.TrimPrefix(texts[last], "[]")
	}
	return strings.Join(texts, ", ")
}

// visible returns a name, which must stand for the object there.
func (s *speller) visible(name string, obj types.Object) string {
	_, found := s.fn.Package.Types.Scope().Innermost(s.at).LookupParent(name, s.at)
	s.failed = s.failed || found != obj
	return name
}

func (s *speller) named(t *types.Named) string {
	obj, own := t.Obj(), s.fn.Package
	var name string
	if obj.Pkg() == nil || obj.Pkg() == own.Types {
		name = s.visible(obj.Name(), obj)
	} else {
		name = s.imported(obj.Pkg().Path()) + "." + obj.Name()
		s.failed = s.failed || !obj.Exported() || obj.Pkg().Scope().Lookup(obj.Name()) != obj
	}
	if t.TypeArgs().Len() == 0 {
		return name
	}
	s.failed = s.failed || version.Compare(own.Info.FileVersions[s.fn.File.Syntax], "go1.18") < 0
	var args []string
	for arg := range t.TypeArgs().Types() {
		args = append(args, s.spell(arg))
	}
	return name + "[" + strings.Join(args, ", ") + "]"
}

// imported returns the name of an import. A package that declares a type in use is linked already, so
// importing it runs no more code, and makes no cycle.
func (s *speller) imported(path string) string {
	isHidden := strings.Contains("/"+path+"/", "/internal/") || strings.HasPrefix(path, "vendor/")
	s.failed = s.failed || (isHidden && !slices.Contains(s.fn.Package.Imports, path))
	if s.imports[path] == "" {
		s.imports[path] = fmt.Sprint("whet_p", len(s.imports))
	}
	return s.imports[path]
}
