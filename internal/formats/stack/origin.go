package stack

import (
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// This file tells whose code a frame is, from its names alone.

// Versioned divides the path of a dependency's file, as the module cache or -trimpath spells it.
func Versioned(f Frame) (modulePath, version, file string) {
	before, after, _ := strings.Cut(strings.ReplaceAll(f.File, `\`, "/"), "@v")
	version, file, _ = strings.Cut(after, "/")
	if file == "" || !semver.IsValid("v"+version) {
		return "", "", ""
	}
	host, _, _ := strings.Cut(f.Function, "/")
	if at := strings.LastIndex(before, "/pkg/mod/"); at >= 0 {
		before = before[at+len("/pkg/mod/"):]
	} else if at := strings.Index(before, "/"+host+"/"); at >= 0 && strings.Contains(host, ".") {
		before = before[at+1:]
	}
	return unescape(before), unescape("v" + version), file
}

// unescape undoes the module cache's spelling of capitals, which -trimpath does not use.
func unescape(text string) string {
	parts := strings.Split(text, "!")
	for i, part := range parts[1:] {
		parts[i+1] = strings.ToUpper(part[:min(1, len(part))]) + part[min(1, len(part)):]
	}
	return strings.Join(parts, "")
}

// standardRoots are the first elements of the standard library's import paths. A dot does not
// tell: a module may be called "shop".
var standardRoots = strings.Fields(`archive bufio bytes cmp compress container context crypto database debug embed encoding errors expvar
	flag fmt go hash html image index internal io iter log maps math mime net os path plugin reflect regexp runtime simd slices sort strconv
	strings structs sync syscall testing text time unicode unique unsafe uuid vendor weak`)

// IsStandard tells by its name whether a function is the standard library's.
func IsStandard(f Frame) bool {
	importPath, _ := Split(f.Function)
	root, _, _ := strings.Cut(importPath, "/")
	return root == "" || slices.Contains(standardRoots, root) || strings.HasPrefix(root, "type:")
}

// AgentPackage is the last element of the import path of the agent that whet adds to a program.
const AgentPackage = "whetagent"

// HookPrefix begins the import paths of the packages that the hooks in a service's libraries call.
const HookPrefix = "whetrequests/"

// InAgent reports whether a function is the agent's, or one that a hook calls.
func InAgent(function string) bool {
	return strings.Contains(function, "/"+AgentPackage+".") || strings.HasPrefix(function, HookPrefix)
}
