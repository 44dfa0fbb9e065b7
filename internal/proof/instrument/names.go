package instrument

import (
	"strings"

	"golang.org/x/mod/module"
)

// Matches reports whether the user means a function by a name, such as Search, Index.Find,
// (*Index).Find or pkg.Search. declName is as in source.DeclName. The package may be given by its
// import path or by the last elements of that.
func Matches(name, pkgPath, declName string) bool {
	plain := strings.NewReplacer("(", "", ")", "", "*", "")
	name, declName = plain.Replace(strings.TrimSpace(name)), plain.Replace(declName)
	if name == declName {
		return true
	}
	pkg, ok := strings.CutSuffix(name, "."+declName)
	if !ok {
		return false
	}
	unversioned, _, _ := module.SplitPathVersion(pkgPath)
	return strings.HasSuffix("/"+pkgPath, "/"+pkg) || strings.HasSuffix("/"+unversioned, "/"+pkg)
}
