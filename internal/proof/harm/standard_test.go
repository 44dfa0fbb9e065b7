package harm

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// An encoder calls whichever of these methods a value has, so a release that adds one opens a way to
// the user's code that no call names.
func TestEveryMethodThatAnEncoderLooksForIsFollowed(t *testing.T) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	lookedFor, found := regexp.MustCompile(`^\w*([mM]arshaler\w*|Appender)$|^Gob`), 0
	err = filepath.WalkDir(filepath.Join(strings.TrimSpace(string(goroot)), "src", "encoding"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for n := range ast.Preorder(file) {
			spec, ok := n.(*ast.TypeSpec)
			if !ok || !spec.Name.IsExported() || !lookedFor.MatchString(spec.Name.Name) {
				continue
			}
			iface, ok := spec.Type.(*ast.InterfaceType)
			if !ok {
				continue
			}
			for _, method := range iface.Methods.List {
				for _, name := range method.Names {
					if found++; !slices.Contains(encoding, name.Name) {
						t.Errorf("%s: %s.%s is not among the encoding methods", path, spec.Name, name)
					}
				}
			}
		}
		return nil
	})
	if err != nil || found < 15 {
		t.Errorf("%d methods were found, with error %v", found, err)
	}
}
