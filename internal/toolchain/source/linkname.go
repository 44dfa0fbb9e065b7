package source

import (
	"bytes"
	"slices"
)

// HasLinkname reports whether a go:linkname directive may make a private function or variable known to other packages.
func (pkg *Package) HasLinkname(name string) bool {
	return slices.ContainsFunc(pkg.Syntax, func(file *File) bool { return bytes.Contains(file.Content, []byte("//go:linkname "+name)) })
}
