package edit

import (
	"bytes"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// Rebase carries the change from base to changed over to original, where base is original as
// a formatter wrote it. Lines that the change does not touch stay exactly as they were saved:
// their spacing, their line endings, a byte order mark. So a patch holds the fix and nothing else.
func Rebase(original, base, changed []byte) []byte {
	saved := slices.Collect(strings.Lines(string(original)))
	baseLines, changedLines := lines(base), lines(changed)
	eol := "\n"
	if 2*bytes.Count(original, []byte("\r\n")) > bytes.Count(original, []byte("\n")) {
		eol = "\r\n"
	}
	change := lcs.DiffLines(baseLines, changedLines)

	// text[i] is what stands for line i of base; extra[i] is what the formatter dropped before it.
	text := make([]string, len(baseLines))
	extra := make([]string, len(baseLines)+1)
	i, j := 0, 0
	keepUntil := func(end int) {
		for ; i < end; i, j = i+1, j+1 {
			text[i] = saved[j]
		}
	}
	for _, d := range lcs.DiffLines(baseLines, lines(original)) {
		keepUntil(d.Start)
		switch {
		case d.End-d.Start == d.ReplEnd-d.ReplStart:
			keepUntil(d.End)
		case slices.ContainsFunc(change, func(c lcs.Diff) bool { return c.Start < d.End && d.Start < c.End }):
			for k := d.Start; k < d.End; k++ {
				text[k] = baseLines[k] + eol
			}
		default:
			extra[d.Start] = strings.Join(saved[d.ReplStart:d.ReplEnd], "")
		}
		i, j = d.End, d.ReplEnd
	}
	keepUntil(len(baseLines))

	var out bytes.Buffer
	next := 0
	copyUntil := func(end int) {
		for ; next < end; next++ {
			out.WriteString(extra[next] + text[next])
		}
	}
	for _, c := range change {
		copyUntil(c.Start)
		if out.Len() > 0 && !bytes.HasSuffix(out.Bytes(), []byte("\n")) {
			out.WriteString(eol)
		}
		for _, line := range changedLines[c.ReplStart:c.ReplEnd] {
			out.WriteString(line + eol)
		}
		next = c.End
	}
	copyUntil(len(baseLines))
	out.WriteString(extra[len(baseLines)])
	return out.Bytes()
}
