package instrument

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/proof/change"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// probes collects the edits to one version. Insertions at one place stay in the order of their making.
type probes struct {
	edits map[*source.File][]edit.Edit
	funcs map[*source.Func]bool // those that have a probe
}

// probe returns the files of one version that have probes. Go's own coverage cannot serve, since
// -cover ignores -overlay.
func (p *planner) probe(side int) (gotool.Files, error) {
	all := probes{edits: map[*source.File][]edit.Edit{}, funcs: map[*source.Func]bool{}}
	// Exiting is deferred first, so that it runs after all else that main defers.
	for _, path := range p.programPaths() {
		if main := p.Decls[side][path+".main"]; main != nil && main.Func != nil {
			all.statement(main.Func, main.Func.Decl.Body.Lbrace+1, fmt.Sprintf("%s.Starting(); defer %[1]s.Exiting();", harnessAlias))
		}
	}
	for _, o := range p.ops {
		if fn := o.funcs[side]; fn != nil {
			all.recordCalls(fn, o)
		}
	}
	all.reportSites(p.Sites, side)
	for fn := range all.funcs {
		all.allowStackGrowth(fn)
	}

	files := gotool.Files{}
	for file := range all.edits {
		all.insert(file, file.Syntax.Name.End(), "; "+harnessImport)
		var err error
		if files[file.Path], err = edit.Apply(file.Content, all.edits[file]); err != nil {
			return nil, fmt.Errorf("putting probes in %s: %w", file.Path, err)
		}
	}
	return files, nil
}

func (p *planner) programPaths() []string {
	var paths []string
	for _, program := range p.options.Programs {
		paths = append(paths, program.Path())
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (all probes) replace(file *source.File, start, end token.Pos, text string) {
	all.edits[file] = append(all.edits[file], edit.Edit{Start: file.Offset(start), End: file.Offset(end), New: text})
}

func (all probes) insert(file *source.File, at token.Pos, text string) {
	all.replace(file, at, at, text)
}

func (all probes) statement(fn *source.Func, at token.Pos, text string) {
	all.funcs[fn] = true
	all.insert(fn.File, at, text)
}

// reportSites makes each site of one version report that it runs.
func (all probes) reportSites(sites []change.Site, side int) {
	// Functions that name one variable share the sites in its literals, and an if can have only one else.
	type place struct {
		file          *source.File
		pos           token.Pos
		before, after string
	}
	var places []place
	calls := map[place]string{}
	for i, site := range sites {
		if site.Side != side {
			continue
		}
		at := place{site.File, site.Pos, site.Before, site.After}
		if calls[at] == "" {
			places = append(places, at)
		}
		calls[at] += fmt.Sprintf("%s.Reach(%d);", harnessAlias, i)
		if fn := site.Func.Versions[side]; fn != nil {
			all.funcs[fn] = true
		}
	}
	for _, at := range places {
		all.insert(at.file, at.pos, at.before+calls[at]+at.after)
	}
}

// recordCalls makes a function report what it is given and what it returns.
func (all probes) recordCalls(fn *source.Func, o *op) {
	decl := fn.Decl
	args := all.name(fn.File, decl.Recv, "whetReceiver")
	if o.byPointer {
		receiver := fn.Package.Info.TypeOf(decl.Recv.List[0].Type)
		if _, isPointer := types.Unalias(receiver).(*types.Pointer); !isPointer {
			args[0] = "&" + args[0] // as the other version takes it
		}
	}
	args = slices.Concat([]string{fmt.Sprint(o.id)}, args, all.name(fn.File, decl.Type.Params, "whetParam"))

	// A single result without a name has no parentheses yet.
	results := decl.Type.Results
	bare := results != nil && !results.Opening.IsValid()
	if bare {
		all.insert(fn.File, results.Pos(), "(")
	}
	returned := all.name(fn.File, results, "whetResult")
	if bare {
		all.insert(fn.File, results.End(), ")")
	}
	all.statement(fn, decl.Body.Lbrace+1, fmt.Sprintf(
		"if %s.Watched(%d) { whetCall := %[1]s.Enter(%[3]s); defer func() { whetCall.Exit(%s) }() };",
		harnessAlias, o.id, strings.Join(args, ", "), strings.Join(returned, ", ")))
}

// name returns the names in a list, which may be nil. It gives one to each entry that has none or a blank.
func (all probes) name(file *source.File, list *ast.FieldList, prefix string) []string {
	if list == nil {
		return nil
	}
	var names []string
	for _, field := range list.List {
		if len(field.Names) == 0 {
			made := fmt.Sprint(prefix, len(names))
			all.insert(file, field.Type.Pos(), made+" ")
			names = append(names, made)
		}
		for _, id := range field.Names {
			name := id.Name
			if name == "_" {
				name = fmt.Sprint(prefix, len(names))
				all.replace(file, id.Pos(), id.End(), name)
			}
			names = append(names, name)
		}
	}
	return names
}

// allowStackGrowth turns a //go:nosplit line into a plain comment. With probes the function's
// frame may pass the small limit that the linker sets for those.
func (all probes) allowStackGrowth(fn *source.Func) {
	// A directive holds for the next declaration, even after an empty line.
	from := fn.File.Syntax.Name.End()
	for _, decl := range fn.File.Syntax.Decls {
		if decl.End() <= fn.Decl.Pos() {
			from = decl.End()
		}
	}
	for _, group := range fn.File.Syntax.Comments {
		if group.Pos() < from || group.Pos() > fn.Decl.Pos() {
			continue
		}
		for _, comment := range group.List {
			if strings.HasPrefix(comment.Text, "//go:nosplit") {
				all.insert(fn.File, comment.Pos()+token.Pos(len("//")), " ")
			}
		}
	}
}
