package stack

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var closureSuffix = regexp.MustCompile(`(\.(func|gowrap|deferwrap)?\d+|-range\d+|-fm)+$`)

// Plain removes type arguments from a symbol. They can hold whole struct shapes.
func Plain(symbol string) string {
	if !strings.Contains(symbol, "[") {
		return symbol
	}
	var plain strings.Builder
	depth := 0
	for _, r := range symbol {
		switch {
		case r == '[':
			depth++
		case r == ']':
			depth--
		case depth == 0:
			plain.WriteRune(r)
		}
	}
	return plain.String()
}

// Elided spells type arguments as a dump does, so that a dump and a profile name a function alike.
func Elided(symbol string) string {
	if open, end := strings.IndexByte(symbol, '['), strings.LastIndexByte(symbol, ']'); open > 0 && end > open {
		return symbol[:open] + "[...]" + symbol[end+1:]
	}
	return symbol
}

// Owner is the declared function behind a symbol: no type arguments and no closure suffix.
func Owner(symbol string) string {
	return closureSuffix.ReplaceAllString(Plain(symbol), "")
}

// Split divides a symbol into its import path and the name within that package.
func Split(symbol string) (pkg, name string) {
	symbol = Plain(symbol)
	slash := strings.LastIndexByte(symbol, '/') + 1
	dot := strings.IndexByte(symbol[slash:], '.')
	if dot < 0 {
		return "", symbol
	}
	pkg, name = symbol[:slash+dot], symbol[slash+dot+1:]
	if unescaped, err := url.PathUnescape(pkg); err == nil {
		pkg = unescaped
	}
	return pkg, name
}

// Symbol spells a function as the linker does, which escapes dots in the last path element.
func Symbol(pkg, name string) string {
	var symbol strings.Builder
	slash := strings.LastIndexByte(pkg, '/')
	for i := range len(pkg) {
		if c := pkg[i]; c <= ' ' || c == '%' || c == '"' || c >= 0x7f || (c == '.' && i > slash) {
			fmt.Fprintf(&symbol, "%%%02x", c)
		} else {
			symbol.WriteByte(c)
		}
	}
	return symbol.String() + "." + name
}

var majorVersion = regexp.MustCompile(`[/.]v\d+$`)

// Short is a symbol as a person would say it, as in "api.(*Server).create".
func Short(symbol string) string {
	pkg, name := Split(symbol)
	if pkg == "" {
		return name
	}
	return PackageName(pkg) + "." + name
}

// PackageName is the last element of an import path that is not a major version, as "chi" is of "github.com/go-chi/chi/v5".
func PackageName(importPath string) string {
	importPath = majorVersion.ReplaceAllString(importPath, "")
	return importPath[strings.LastIndexByte(importPath, '/')+1:]
}
