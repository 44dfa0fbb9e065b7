package gotool

import (
	"go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/base/fspath"
)

// MayRead returns those of some data files that a package's source names, so that it may read them as
// it runs. A string must hold the file's name or a pattern for it, or the way to its folder. That way
// starts at dir, the package's own, or at one of workDirs, in which a program runs.
func (p *Package) MayRead(dir string, workDirs, files []string) []string {
	if len(files) == 0 {
		return nil
	}
	words := p.pathWords()
	var patterns []string
	for word := range words {
		if strings.Contains(word, "*.") {
			patterns = append(patterns, word)
		}
	}
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		name := filepath.Base(file)
		if words[name] || namesWay(words, dir, file) {
			return false
		}
		if folder := filepath.Dir(file); folder == dir || slices.Contains(workDirs, folder) {
			return !slices.ContainsFunc(patterns, func(pattern string) bool {
				matches, _ := filepath.Match(pattern, name) // a string that is no pattern matches nothing
				return matches
			})
		}
		return !slices.ContainsFunc(workDirs, func(from string) bool { return namesEveryFolder(words, from, file) })
	})
}

// namesWay reports whether the words hold the first step down on the way from dir to a file.
func namesWay(words map[string]bool, dir, file string) bool {
	rel, err := filepath.Rel(dir, file)
	if err != nil {
		return false
	}
	parts := strings.Split(filepath.ToSlash(rel), "/")
	first := slices.IndexFunc(parts, func(part string) bool { return part != ".." })
	return first >= 0 && words[parts[first]] && (first == 0 || words[".."])
}

// namesEveryFolder asks for more than namesWay does, since a project's top folders have common names.
func namesEveryFolder(words map[string]bool, dir, file string) bool {
	rel, beneath := fspath.Within(dir, filepath.Dir(file))
	return beneath && !slices.ContainsFunc(strings.Split(filepath.ToSlash(rel), "/"), func(folder string) bool { return !words[folder] })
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
