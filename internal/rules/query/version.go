package query

import (
	"cmp"
	"go/version"
)

// Allows reports whether new code in the function's module may use what a release of Go brought, such
// as "go1.18". That goes for the language and the standard library alike, since the module's users
// may build it with the release that its go line names. With no go line, or no go.mod, the go command assumes 1.16.
func (f *Function) Allows(release string) bool {
	// A build constraint can raise the language's version, but says nothing of the module's users.
	module := f.Package.Module
	return module == nil || version.Compare("go"+cmp.Or(module.GoVersion, "1.16"), release) >= 0
}
