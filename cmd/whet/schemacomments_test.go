//go:build unix

package main

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"whet.example/whet/internal/measure/fixture"
)

// resultComments returns the comments of the structs of package result and of their fields, under names
// such as "result.Finding" and "result.Finding.Share". They are the descriptions of the schema.
func resultComments(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../../internal/formats/result/*.go")
	fixture.Must(t, err)
	comments := map[string]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		fixture.Must(t, err)
		for _, decl := range file.Decls {
			group, ok := decl.(*ast.GenDecl)
			if !ok || group.Tok != token.TYPE {
				continue
			}
			for _, spec := range group.Specs {
				addComments(comments, spec.(*ast.TypeSpec), group.Doc)
			}
		}
	}
	return comments
}

var exportedName = regexp.MustCompile(`\b[A-Z]\w*`)

// addComments adds the comments of one struct. A reader of the schema sees keys and no Go names, so
// where the comment of a field names a field, it gets that field's key.
func addComments(comments map[string]string, spec *ast.TypeSpec, doc *ast.CommentGroup) {
	structure, ok := spec.Type.(*ast.StructType)
	if !ok {
		return
	}
	keys := map[string]string{}
	for _, field := range structure.Fields.List {
		if field.Tag == nil || len(field.Names) == 0 {
			continue
		}
		tag := reflect.StructTag(strings.Trim(field.Tag.Value, "`"))
		if key, _, _ := strings.Cut(tag.Get("json"), ","); key != "" && key != "-" {
			keys[field.Names[0].Name] = "`" + key + "`"
		}
	}
	typeName := "result." + spec.Name.Name
	comments[typeName] = oneLine(doc.Text())
	for _, field := range structure.Fields.List {
		text := oneLine(field.Doc.Text() + field.Comment.Text())
		for _, name := range field.Names {
			comments[typeName+"."+name.Name] = exportedName.ReplaceAllStringFunc(text, func(word string) string {
				return cmp.Or(keys[word], word)
			})
		}
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestSchemaDescribesKeysByTheirJSONNames(t *testing.T) {
	definitions := outputSchema(false, resultComments(t))["definitions"].(object)
	key := definitions["Finding"].(object)["properties"].(object)["most_gain"].(object)
	if got, _ := key["description"].(string); !strings.HasPrefix(got, "`most_gain` is ") {
		t.Errorf("most_gain is described as %q", got)
	}
}
