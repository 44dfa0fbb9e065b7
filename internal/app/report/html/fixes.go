package html

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
)

// fix is a candidate, with its part of the patch.
type fix struct {
	result.Fix
	Rank  int // of its finding, or 0 if another fix uncovered it
	Hunks []*hunk
}

// patch is one module's, as it was written.
type patch struct {
	result.Patch
	Hunks []*hunk
}

type hunk struct {
	File        string // from the module's root
	First, Last int    // of the old lines
	Lines       []diffLine
}

type diffLine struct {
	Class  string // "removed", "added" or ""
	Number int    // in the old file, or 0
	Text   string
}

func (p *page) addFixes() {
	if p.Optimization == nil {
		return
	}
	for _, f := range p.Optimization.Fixes {
		p.Fixes = append(p.Fixes, &fix{Fix: f})
	}
	for _, written := range p.Optimization.Patches {
		content, err := os.ReadFile(written.Path)
		if err != nil {
			p.Gaps = append(p.Gaps, result.Gap{What: "the patch for " + written.Module, Why: "is no longer here, so the fixes have no diff", Remedy: "run `whet fix` again"})
			continue
		}
		one := patch{written, parsePatch(redact.Text(string(content)))}
		for _, h := range one.Hunks {
			for _, part := range h.split() {
				for _, f := range p.owners(written, part) {
					f.Hunks = append(f.Hunks, part)
				}
			}
		}
		p.Patches = append(p.Patches, one)
	}
}

// split keeps only two lines around each change, so that changes near each other, which may be of two fixes, come apart.
func (h *hunk) split() (parts []*hunk) {
	const context = 2
	var part *hunk
	number := h.First // of the next old line
	for i, l := range h.Lines {
		near := h.Lines[max(0, i-context):min(len(h.Lines), i+context+1)]
		if !slices.ContainsFunc(near, func(l diffLine) bool { return l.Class != "" }) {
			part = nil
		} else if part == nil {
			part = &hunk{File: h.File, First: number, Last: number, Lines: []diffLine{l}}
			parts = append(parts, part)
		} else {
			part.Last, part.Lines = max(part.Last, l.Number), append(part.Lines, l)
		}
		number = max(number, l.Number+1)
	}
	return parts
}

// owners returns the accepted fixes whose line a hunk holds, or else the nearest in its file, or else those that change that file too.
func (p *page) owners(in result.Patch, h *hunk) []*fix {
	distance := func(f *fix) int { return max(h.First-f.Line, f.Line-h.Last, 0) }
	isFile := func(path string) bool { return strings.HasSuffix(filepath.ToSlash(path), "/"+h.File) }
	accepted := slices.DeleteFunc(slices.Clone(p.Fixes), func(f *fix) bool { return f.Verdict != result.Accepted || f.Module != in.Module })
	inFile := slices.DeleteFunc(slices.Clone(accepted), func(f *fix) bool { return !isFile(f.File) })
	if len(inFile) == 0 {
		return slices.DeleteFunc(accepted, func(f *fix) bool { return !slices.ContainsFunc(f.OtherFiles, isFile) })
	}
	least := distance(slices.MinFunc(inFile, func(a, b *fix) int { return distance(a) - distance(b) }))
	return slices.DeleteFunc(inFile, func(f *fix) bool { return distance(f) > least })
}

// parsePatch reads a unified diff.
func parsePatch(text string) (hunks []*hunk) {
	file, oldLeft, newLeft := "", 0, 0
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		switch inHunk := oldLeft > 0 || newLeft > 0; {
		case inHunk && !strings.HasPrefix(line, `\`):
			h, l := hunks[len(hunks)-1], diffLine{Text: line[min(1, len(line)):]}
			if strings.HasPrefix(line, "+") {
				l.Class = "added"
			} else {
				h.Last++
				l.Number, oldLeft = h.Last, oldLeft-1
			}
			if strings.HasPrefix(line, "-") {
				l.Class = "removed"
			} else {
				newLeft--
			}
			h.Lines = append(h.Lines, l)
		case strings.HasPrefix(line, "+++ "):
			file = strings.TrimPrefix(strings.Trim(line[len("+++ "):], "\"\t"), "b/")
		case strings.HasPrefix(line, "@@ -"):
			before, after, _ := strings.Cut(line[len("@@ -"):], " +")
			var first int
			first, oldLeft = parseRange(before)
			_, newLeft = parseRange(after)
			hunks = append(hunks, &hunk{File: file, First: first, Last: first - 1})
		}
	}
	return hunks
}

// parseRange reads "12,5", or "12" for one line.
func parseRange(text string) (first, count int) {
	count = 1
	_, _ = fmt.Sscanf(text, "%d,%d", &first, &count)
	return first, count
}

// Uncovered are the fixes that no finding shows.
func (p *page) Uncovered() []*fix {
	order := []result.Verdict{result.Accepted, result.Rejected, result.Withheld}
	fixes := slices.DeleteFunc(slices.Clone(p.Fixes), func(f *fix) bool { return f.Rank > 0 })
	slices.SortStableFunc(fixes, func(a, b *fix) int { return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict) })
	return fixes
}
