package sample

import (
	"go/types"
	"slices"
	"strconv"

	"whet.example/whet/internal/measure/sample/replay"
	"whet.example/whet/internal/measure/values"
	"whet.example/whet/internal/toolchain/source"
)

// signature is a function's, with a field of the benchmark's struct for each input.
type signature struct {
	*types.Signature
	inputs     []input // the receiver first, if there is one
	typeParams *types.TypeParamList
}

type input struct {
	*types.Var
	field string
}

func signatureOf(fn *source.Func) signature {
	s := signature{Signature: fn.Package.Info.Defs[fn.Decl.Name].(*types.Func).Signature()}
	variables := slices.Collect(s.Params().Variables())
	s.typeParams = s.TypeParams()
	if s.Recv() != nil {
		variables, s.typeParams = slices.Insert(variables, 0, s.Recv()), s.RecvTypeParams()
	}
	taken := map[string]bool{replay.ResultsField: true, "Run": true, "Finish": true}
	for _, v := range variables {
		field := v.Name()
		if field == "" || field == "_" {
			field = "unused"
		}
		s.inputs = append(s.inputs, input{v, unique(field, taken)})
	}
	return s
}

// unique returns a name, with a number after it if it is taken, and takes it.
func unique(name string, taken map[string]bool) string {
	free := name
	for n := 2; taken[free]; n++ {
		free = name + strconv.Itoa(n)
	}
	taken[free] = true
	return free
}

// Obstacle says why the calls of a function cannot be recorded, as the rest of a sentence. It returns "" if they can.
func Obstacle(fn *source.Func) string {
	s, name := signatureOf(fn), fn.Decl.Name.Name
	switch {
	case s.Recv() == nil && (name == "init" || (name == "main" && fn.Package.Name == "main")):
		return "is called once, with no arguments"
	case len(fn.Package.CgoFiles) > 0:
		return "is in a package that uses cgo"
	case fn.Package.Err != nil:
		return "is in a package that whet cannot type-check: " + fn.Package.Err.Error()
	case !values.Countable(fn):
		return "has a compiler directive that limits what it may call"
	case s.Recv() != nil && s.TypeParams().Len() > 0:
		return "is a generic method"
	}
	for param := range s.typeParams.TypeParams() {
		if param.Obj().Name() == "_" {
			return "has a type parameter with no name"
		}
	}
	return ""
}
