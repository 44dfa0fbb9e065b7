package sqltext

import (
	"bytes"
	"embed"
)

// These files also run inside the user's binaries, as part of the standard library, so they keep to Go 1.23.
//
//go:embed access.go normalize.go statement.go token.go
var source embed.FS

// AddTo adds this package to files of the standard library, under the import path prefix + "sqltext",
// and makes those that import it use that path.
func AddTo(library map[string][]byte, prefix string) {
	const ownPath = `"whet.example/whet/internal/formats/sqltext"`
	for name, content := range library {
		library[name] = bytes.ReplaceAll(content, []byte(ownPath), []byte(`"`+prefix+`sqltext"`))
	}
	files, _ := source.ReadDir(".") // embedded files cannot fail
	for _, file := range files {
		library[prefix+"sqltext/"+file.Name()], _ = source.ReadFile(file.Name())
	}
}
