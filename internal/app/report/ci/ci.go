// Package ci writes a diagnosis for machines that show it to people: editors, GitHub and GitLab.
package ci

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"whet.example/whet/internal/app/report/words"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/rules"
)

// Report is a command's result, and where it belongs.
type Report struct {
	result.Document
	Version string
	Dir     string // the folder that whet was started in
	Module  string // the root of the module or workspace here
	// Measured is Module as the run has it. It differs if the run came from another machine or checkout.
	Measured string
	// Rewritten has the files that the accepted fixes change, if they are still as they were measured.
	Rewritten map[string]Change
}

// Change is a file before and after the accepted fixes.
type Change struct{ Before, After []byte }

// Root is the folder that paths are relative to: the repository's, or else the module's.
func (r *Report) Root() string {
	start := cmp.Or(r.Module, r.Dir)
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return start
}

// Local returns a file's path on this machine.
func (r *Report) Local(file string) string {
	if rel, ok := fspath.Within(r.Measured, file); ok && r.Module != "" {
		return filepath.Join(r.Module, rel)
	}
	return file
}

// Relative returns a file's slash-separated path from the root, if it is there.
func (r *Report) Relative(file string) (string, bool) {
	root, file := r.Root(), r.Local(file)
	rel, ok := fspath.Within(root, file)
	if !ok && filepath.IsAbs(file) { // one of them may be spelled through a link
		root, _ = filepath.EvalSymlinks(root)
		file, _ = filepath.EvalSymlinks(file)
		rel, ok = fspath.Within(root, file)
	}
	return redact.Text(filepath.ToSlash(rel)), ok
}

// Place is where a finding is shown. The zero value is nowhere.
type Place struct {
	Path string // from the root, with slashes
	Line int
	// Before is the line up to the expression, which is Marked. Both are empty if the source is not known.
	Before, Marked string
}

// Level is how loudly a finding is shown.
type Level int

// The levels.
const (
	Notice Level = iota
	Warning
	Error
)

// Note is a finding as a reviewer sees it.
type Note struct {
	result.Finding
	Place Place
	// Elsewhere is set if the finding's own line is not in the repository. Place is then the call that leads to it, if there is one.
	Elsewhere bool
	Level     Level
	Key       string      // a fingerprint that no other note has
	Fix       *result.Fix // nil if none was tried
}

// Notes returns the findings, those that fail first and the silenced last.
func (r *Report) Notes() (notes []Note) {
	if r.Diagnosis == nil {
		return nil
	}
	seen := map[string]int{}
	for _, f := range slices.Concat(r.Findings, r.Silenced) {
		n := Note{Finding: f, Key: f.Identity(), Level: level(&f)}
		seen[n.Key]++
		if seen[n.Key] > 1 {
			n.Key += "-" + strconv.Itoa(seen[n.Key])
		}
		if path, ok := r.Relative(f.File); ok && (!f.Dependency || f.ReachedFrom == nil) {
			n.Place = Place{Path: path, Line: max(1, f.Line)}
			n.Place.Before, n.Place.Marked = mark(&f)
		} else if n.Elsewhere = f.Function != ""; f.ReachedFrom != nil {
			if path, ok := r.Relative(f.ReachedFrom.File); ok {
				n.Place = Place{Path: path, Line: max(1, f.ReachedFrom.Line)}
			}
		}
		if r.Optimization != nil {
			if i := slices.IndexFunc(r.Fixes, func(fix result.Fix) bool { return fix.ID == f.ID }); i >= 0 {
				n.Fix = &r.Fixes[i]
			}
		}
		notes = append(notes, n)
	}
	slices.SortStableFunc(notes, func(a, b Note) int { return cmp.Compare(b.Level/Error, a.Level/Error) })
	return notes
}

func level(f *result.Finding) Level {
	switch {
	case f.Fails:
		return Error
	case f.Rule == rules.HotSpot.Name, f.Silence != nil, f.Standing == result.Known, f.Standing == result.Borderline:
		return Notice
	}
	return Warning
}

