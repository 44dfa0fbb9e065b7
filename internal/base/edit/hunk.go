package edit

import (
	"fmt"
	"slices"
	"strings"
)

// Mismatch is a hunk whose old lines are not in the file.
type Mismatch struct {
	Hunk    Hunk
	Applied bool   // its new lines are
	Missing string // the first old line that the file does not have anywhere
}

func (m *Mismatch) Error() string {
	return fmt.Sprintf("the hunk at line %d of the patch does not match", m.Hunk.At)
}

// side returns a hunk's lines without their marks, leaving out those with the given one.
func (h Hunk) side(without byte) (lines []string) {
	for _, line := range h.Lines {
		if line[0] != without {
			lines = append(lines, line[1:])
		}
	}
	return lines
}

func sameLine(a, b string) bool {
	const blank, byteOrderMark = " \t\r\n", "\uFEFF"
	return strings.TrimPrefix(strings.TrimRight(a, blank), byteOrderMark) == strings.TrimPrefix(strings.TrimRight(b, blank), byteOrderMark)
}

// find returns the place of some lines that is nearest to where they are expected, and not before from; or -1.
func find(file, wanted []string, from, expected int) int {
	best := -1
	distance := func(at int) int { return max(at-expected, expected-at) }
	for at := from; at+len(wanted) <= len(file); at++ {
		if (best < 0 || distance(at) < distance(best)) && slices.EqualFunc(file[at:at+len(wanted)], wanted, sameLine) {
			best = at
		}
	}
	return best
}

// Apply makes the hunks' changes. They may have moved, but every line of theirs must match,
// apart from its ending. New lines end as the file's first does. The error is a *Mismatch.
func (d *Diff) Apply(content []byte) ([]byte, error) {
	file := slices.Collect(strings.Lines(string(content)))
	ending := "\n"
	if len(file) > 0 && strings.HasSuffix(file[0], "\r\n") {
		ending = "\r\n"
	}
	var out []string
	done, shift, unended := 0, 0, len(file) > 0 && !strings.HasSuffix(file[len(file)-1], "\n")
	for _, h := range d.Hunks {
		old := h.side('+')
		at := find(file, old, done, h.Start+shift)
		if at < 0 {
			m := &Mismatch{Hunk: h, Applied: len(h.side('-')) > 0 && find(file, h.side('-'), 0, 0) >= 0}
			if i := slices.IndexFunc(old, func(line string) bool { return find(file, []string{line}, 0, 0) < 0 }); i >= 0 {
				m.Missing = old[i]
			}
			return nil, m
		}
		out, done, shift = append(out, file[done:at]...), at, at-h.Start
		for _, line := range h.Lines {
			switch line[0] {
			case '+':
				out = append(out, line[1:]+ending)
			case ' ':
				out = append(out, file[done])
				fallthrough
			default:
				done++
			}
		}
		if done == len(file) {
			unended = h.Unended
		}
	}
	patched := []byte{}
	out = append(out, file[done:]...)
	for i, line := range out {
		if unended && i == len(out)-1 {
			line = strings.TrimSuffix(line, ending)
		} else if !strings.HasSuffix(line, "\n") {
			line += ending
		}
		patched = append(patched, line...)
	}
	return patched, nil
}
