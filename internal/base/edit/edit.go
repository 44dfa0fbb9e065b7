// Package edit changes text by byte ranges, and writes the difference as a patch.
package edit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/aymanbagabas/go-udiff/lcs"
)

// Edit replaces the bytes from Start up to End with New.
type Edit = udiff.Edit

// Apply makes the edits, which must not overlap. Insertions at one offset keep their order.
func Apply(src []byte, edits []Edit) ([]byte, error) {
	return udiff.ApplyBytes(src, slices.Clone(edits))
}

// Patch returns a unified diff of one file, named by its slash-separated path. If before is nil, the file
// is new, and if after is nil, it is removed.
//
// It has no "diff --git" line on purpose: with one, git apply reads paths from the top of the
// repository and silently skips the patch of a module that lives in a subfolder.
func Patch(path string, before, after []byte) string {
	old := label("a/" + path)
	if before == nil {
		old = "/dev/null"
	}
	changed := label("b/" + path)
	if after == nil {
		changed = "/dev/null"
	}
	return udiff.Unified(old, changed, string(before), string(after))
}

func label(path string) string {
	switch {
	case strings.ContainsAny(path, "\"\\\t\n"):
		return strconv.Quote(path)
	case strings.Contains(path, " "):
		return path + "\t" // marks where the name ends
	}
	return path
}

// ChangedLines returns the numbers, from 1, of the lines of after that are not in before.
// Where lines were only removed, the line that now stands in their place counts.
func ChangedLines(before, after []byte) []int {
	var changed []int
	for _, d := range lcs.DiffLines(lines(before), lines(after)) {
		for i := d.ReplStart; i < max(d.ReplEnd, d.ReplStart+1); i++ {
			changed = append(changed, i+1)
		}
	}
	return changed
}

// lines splits text and drops the line endings.
func lines(text []byte) []string {
	var all []string
	for line := range strings.Lines(string(text)) {
		all = append(all, strings.TrimRight(line, "\r\n"))
	}
	return all
}

// Describe names a few line numbers, as in "lines 3, 8 and 2 more".
func Describe(numbers []int) string {
	const most = 5
	var words []string
	for _, n := range numbers[:min(most, len(numbers))] {
		words = append(words, strconv.Itoa(n))
	}
	switch {
	case len(numbers) == 1:
		return "line " + words[0]
	case len(numbers) > most:
		return fmt.Sprintf("lines %s and %d more", strings.Join(words, ", "), len(numbers)-most)
	}
	return "lines " + strings.Join(words, ", ")
}

// LineBefore returns the line of before that a line of after came from, or the nearest one.
func LineBefore(before, after []byte, line int) int {
	shift := 0
	for _, d := range lcs.DiffLines(lines(before), lines(after)) {
		if line <= d.ReplStart {
			break
		}
		if line <= d.ReplEnd {
			return d.Start + max(1, min(line-d.ReplStart, d.End-d.Start))
		}
		shift = d.End - d.ReplEnd
	}
	return line + shift
}
