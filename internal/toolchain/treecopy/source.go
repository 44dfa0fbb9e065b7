package treecopy

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"whet.example/whet/internal/base/fspath"
)

// source is what the modules' Go files tell of the files that they need.
type source struct {
	roots []string
	// holdsPackages has each folder of a module that has a package in it or beneath it.
	holdsPackages map[string]bool
	// names has each path element of a string literal or a directive, and above those that follow "..".
	names, above map[string]bool
}

func newSource() source {
	return source{holdsPackages: map[string]bool{}, names: map[string]bool{"testdata": true, "vendor": true}, above: map[string]bool{}}
}

// read scans the Go files beneath dir, which is root or a copy of it.
func (s *source) read(dir, root string) {
	s.roots, s.holdsPackages[root] = append(s.roots, root), true
	// The separator makes the walk enter a root that is a link.
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Clean(path) == dir {
			return nil // a folder that cannot be read is in no build
		}
		name := entry.Name()
		if entry.IsDir() && (name[0] == '.' || name == "vendor" || name == "testdata" || name == "node_modules") {
			return fs.SkipDir
		}
		if !entry.Type().IsRegular() || filepath.Ext(name) != ".go" {
			return nil
		}
		for folder := filepath.Dir(root + path[len(dir):]); !s.holdsPackages[folder]; folder = filepath.Dir(folder) {
			s.holdsPackages[folder] = true
		}
		content, _ := os.ReadFile(path) // the build tells of one that cannot be read
		s.scan(content)
		return nil
	})
}

func (s *source) scan(content []byte) {
	var tokens scanner.Scanner
	tokens.Init(token.NewFileSet().AddFile("", -1, len(content)), content, nil, scanner.ScanComments)
	// The last element is kept from one literal to the next, for filepath.Join("..", "data").
	last := ""
	for _, kind, text := tokens.Scan(); kind != token.EOF; _, kind, text = tokens.Scan() {
		isDirective := kind == token.COMMENT && (strings.HasPrefix(text, "//go:embed") || strings.Contains(text, "#cgo") || strings.Contains(text, "#include"))
		if kind != token.STRING && !isDirective {
			continue
		}
		separators := "\"`/\\"
		if isDirective {
			separators += " \t\r\n:"
		}
		for element := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			s.names[element] = true
			if strings.HasSuffix(last, "..") && element != ".." {
				s.above[element] = true
			}
			last = element
		}
	}
}

// around lists what lies outside a module and is copied with it.
func (s *source) around(root string) (paths []string) {
	// Outside a repository, the folders far above are more likely the system's than the project's.
	const mostLevels = 2
	top := repositoryOf(root)
	if top != "" && top != root && !isLarger(top, mostUnnamed) {
		paths = append(paths, top)
	}
	for level, dir := 0, root; dir != filepath.Dir(dir) && (level < mostLevels || (top != "" && dir != top && fspath.Contains(top, dir))); level++ {
		child := dir
		dir = filepath.Dir(dir)
		entries, _ := os.ReadDir(dir) // a test could not list it either
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); s.above[entry.Name()] && path != child {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func repositoryOf(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if fspath.HasEntry(filepath.Join(dir, ".git")) {
			return dir
		}
	}
	return ""
}
