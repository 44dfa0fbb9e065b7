package clone

import (
	"reflect"
	"slices"
	"strings"
)

// A handle is a struct that stands for something that cannot be copied, such as a connection, or that never changes,
// such as a compiled pattern. A pointer to one is shared. Every struct of the standard library is a handle unless
// this file lists it as plain data.

// plainPackages hold plain data, and so do the packages beneath them.
var plainPackages = []string{
	"archive", "bufio", "bytes", "compress", "container", "encoding", "go/ast", "go/scanner", "go/token", "hash",
	"image", "index", "io", "math", "mime", "net/mail", "net/netip", "net/textproto", "net/url", "regexp/syntax", "sort",
	"strings", "sync", "testing/fstest", "testing/iotest", "text/scanner", "text/tabwriter", "time",

	"crypto/hmac", "crypto/md5", "crypto/sha1", "crypto/sha256", "crypto/sha3", "crypto/sha512",
	"crypto/internal/fips140/hmac", "crypto/internal/fips140/sha256", "crypto/internal/fips140/sha3",
	"crypto/internal/fips140/sha512", "internal/chacha8rand",
}

// plainTypes are the plain structs of the other standard packages.
var plainTypes = map[string][]string{
	"context": {"valueCtx", "withoutCancelCtx"},
	"database/sql": {
		"NamedArg", "Null", "NullBool", "NullByte", "NullFloat64", "NullInt16", "NullInt32", "NullInt64", "NullString",
		"NullTime", "TxOptions",
	},
	"go/types":          {"Info"},
	"log/slog":          {"Attr", "Record"},
	"net":               {"IPAddr", "IPNet", "TCPAddr", "UDPAddr", "UnixAddr"},
	"net/http":          {"Cookie", "Request", "Response", "maxBytesReader"},
	"net/http/httptest": {"ResponseRecorder"},
}

// handleTypes are the handles of the plain packages.
var handleTypes = map[string][]string{
	"io":      {"PipeReader", "PipeWriter", "pipe"},
	"strings": {"Replacer"},
	"time":    {"Location", "Ticker", "Timer"},
}

// resourcePackages are the standard packages whose handles stand for a resource, and not for a constant value.
var resourcePackages = []string{"crypto/tls", "database/sql", "io", "log", "net", "os", "testing"}

// looksStandard applies the go command's rule that only standard import paths have no dot in their first element.
func looksStandard(pkgPath string) bool {
	first, _, _ := strings.Cut(pkgPath, "/")
	return pkgPath != "main" && !strings.Contains(first, ".")
}

func isStandard(pkgPath string) bool { return pkgPath != "" && !Own(pkgPath) && Standard(pkgPath) }

func within(pkgPath string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		return pkgPath == root || strings.HasPrefix(pkgPath, root+"/")
	})
}

// declaringPackage returns the package that wrote a struct's fields. For "type file os.File", that is os.
func declaringPackage(t reflect.Type) string {
	for i := range t.NumField() {
		if pkgPath := t.Field(i).PkgPath; pkgPath != "" {
			return pkgPath
		}
	}
	return t.PkgPath()
}

// baseName returns a type's name without its type arguments.
func baseName(t reflect.Type) string {
	name, _, _ := strings.Cut(t.Name(), "[")
	return name
}

func isStandardHandle(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	pkgPath := declaringPackage(t)
	if !isStandard(pkgPath) {
		return false
	}
	if within(pkgPath, plainPackages) {
		return slices.Contains(handleTypes[pkgPath], baseName(t))
	}
	return !slices.Contains(plainTypes[pkgPath], baseName(t))
}

// isLibraryHandle reports whether t is a dependency's struct that manages a resource, as a connection pool does.
func isLibraryHandle(t reflect.Type) bool {
	pkgPath := declaringPackage(t)
	if pkgPath == "" || Own(pkgPath) || Standard(pkgPath) {
		return false
	}
	return holdsResource(t)
}

// holdsResource reports whether a value of type t is a resource, or has one among its fields.
func holdsResource(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Chan:
		return true
	case reflect.UnsafePointer:
		// What it points to stays shared, so a copy of the fields that describe it would soon be out of date.
		return true
	case reflect.Interface:
		return t.PkgPath() == "net" && slices.Contains([]string{"Conn", "Listener", "PacketConn"}, t.Name())
	case reflect.Pointer:
		return isResource(t.Elem())
	case reflect.Array:
		return t.Len() > 0 && holdsResource(t.Elem())
	case reflect.Struct:
		if isStandard(declaringPackage(t)) {
			return isResource(t)
		}
		for i := range t.NumField() {
			if holdsResource(t.Field(i).Type) {
				return true
			}
		}
	}
	return false
}

func isResource(t reflect.Type) bool {
	if t == condType {
		return true
	}
	if !isStandardHandle(t) {
		return false
	}
	if t.PkgPath() == "time" {
		return t.Name() != "Location"
	}
	return within(t.PkgPath(), resourcePackages)
}
