package change

import (
	"go/ast"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// Locate finds the packages that the differing files belong to, or did. It sets Programs, Packages,
// Upgraded and Files, and lists the files that no comparison covers. It checks no types, so that
// the caller can first find out whether the new version builds, and then call Compare.
func Locate(old, changed *source.Program, files []string) *Change {
	c := &Change{
		Programs: [2]*source.Program{old, changed}, Files: gotool.Files{}, paths: files, funcs: map[string]*Func{},
		moved: map[string]bool{}, replaced: map[string]bool{}, reshaped: map[string]bool{}, addedFields: map[string]bool{},
		finders: map[string][]string{}, altered: map[string][]alteration{}, held: map[string]map[string][]alteration{},
		holders: map[string]bool{}, outside: map[*Decl]string{}, depends: map[*Decl]map[ast.Node]dependence{},
	}
	for side := range c.Programs {
		c.Decls[side], c.loaded[side] = map[string]*Decl{}, map[string]*source.Package{}
		c.users[side], c.beneath[side] = map[string][]string{}, map[string][]string{}
	}
	placed := map[string]bool{}
	for _, p := range changed.Graph.Packages {
		if p.Module == nil || p.ForTest != "" || p.Name == "" {
			continue
		}
		sources := sourcesOf(p)
		if before := old.Graph.Package(p.ImportPath); before != nil {
			sources = append(sources, sourcesOf(before)...)
			if before.Dir != p.Dir {
				c.addUpgraded(p)
			}
		}
		for _, path := range files {
			if slices.Contains(sources, path) {
				placed[path] = true
				c.addSource(p, path)
			}
		}
	}
	for _, path := range files {
		if !placed[path] {
			c.listFile(path)
		}
	}
	return c
}

func sourcesOf(p *gotool.Package) []string {
	return p.Files(p.GoFiles, p.CgoFiles, p.CFiles, p.HFiles, p.SFiles, p.EmbedFiles)
}

func (c *Change) addSource(p *gotool.Package, path string) {
	c.addPackage(p)
	if filepath.Ext(path) == ".go" {
		c.Files[path], _ = c.Programs[New].Files.Read(path) // the build tells of one that cannot be read
	}
	c.listSource(p, path)
}

func (c *Change) addPackage(p *gotool.Package) {
	if !slices.Contains(c.Packages, p) {
		c.Packages = append(c.Packages, p)
	}
}

func (c *Change) addUpgraded(p *gotool.Package) {
	c.Upgraded = append(c.Upgraded, p)
	c.moved[p.ImportPath] = true
	c.addUnchecked(result.Unchecked{
		File:   c.Programs[New].Tool.Env.GOMOD,
		Why:    "the module " + p.Module.Path + " is of another version, whose own changes are not compared",
		Remedy: "read its release notes",
	})
}

// loadAffected indexes both versions of the changed packages, and of the packages that import them
// and are in the same module or in one of the user's.
func (c *Change) loadAffected() error {
	graph := c.Programs[New].Graph
	roots := slices.Concat(c.Packages, c.Upgraded)
	for _, p := range graph.Packages {
		if p.Module == nil || p.ForTest != "" || p.Export == "" {
			continue
		}
		affects := func(root *gotool.Package) bool {
			sameModule := p.Module.Path == root.Module.Path && !c.moved[root.ImportPath]
			return (p.Module.Main || sameModule) && graph.Imports([]string{p.ImportPath}, root.ImportPath)
		}
		if !slices.ContainsFunc(roots, affects) {
			continue
		}
		for side := range c.Programs {
			if _, err := c.Load(side, p.ImportPath); err != nil {
				return err
			}
		}
	}
	return nil
}

// moveEmbedded marks the variables that embed files, in each package of which an embedded file differs.
func (c *Change) moveEmbedded() {
	embeds := func(doc *ast.CommentGroup) bool {
		return doc != nil && slices.ContainsFunc(doc.List, func(c *ast.Comment) bool { return strings.HasPrefix(c.Text, "//go:embed") })
	}
	for _, packages := range c.loaded {
		for _, pkg := range packages {
			if !slices.ContainsFunc(pkg.Files(pkg.EmbedFiles), func(path string) bool { return slices.Contains(c.paths, path) }) {
				continue
			}
			for cursor := range pkg.Root.Preorder((*ast.ValueSpec)(nil)) {
				spec := cursor.Node().(*ast.ValueSpec)
				if embeds(spec.Doc) || embeds(cursor.Parent().Node().(*ast.GenDecl).Doc) {
					c.moved[Key(pkg.Info.Defs[spec.Names[0]])] = true
				}
			}
		}
	}
}
