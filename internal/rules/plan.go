package rules

import (
	"bytes"
	"cmp"
	"errors"
	"go/format"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ast/astutil"

	"whet.example/whet/internal/analysis/effects"
	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/rules/engine"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// minSiteShare is the cost below which a site is cold, and is left as it is.
const minSiteShare = 0.002

// Plan rewrites the hit's safe sites. The plan is nil if there are none.
func (h *Hit) Plan(names Names) (*Plan, []Refusal) { return h.plan(names, false) }

// Forecast is Plan for a diagnosis, which has to be quick. It looks only at the packages that the
// workload is built from, so Plan may still withhold what it offers.
func (h *Hit) Forecast() (plan *Plan, refusals []Refusal) {
	if h.Func == nil {
		return h.Plan(Names{})
	}
	effects.WithinBuild(h.Func.Package.Program, func() { plan, refusals = h.Plan(Names{}) })
	return plan, refusals
}

// PlanOnRequest is Plan for a fix that the user has named. It also makes the rewrites that can change
// behaviour, in a way that the plan's caveat states.
func (h *Hit) PlanOnRequest(names Names) (*Plan, []Refusal) { return h.plan(names, true) }

// Heaviest returns the hit with only its heaviest site, or nil if a plan would mend no other anyway.
func (h *Hit) Heaviest() *Hit {
	if len(h.sites) < 2 || h.sites[1].weight() < minSiteShare {
		return nil
	}
	narrowed := *h
	narrowed.sites = h.sites[:1]
	return &narrowed
}

func (h *Hit) plan(names Names, requested bool) (*Plan, []Refusal) {
	if !h.Rule.Rewrites() {
		return nil, nil
	}
	if reason := h.untouchable(); reason != "" {
		return nil, []Refusal{{Reason: reason}}
	}
	var sites []*engine.Site
	for _, s := range h.sites {
		if s.weight() >= minSiteShare || s == h.sites[0] {
			sites = append(sites, s.Site)
		}
	}
	plans, refusals := engine.Rewrite(h.Func, sites, names, requested)
	var plan *Plan
	var broken error
	for _, p := range plans {
		switch err := h.compiles(p); {
		case err != nil:
			broken = cmp.Or(broken, err)
		case plan == nil:
			plan = p
		default:
			plan.Variants = append(plan.Variants, p)
		}
	}
	if plan != nil {
		names.Take(plan)
	} else if broken != nil {
		refusals = append(refusals, Refusal{Reason: "the rewrite would not compile here: " + broken.Error()})
	}
	return plan, refusals
}

// untouchable gives the reason, if there is one, that no rule may rewrite the hit's function.
func (h *Hit) untouchable() string {
	if h.Func == nil {
		return "the code is not in a declared function whose source whet can read"
	}
	if reason := engine.Untouchable(h.Func); reason != "" || len(h.sites) > 0 {
		return reason
	}
	return "the value is made in another function, or in a form that has no safe rewrite"
}

// compiles type-checks the packages that a plan changes, without their tests.
func (h *Hit) compiles(plan *Plan) error {
	program := h.Func.Package.Program
	files, err := Apply(program, []*Plan{plan})
	if err != nil {
		return err
	}
	changed := program.With(files)
	for _, part := range plan.Parts {
		meta := changed.LocateFile(part.File).Package
		if meta == nil || strings.HasSuffix(part.File, "_test.go") {
			continue
		}
		pkg, err := changed.Check(meta)
		if err != nil {
			return err
		}
		if pkg.Err != nil {
			_, message, _ := strings.Cut(pkg.Err.Error(), ": ") // the position is in a file that no one will see
			return errors.New(message)
		}
	}
	return nil
}

// Apply returns the files that the plans change or add, formatted and with their imports in order.
// It fails if two plans edit the same text.
func Apply(program *source.Program, plans []*Plan) (gotool.Files, error) {
	merged, declared := map[string]*engine.Part{}, Names{}
	for _, plan := range plans {
		for _, p := range plan.Parts {
			all := cmp.Or(merged[p.File], &engine.Part{File: p.File, Header: p.Header})
			all.Edits, all.Imports = append(all.Edits, p.Edits...), append(all.Imports, p.Imports...)
			for _, field := range p.Fields {
				if !slices.Contains(all.Edits, field) {
					all.Edits = append(all.Edits, field)
				}
			}
			for _, h := range p.Helpers {
				if key := filepath.Dir(p.File) + "/" + h.Name; !declared[key] {
					all.Helpers, declared[key] = append(all.Helpers, h), true
				}
			}
			merged[p.File] = all
		}
	}
	files := gotool.Files{}
	for path, p := range merged {
		original, err := program.Parse(path)
		if p.Header != "" && errors.Is(err, fs.ErrNotExist) {
			original, err = program.With(gotool.Files{path: []byte(p.Header)}).Parse(path)
		}
		if err != nil {
			return nil, err
		}
		if files[path], err = apply(original, p); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func apply(original *source.File, p *engine.Part) ([]byte, error) {
	edited, err := edit.Apply(original.Content, p.Edits)
	if err != nil {
		return nil, err
	}
	for _, h := range p.Helpers {
		edited = append(edited, "\n\n"+h.Code+"\n"...)
	}
	if edited, err = mendImports(edited, p.Imports); err != nil {
		return nil, err
	}
	base, err := format.Source(original.Content)
	if err != nil {
		return nil, err
	}
	// A file that gofmt would change keeps its own look outside the fix, if that can be done.
	rebased := edit.Rebase(original.Content, base, edited)
	if again, err := format.Source(rebased); err == nil && bytes.Equal(again, edited) {
		return rebased, nil
	}
	return edit.Rebase(original.Content, original.Content, edited), nil
}

// mendImports adds the imports that the new code needs, drops the standard ones that it no
// longer uses, and formats the file.
func mendImports(content []byte, needed []string) ([]byte, error) {
	fset := token.NewFileSet()
	// Without object resolution, a local variable could not be told from an import of its name.
	file, err := parser.ParseFile(fset, "", content, parser.ParseComments)
	if err != nil {
		return nil, err
	}
	for _, importPath := range needed {
		astutil.AddImport(fset, file, importPath)
	}
	for _, spec := range slices.Clone(file.Imports) {
		importPath, _ := strconv.Unquote(spec.Path.Value) // it parsed
		if (slices.Contains(removable, importPath) || slices.Contains(needed, importPath)) && !astutil.UsesImport(file, importPath) {
			name := ""
			if spec.Name != nil {
				name = spec.Name.Name
			}
			astutil.DeleteNamedImport(fset, file, name, importPath)
		}
	}
	var out bytes.Buffer
	if err := format.Node(&out, fset, file); err != nil {
		return nil, err
	}
	return format.Source(out.Bytes())
}

// removable lists the imports that a rewrite can leave unused, and whose loading has no effect.
var removable = []string{
	"bufio", "bytes", "cmp", "container/list", "encoding/binary", "encoding/hex", "errors", "fmt", "io", "io/ioutil", "log", "maps", "math",
	"net/url", "os", "path", "path/filepath", "reflect", "regexp", "slices", "sort", "strconv", "strings", "sync", "time", "unicode", "unicode/utf8",
}