// mark divides a finding's line at its expression. A stored run may have been edited, so the offsets are not trusted.
func mark(f *result.Finding) (before, marked string) {
	if len(f.Lines) == 0 || f.Lines[0].Line != f.Line {
		return "", ""
	}
	l := f.Lines[0]
	start := min(max(l.Start, 0), len(l.Source))
	return l.Source[:start], l.Source[start:min(max(l.End, start), len(l.Source))]
}

// Answered reports whether the project has already accepted the finding, in a comment or in its baseline.
func (n *Note) Answered() bool { return n.Silence != nil || n.Standing == result.Known }

// Proved reports whether the finding has a fix that passed the proof.
func (n *Note) Proved() bool { return n.Fix != nil && n.Fix.Verdict == result.Accepted }

// Headline is the cost and its cause, on one line.
func (n *Note) Headline() string {
	text := words.Share(n.Finding)
	switch {
	case n.Elsewhere:
		text += ", in " + stack.Short(n.Function) + " (" + filepath.Base(n.File) + ":" + strconv.Itoa(n.Line) + ")"
	case n.Function != "":
		text += ", in " + stack.Short(n.Function)
	}
	text += ": "
	if n.Likely {
		text += "likely "
	}
	return Text(text + n.Message)
}

// Sentences says all that a reviewer needs.
func (n *Note) Sentences() []string {
	all := []string{n.Headline()}
	if len(n.Benchmarks) > 0 {
		all = append(all, "Measured in "+n.Benchmarks[0].Name)
	}
	for _, fact := range n.Facts {
		all = append(all, strings.TrimSuffix(fact, "."))
	}
	if n.Advice != "" {
		all = append(all, "Fix: "+n.Advice)
	}
	switch {
	case n.Silence != nil:
		all = append(all, "Silenced: "+n.Silence.Reason)
	case n.Proved():
		all = append(all, "whet proved a rewrite: "+n.Fix.Reason)
	case n.Fix != nil:
		all = append(all, "whet's rewrite was "+string(n.Fix.Verdict)+": "+n.Fix.Reason)
	case n.Fixable:
		all = append(all, "whet has a rewrite, which is not proved yet: run whet fix")
	}
	if n.Standing == result.Grown {
		all = append(all, "The baseline accepts this at a third of the cost, or less")
	}
	for i, s := range all {
		all[i] = sentence(s)
	}
	return all
}

// Problem is a gap, or the error that ended the command.
type Problem struct {
	Text  string
	Level Level
}

// Problems lists the error, or else the gaps, with those that fail the gate first.
func (r *Report) Problems() (problems []Problem) {
	if e := r.Error; e != nil {
		return []Problem{{withRemedy("whet failed: "+e.Cause, e.Remedy), Error}}
	}
	var missing []result.Gap
	if r.Gate != nil {
		missing = r.Gate.Missing
	}
	for i, g := range slices.Concat(missing, r.Gaps) {
		p := Problem{withRemedy("Gap: "+g.What+" "+g.Why, g.Remedy), Warning}
		if i < len(missing) {
			p.Level = Error
		}
		if !slices.ContainsFunc(problems, func(known Problem) bool { return known.Text == p.Text }) {
			problems = append(problems, p)
		}
	}
	return problems
}

func withRemedy(cause, remedy string) string {
	if remedy != "" {
		cause += ". To go on: " + remedy
	}
	return sentence(cause)
}

func sentence(text string) string {
	text = Text(text)
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

// Anchor is a file for what has no line to a host that drops what has no place: the module's go.mod.
func (r *Report) Anchor() Place {
	for _, name := range []string{"go.mod", "go.work"} {
		path := filepath.Join(r.Module, name)
		if _, err := os.Stat(path); err == nil && r.Module != "" {
			if rel, ok := r.Relative(path); ok {
				return Place{Path: rel, Line: 1}
			}
		}
	}
	return Place{}
}

var oneLine = strings.NewReplacer("\n", " ", "\t", " ", "\u2028", " ", "\u2029", " ")

// Text is text on one line, with no secret and no control code.
func Text(text string) string { return oneLine.Replace(redact.Clean(text)) }
