package guess

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/types/typeutil"

	"whet.example/whet/internal/rules/query"
)

// This file recognises the words of a vocabulary: the names of elements, columns, headers or helpers. They come with
// the data, so they are no settings, but all data of one kind uses the same few.

// These match the names of such words. Any other name may be a person's or a product's. It counts only
// as a field or a getter of a dependency, whose types describe a schema or a syntax tree and not the user's records.
var (
	wordName = endsInWord(`fieldName columnName tableName elementName attrName attributeName headerName headerKey helperName funcName
		functionName methodName typeName paramName propertyName varName variableName filterName ruleName flagName optionName
		keyword ident mimeType mediaType contentType charset scheme`)
	anyName = endsInWord("name")
)

// IsWord reports whether a text is named as a word of a vocabulary, or is looked up in one.
func IsWord(f *query.Function, e ast.Expr) bool {
	if !query.HasInfo(f.TypeOf(e), types.IsString) {
		return false
	}
	if v := f.NamedBy(e); v != nil && IsNamedAsWord(f, v) {
		return true
	}
	if call, ok := ast.Unparen(e).(*ast.CallExpr); ok && len(call.Args) == 0 {
		if getter := typeutil.Callee(f.Info, call); getter != nil && anyName.MatchString(getter.Name()) && isOfDependency(f, getter) {
			return true
		}
	}
	return (&tracer{seen: map[*types.Var]bool{}, onlyUse: vocabularyUse}).isUsedAsSetting(f, f.CursorOf(e), 0)
}

// IsNamedAsWord goes by the name of a variable or a field alone.
func IsNamedAsWord(f *query.Function, v *types.Var) bool {
	if !query.HasInfo(v.Type(), types.IsString) {
		return false
	}
	return wordName.MatchString(v.Name()) || (v.IsField() && anyName.MatchString(v.Name()) && isOfDependency(f, v))
}

func isOfDependency(f *query.Function, obj types.Object) bool {
	if obj.Pkg() == nil {
		return false
	}
	meta := f.Package.Program.Graph.Package(obj.Pkg().Path())
	return meta != nil && meta.Module != nil && !meta.Module.Main
}

// vocabularyUse is the tracer's onlyUse in a search for a look-up in a vocabulary.
const vocabularyUse = "vocabulary"

// isLookedUp reports whether a text chooses among constants in a switch, or among the entries of a table that only set-up code fills.
func isLookedUp(f *query.Function, c query.Cursor) bool {
	switch c.ParentEdgeKind() {
	case edge.SwitchStmt_Tag:
		words := 0
		for _, clause := range c.Parent().Node().(*ast.SwitchStmt).Body.List {
			words += len(slices.DeleteFunc(slices.Clone(clause.(*ast.CaseClause).List), func(e ast.Expr) bool {
				text, _ := f.ConstString(e)
				return text == ""
			}))
		}
		return words > 1
	case edge.IndexExpr_Index:
		table := f.NamedBy(c.Parent().Node().(*ast.IndexExpr).X)
		return table != nil && (table.IsField() || table.Kind() == types.PackageVar) && !query.IsWrite(c.Parent()) && SetOnce(f, table)
	}
	return false
}
