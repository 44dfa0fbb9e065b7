package html

import (
	"path"
	"path/filepath"
	"strings"

	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
)

// origin is whose code a function is, which gives its colour.
type origin int

const (
	own origin = iota
	dependency
	standard
	goRuntime
	noCode // it stands for a workload, or for calls that were dropped
	madeUp // a route, or the way in which a request spent its time
)

// functions numbers every function on the page, so that choosing one in a view chooses it in all.
type functions struct {
	Names   []string `json:"names"`
	Labels  []string `json:"labels"`
	Origins []origin `json:"origins"`

	declared []stack.Function // as the first profile that has each says
	ids      map[string]int32
}

// lighter stands for the calls that a tree has no room for.
const lighter = "(lighter calls)"

func (fs *functions) id(f stack.Function) int32 {
	if id, ok := fs.ids[f.Name]; ok {
		return id
	}
	return fs.add(f.Name, f, stack.Short(f.Name), originOf(stack.Frame{Function: f.Name, File: f.File}))
}

// placeholder numbers a box that is no function.
func (fs *functions) placeholder(name string) int32 {
	if id, ok := fs.ids[placeholderKey(name)]; ok {
		return id
	}
	return fs.add(placeholderKey(name), stack.Function{Name: name}, name, noCode)
}

// placeholderKey keeps such a box apart from a function of the same name.
func placeholderKey(name string) string { return "\x00" + name }

func (fs *functions) add(key string, f stack.Function, label string, o origin) int32 {
	if fs.ids == nil {
		fs.ids = map[string]int32{}
	}
	id := int32(len(fs.Names))
	fs.ids[key], fs.declared = id, append(fs.declared, f)
	fs.Names, fs.Labels, fs.Origins = append(fs.Names, f.Name), append(fs.Labels, label), append(fs.Origins, o)
	return id
}

// of returns the functions that a finding can be in: its declaration, and the closures in that.
// A closure of a function that was inlined is named after the caller too, so it is told by its file.
func (fs *functions) of(f result.Finding) (ids []int32) {
	owner := stack.Owner(f.Function)
	_, local := stack.Split(owner)
	for id, d := range fs.declared {
		if f.Function == "" || !strings.Contains(d.Name, local[strings.LastIndexByte(local, '.')+1:]) {
			continue
		}
		if its := stack.Owner(d.Name); its == owner || (its != stack.Plain(d.Name) && strings.HasSuffix(its, "."+local) && path.Base(d.File) == filepath.Base(f.File)) {
			ids = append(ids, int32(id))
		}
	}
	return ids
}

// placeStubs gives each stub that cgo wrote the origin of its package, since its own file has no folder to tell by.
func (fs *functions) placeStubs() {
	isStub := func(f stack.Function) bool { return path.Base(f.File) == "_cgo_gotypes.go" }
	byPackage := map[string]origin{}
	for id, f := range fs.declared {
		if pkg, _ := stack.Split(f.Name); f.File != "" && !isStub(f) {
			byPackage[pkg] = fs.Origins[id]
		}
	}
	for id, f := range fs.declared {
		pkg, _ := stack.Split(f.Name)
		if o, known := byPackage[pkg]; known && isStub(f) {
			fs.Origins[id] = o
		}
	}
}

func originOf(f stack.Frame) origin {
	pkg, _ := stack.Split(f.Function)
	module, _, _ := stack.Versioned(f)
	switch isStandard := stack.IsStandard(f); {
	case pkg == "runtime" || stack.InAgent(f.Function) || (isStandard && (pkg == "" || strings.HasPrefix(pkg, "internal/runtime/"))):
		return goRuntime
	case isStandard:
		return standard
	case module != "" || strings.Contains(filepath.ToSlash(f.File), "/vendor/"):
		return dependency
	}
	return own
}

// shortPath spells a function's file without the folders of the machine that built it, where those can be told.
func (r *Report) shortPath(function, file string) string {
	frame := stack.Frame{Function: function, File: file}
	if rel, inside := fspath.Within(r.Root, file); inside && r.Root != "" {
		file = filepath.ToSlash(rel)
	} else if module, version, rest := stack.Versioned(frame); module != "" {
		file = module + "@" + version + "/" + rest
	} else if at := strings.LastIndex(file, "/src/"); at >= 0 && stack.IsStandard(frame) {
		file = file[at+len("/src/"):]
	}
	return file
}
