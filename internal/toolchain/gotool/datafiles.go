package gotool

import (
	"go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// mayRead reports whether a package's source names one of some data files, so that it may read the
// file as it runs. A string must hold the file's name, or the way to its folder from dir, the package's own.
func (p *Package) mayRead(dir string, files []string) bool {
	if len(files) == 0 {
		return false
	}
	words := p.pathWords()
	return slices.ContainsFunc(files, func(file string) bool {
		rel, err := filepath.Rel(dir, file)
		if err != nil {
			return false
		}
		parts := strings.Split(filepath.ToSlash(rel), "/")
		first := slices.IndexFunc(parts, func(part string) bool { return part != ".." })
		return words[filepath.Base(file)] || (first >= 0 && words[parts[first]] && (first == 0 || words[".."]))
	})
}

// pathWords cuts each string literal of a package's Go files at its slashes.
func (p *Package) pathWords() map[string]bool {
	words := map[string]bool{}
	for _, path := range p.Files(p.GoFiles, p.CgoFiles) {
		source, _ := os.ReadFile(path) // the build reports a file that cannot be read
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			text, err := strconv.Unquote(literal)
			if kind != token.STRING || err != nil || slices.Contains(p.Imports, text) {
				continue
			}
			for word := range strings.SplitSeq(text, "/") {
				words[word] = true
			}
		}
	}
	return words
}
