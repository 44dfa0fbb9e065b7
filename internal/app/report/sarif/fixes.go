package sarif

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"whet.example/whet/internal/app/report/ci"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
)

// fixes returns a finding's fix, only if it was proved. Each fix to a file was proved on top of those
// before it and may need their imports, so a fix here is all that the patch does to the file.
func fixes(r *ci.Report, n *ci.Note) []fix {
	c, changed := r.Rewritten[n.File]
	path, inside := r.Relative(n.File)
	if !n.Proved() || !changed || !inside {
		return nil
	}
	// Part of a rewrite that spans files would not compile.
	if slices.ContainsFunc(r.Fixes, func(f result.Fix) bool {
		return f.Verdict == result.Accepted && len(f.OtherFiles) > 0 && (f.File == n.File || slices.Contains(f.OtherFiles, n.File))
	}) {
		return nil
	}
	edits := replacements(string(c.Before), string(c.After))
	// Text that had to be masked or mended would no longer be the proved fix.
	if len(edits) == 0 || slices.ContainsFunc(edits, func(e replacement) bool {
		return e.Inserted != nil && (redact.Text(e.Inserted.Text) != e.Inserted.Text || !utf8.ValidString(e.Inserted.Text))
	}) {
		return nil
	}
	text, others := "Proved by whet: "+n.Fix.Summary+"; "+n.Fix.Reason+".", 0
	for _, f := range r.Fixes {
		if f.Verdict == result.Accepted && f.File == n.File && f.ID != n.ID {
			others++
		}
	}
	if others > 0 {
		text += " It comes with " + unit.Plural(others, "other proved fix") + " to this file, so apply it once."
	}
	if n.Fix.Caveat != "" {
		text += " Take care: " + n.Fix.Caveat + "."
	}
	return []fix{{Description: escaped(ci.Text(text)), Changes: []change{{Artifact: inRoot(path), Replacements: edits}}}}
}

// replacements changes whole lines, with their endings. Every region is of the file as it was before.
func replacements(before, after string) (edits []replacement) {
	const byteOrderMark = "\ufeff" // which SARIF does not count as text
	old := slices.Collect(strings.Lines(strings.TrimPrefix(before, byteOrderMark)))
	fresh := slices.Collect(strings.Lines(strings.TrimPrefix(after, byteOrderMark)))
	start := func(index int) (line, column int) {
		if last := len(old) - 1; index > last && last >= 0 && !strings.HasSuffix(old[last], "\n") {
			return index, columns(old[last]) + 1
		}
		return index + 1, 1
	}
	for _, d := range lcs.DiffLines(old, fresh) {
		var e replacement
		e.Deleted.StartLine, e.Deleted.StartColumn = start(d.Start)
		e.Deleted.EndLine, e.Deleted.EndColumn = start(d.End)
		if d.ReplEnd > d.ReplStart {
			e.Inserted = &content{strings.Join(fresh[d.ReplStart:d.ReplEnd], "")}
		}
		edits = append(edits, e)
	}
	return edits
}
