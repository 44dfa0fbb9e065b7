// Package agent profiles a program with no edit to it: it lays a small package over the build,
// and then tells that package what to capture.
package agent

import (
	"bytes"
	"embed"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/toolchain/gotool"
)

//go:embed inside
var source embed.FS

// internals is what inside/runtime.go assumes of a toolchain, by file.
var internals = map[string]*regexp.Regexp{
	"internal/runtime/exithook/hooks.go": regexp.MustCompile(`(?s)type Hook struct {\s+F +func\(\)[^\n]*\s+RunOnFailure bool[^\n]*\s+}.*func Add\(h Hook\) {`),
	"runtime/proc.go":                    regexp.MustCompile(`var forcegcperiod int64 `),
}

// SeesExit reports whether, with this toolchain, the agent can save its last data as the program exits.
func SeesExit(goroot string) bool {
	for name, declaration := range internals {
		if content, err := os.ReadFile(filepath.Join(goroot, "src", name)); err != nil || !declaration.Match(content) {
			return false
		}
	}
	return true
}

// InTests adds the agent to a variant of a package's test binary.
func InTests(tool *gotool.Tool, graph *gotool.Graph, p *gotool.Package, v gotool.Variant) gotool.Variant {
	_, v = add(tool, graph, p, v, stack.AgentPackage+"_test.go")
	return v
}

// InProgram adds the agent to a variant of a main package.
func InProgram(tool *gotool.Tool, graph *gotool.Graph, main *gotool.Package, v gotool.Variant) (gotool.Variant, error) {
	importPath, v := add(tool, graph, main, v, stack.AgentPackage+".go")
	for _, p := range graph.Packages {
		profiles := slices.Contains(p.Imports, "runtime/pprof") || slices.Contains(p.Imports, "runtime/trace")
		if p.Module == nil || p.ForTest != "" || !profiles || !graph.Imports([]string{main.ImportPath}, p.ImportPath) {
			continue
		}
		for _, path := range p.Files(p.GoFiles, p.CgoFiles) {
			content, err := v.Files.Read(path)
			if err != nil {
				return v, err
			}
			if rerouted := reroute(content, importPath); rerouted != nil {
				v.Files[path] = rerouted
				if tool.MakePrivate(p.Module) != nil {
					delete(v.Files, path) // its own profiling will then fail, and say so
				}
			}
		}
	}
	return v, tool.MakePrivate(main.Module)
}

func add(tool *gotool.Tool, graph *gotool.Graph, p *gotool.Package, v gotool.Variant, file string) (string, gotool.Variant) {
	importPath, files := graph.Virtual(p, stack.AgentPackage, source, "inside")
	if !SeesExit(tool.Env.GOROOT) {
		for path := range files {
			if filepath.Base(path) == "runtime.go" {
				files[path], _ = source.ReadFile("inside/fallback.go.txt") // it is embedded
			}
		}
	}
	files[filepath.Join(p.Dir, file)] = fmt.Appendf(nil, "package %s\n\nimport _ %q\n", p.Name, importPath)
	v.Files, v.Linkname = v.Files.With(files), true
	return importPath, v
}

// SaveWithStats returns a file that makes the agent call Save(path) in another package whenever it saves its statistics.
func SaveWithStats(graph *gotool.Graph, p *gotool.Package, importPath, path string) gotool.Files {
	const code = "package inside\n\nimport other %q\n\nfunc init() { withStats = func() { other.Save(%q) } }\n"
	return AddFile(graph, p, "withstats.go", fmt.Appendf(nil, code, importPath, path))
}

// AddFile returns a file that lies in the agent's package, which is called inside, in a build of p.
func AddFile(graph *gotool.Graph, p *gotool.Package, name string, content []byte) gotool.Files {
	_, files := graph.Virtual(p, stack.AgentPackage, source, "inside")
	dir := filepath.Dir(slices.Collect(maps.Keys(files))[0])
	return gotool.Files{filepath.Join(dir, name): content}
}

// standIns are the agent's functions for those that only one caller can use at a time.
var standIns = map[string]map[string]string{
	`"runtime/pprof"`: {"StartCPUProfile": "StartCPUProfile", "StopCPUProfile": "StopCPUProfile"},
	`"runtime/trace"`: {"Start": "StartTrace"},
}

// reroute makes a file that starts a profiler share it with the agent. Every line stays where it
// is. It returns nil for any other file.
func reroute(content []byte, importPath string) []byte {
	if !bytes.Contains(content, []byte("runtime/pprof")) && !bytes.Contains(content, []byte("runtime/trace")) {
		return nil
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", content, 0)
	if err != nil {
		return nil // the compiler will say why
	}
	offset := func(pos token.Pos) int { return int(pos - file.FileStart) }
	var edits []edit.Edit
	for _, spec := range file.Imports {
		name := filepath.Base(spec.Path.Value[1 : len(spec.Path.Value)-1])
		if spec.Name != nil {
			name = spec.Name.Name
		}
		for n := range ast.Preorder(file) {
			sel, ok := n.(*ast.SelectorExpr)
			if !ok || standIns[spec.Path.Value][sel.Sel.Name] == "" {
				continue
			}
			// A name that the file itself declares is resolved, and is not the package.
			if id, ok := sel.X.(*ast.Ident); ok && id.Name == name && id.Obj == nil {
				edits = append(edits,
					edit.Edit{Start: offset(sel.Pos()), End: offset(sel.End()), New: stack.AgentPackage + "_." + standIns[spec.Path.Value][sel.Sel.Name]},
					edit.Edit{Start: len(content), End: len(content), New: fmt.Sprintf("\nvar _ = %s.%s\n", name, sel.Sel.Name)})
			}
		}
	}
	if len(edits) == 0 {
		return nil
	}
	at := offset(file.Name.End())
	rerouted, _ := edit.Apply(content, append(edits, edit.Edit{Start: at, End: at, New: fmt.Sprintf("; import %s_ %q", stack.AgentPackage, importPath)})) // they cannot overlap
	return rerouted
}
