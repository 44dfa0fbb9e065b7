package edit

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Diff is what a patch does to one file. The libraries for this drop one of the two names of a
// plain diff, and misread git's --no-prefix.
type Diff struct {
	// The names are as the patch spells them. Old is empty for a new file, and New for one that is removed.
	Old, New string
	Renames  bool
	Copies   bool
	Binary   bool
	Hunks    []Hunk
}

// Hunk is some lines, each after its mark: a space, + or -.
type Hunk struct {
	At    int // its line in the patch
	Start int // the number of old lines before it
	Lines []string
	// Unended is set if the new text's last line has no line ending.
	Unended bool
}

var (
	hunkHeader = regexp.MustCompile(`^@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@`)
	colour     = regexp.MustCompile("\x1b\\[[0-9;]*m")
	gitNames   = regexp.MustCompile(`^diff --git ("[^"]+"|\S+) ("[^"]+"|\S+)$`)
	stamp      = regexp.MustCompile(`\t.*| +\d{4}-\d\d-\d\d \d\d:.*`)
)

// ParseDiffs reads a unified diff, and passes over any text around its parts, as in a mail.
func ParseDiffs(text string) ([]*Diff, error) {
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	all := lines([]byte(colour.ReplaceAllString(text, "")))
	var diffs []*Diff
	var d *Diff
	named := false // d has had its --- and +++ lines
	for i := 0; i < len(all); i++ {
		line := strings.TrimRight(all[i], " \t")
		verb, rest := cutHeader(line)
		switch {
		case strings.HasPrefix(line, "diff --git "):
			d, named = &Diff{}, false
			if m := gitNames.FindStringSubmatch(line); m != nil {
				d.Old, d.New = fileName(m[1]), fileName(m[2])
			}
			diffs = append(diffs, d)
		case startsFile(all[i:]):
			if d == nil || named {
				d = &Diff{}
				diffs = append(diffs, d)
			}
			named = true
			if !d.Renames && !d.Copies {
				d.Old, d.New = fileName(line[4:]), fileName(all[i+1][4:])
			}
			i++
		case strings.HasPrefix(line, "@@") && (named || hunkHeader.MatchString(line)):
			if !named {
				return nil, fmt.Errorf("line %d starts a hunk, and no --- and +++ lines name its file", i+1)
			}
			h, length, err := parseHunk(all[i:], i+1)
			if err != nil {
				return nil, err
			}
			d.Hunks, i = append(d.Hunks, h), i+length-1
		case d == nil || named:
		case verb == "new file":
			d.Old = ""
		case verb == "deleted file":
			d.New = ""
		case verb == "rename from" || verb == "copy from":
			d.Old, d.Renames, d.Copies = "a/"+fileName(rest), verb == "rename from", verb == "copy from"
		case verb == "rename to" || verb == "copy to":
			d.New = "b/" + fileName(rest)
		case verb == "Binary files" || verb == "GIT binary":
			d.Binary = true
		}
	}
	return diffs, nil
}

// cutHeader cuts a line after its second word.
func cutHeader(line string) (verb, rest string) {
	words := append(strings.SplitN(line, " ", 3), "", "")
	return words[0] + " " + words[1], words[2]
}

func startsFile(lines []string) bool {
	return len(lines) > 1 && strings.HasPrefix(lines[0], "--- ") && strings.HasPrefix(lines[1], "+++ ") && strings.TrimSpace(lines[0]) != "---"
}

func fileName(text string) string {
	if quoted, err := strconv.QuotedPrefix(text); err == nil {
		if name, _ := strconv.Unquote(quoted); strings.Contains(name, "/") || !strings.Contains(name, `\`) {
			return name
		}
		text = strings.ReplaceAll(strings.Trim(quoted, `"`), `\\`, `\`)
	}
	text = strings.TrimSpace(stamp.ReplaceAllString(text, ""))
	if text == "/dev/null" {
		return ""
	}
	return strings.ReplaceAll(text, `\`, "/")
}

// parseHunk reads the hunk that lines start with, and returns how many of them it takes.
func parseHunk(lines []string, at int) (h Hunk, length int, err error) {
	m := hunkHeader.FindStringSubmatch(lines[0])
	if m == nil {
		return h, 0, fmt.Errorf("line %d is not a hunk's header, such as @@ -10,7 +10,8 @@", at)
	}
	number := func(text string) int {
		n, _ := strconv.Atoi(cmp.Or(text, "1")) // the pattern admits only short numbers
		return n
	}
	oldLeft, newLeft := number(m[2]), number(m[3])
	h = Hunk{At: at, Start: max(0, number(m[1])-min(oldLeft, 1))}
	for length = 1; length < len(lines); length++ {
		line := cmp.Or(lines[length], " ") // editors trim the space of an empty line
		if line[0] == '\\' && len(h.Lines) > 0 {
			h.Unended = h.Unended || h.Lines[len(h.Lines)-1][0] != '-'
			continue
		}
		if (oldLeft <= 0 && newLeft <= 0) || !strings.Contains(" +-", line[:1]) {
			break
		}
		h.Lines = append(h.Lines, line)
		if line[0] != '+' {
			oldLeft--
		}
		if line[0] != '-' {
			newLeft--
		}
	}
	next := lines[length:]
	goesOn := len(next) > 0 && !startsFile(next) && strings.TrimSpace(next[0]) != "--" && strings.IndexAny(next[0], "+-") == 0
	trimmed := len(next) == 0 && oldLeft == 1 && newLeft == 1 // of a last line that was empty
	if goesOn || ((oldLeft != 0 || newLeft != 0) && !trimmed) {
		return h, 0, fmt.Errorf("the hunk at line %d does not have as many lines as its header says", at)
	}
	return h, length, nil
}
