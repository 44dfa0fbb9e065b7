package view

import (
	"slices"
	"strings"

	"whet.example/whet/internal/formats/stack"
)

// packageOf counts the runtime's assembly, whose names have no package, as the runtime's.
func packageOf(f stack.Function) string {
	pkg, _ := stack.Split(f.Name)
	switch {
	case pkg != "":
		return pkg
	case strings.HasSuffix(f.File, ".s"):
		return "runtime"
	}
	return "(not Go)"
}

// moduleOf tells a module by the version in its path. The main module and vendored code have none.
func moduleOf(f stack.Function, known []string) string {
	if module, _, _ := stack.Versioned(stack.Frame{Function: f.Name, File: f.File}); module != "" && !strings.HasPrefix(module, "golang.org/toolchain") {
		return module
	}
	pkg := packageOf(f)
	longest := ""
	for _, module := range known {
		if len(module) > len(longest) && strings.HasPrefix(pkg+"/", module+"/") {
			longest = module
		}
	}
	switch elements := strings.Split(pkg, "/"); {
	case longest != "":
		return longest
	case pkg == "(not Go)":
		return pkg
	case stack.IsStandard(stack.Frame{Function: f.Name}):
		return "std"
	case strings.Contains("/"+f.File, "/vendor/"):
		length := 2
		if slices.Contains([]string{"github.com", "gitlab.com", "bitbucket.org", "golang.org"}, elements[0]) {
			length = 3
		}
		return strings.Join(elements[:min(length, len(elements))], "/")
	case pkg == "main" && len(known) > 0:
		return known[0]
	}
	return "(main module)"
}
