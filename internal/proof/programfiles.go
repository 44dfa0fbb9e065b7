package proof

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/measure/written"
)

// filesLikeness is what some runs of two builds show of the files that they write.
type filesLikeness struct {
	compared   int
	difference string // the first one
	// doubt is the first file that only some runs of the new code touched, which another process may have done.
	doubt   string
	noise   string   // the first file of which a part was left out
	leftOut []string // what was not compared, each with the reason
}

func (v *filesLikeness) differs(format string, args ...any) {
	v.difference = cmp.Or(v.difference, fmt.Sprintf(format, args...))
}

func (v *filesLikeness) leaveOut(name, why string) {
	v.leftOut = append(v.leftOut, name+", which "+why)
}

func (v *filesLikeness) listLeftOut() string {
	const most = 3
	if more := len(v.leftOut) - most; more > 0 {
		return fmt.Sprintf("%s; and %d more", strings.Join(v.leftOut[:most], "; "), more)
	}
	return strings.Join(v.leftOut, "; ")
}

func writtenBy(runs [][]workload.Aspect) []*written.Changes {
	all := make([]*written.Changes, len(runs))
	for i, aspects := range runs {
		all[i] = &written.Changes{}
		if last := len(aspects) - 1; last >= 0 && aspects[last].Files != nil {
			all[i] = aspects[last].Files
		}
	}
	return all
}

// fileGroup is the files that are compared with each other: one path, one database, or the files of one
// folder and type whose names change from run to run. Each side has a list of files for each of its runs.
type fileGroup struct {
	old, new [][]written.File
}

// compareWritten compares the files of runs that took turns, with the old code first and last.
func compareWritten(old, changed []*written.Changes) (v filesLikeness) {
	var unwatched []string
	for _, run := range slices.Concat(old, changed) {
		unwatched = append(unwatched, run.Unwatched...)
	}
	groups := groupFiles(old, changed, written.NewFolders(unwatched))
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		groups[key].compare(&v)
	}
	if len(unwatched) > 0 {
		v.leftOut = append(v.leftOut, fmt.Sprintf("the files in %s and other folders past whet's limit on files", unwatched[0]))
	}
	return v
}

// generatedWord is a part of a folder's name that may be a time or an id.
var generatedWord = regexp.MustCompile(`[\w-]*\d[\w-]*`)

func groupFiles(old, changed []*written.Changes, unwatched written.Folders) map[string]*fileGroup {
	oldRuns := map[string]int{}
	for _, run := range old {
		for _, f := range run.Files {
			oldRuns[f.Path]++
		}
	}
	groups := map[string]*fileGroup{}
	groupOf := func(f written.File) *fileGroup {
		key := f.Path
		if f.Database != "" {
			key = f.Database + "\x00database"
		} else if oldRuns[f.Path] < len(old) {
			// No path holds a NUL, so this key is no file's.
			key = generatedWord.ReplaceAllString(filepath.Dir(f.Path)+"\x00"+filepath.Ext(f.Path), "*")
		}
		if groups[key] == nil {
			groups[key] = &fileGroup{old: make([][]written.File, len(old)), new: make([][]written.File, len(changed))}
		}
		return groups[key]
	}
	for i, run := range slices.Concat(old, changed) {
		for _, f := range run.Files {
			if unwatched.Hold(f.Path) {
				continue
			}
			if g := groupOf(f); i < len(old) {
				g.old[i] = append(g.old[i], f)
			} else {
				g.new[i-len(old)] = append(g.new[i-len(old)], f)
			}
		}
	}
	return groups
}

// touching returns the runs that wrote or removed a file of a group.
func touching(runs [][]written.File) [][]written.File {
	return slices.DeleteFunc(slices.Clone(runs), func(files []written.File) bool { return len(files) == 0 })
}

func actionOn(f written.File) string {
	if f.Removed && f.Database == "" {
		return "removes"
	}
	return "writes"
}

func (g *fileGroup) compare(v *filesLikeness) {
	old, changed := touching(g.old), touching(g.new)
	first := slices.Concat(old, changed)[0][0]
	name := cmp.Or(first.Database, first.Path)
	switch {
	case len(changed) == 0 && len(old) == len(g.old):
		v.differs("the old code %s %s, and the new code does not", actionOn(first), name)
	case len(changed) == 0, len(old) == 1 && len(changed) < len(g.new):
		v.leaveOut(name, "only some runs of the old code touch")
	case len(old) == 0 && len(changed) == len(g.new):
		v.differs("the new code %s %s, and the old code does not", actionOn(first), name)
	case len(old) == 0:
		v.doubt = cmp.Or(v.doubt, fmt.Sprintf("something %s %s during %d of %s of the new code, and in no run of the old code",
			actionOn(first), name, len(changed), unit.Plural(len(g.new), "run")))
	case first.Database != "":
		v.leaveOut(name, "is a database")
	default:
		g.compareContent(v, name, old, changed)
	}
}

func (g *fileGroup) compareContent(v *filesLikeness, name string, old, changed [][]written.File) {
	files := slices.Concat(slices.Concat(old, changed)...)
	if i := slices.IndexFunc(files, func(f written.File) bool { return f.Unread != "" }); i >= 0 {
		v.leaveOut(files[i].Path, files[i].Unread)
		return
	}
	onePath := !slices.ContainsFunc(files, func(f written.File) bool { return f.Path != name })
	if onePath && !compareStates(v, old, changed) {
		return
	}
	part, what := func(f written.File) written.Content { return f.Whole }, "the file "+name
	if onePath && g.oldAppends() {
		if !g.newAppends() {
			v.differs("the old code appends to %s, and the new code replaces it", name)
			return
		}
		part, what = appendedPart, "what is appended to "+name
	}
	allText := !slices.ContainsFunc(files, func(f written.File) bool { return !f.Removed && !part(f).IsText })
	texts := func(runs [][]written.File) (texts []string) {
		for _, files := range runs {
			texts = append(texts, describeFiles(files, part, !onePath, allText))
		}
		return texts
	}
	was, is, noisy := contrast(texts(old), texts(changed))
	switch {
	case noisy && (was+is == "" || (!allText && onePath)):
		v.leaveOut(name, "varies between runs of the old code")
	case was != is && !allText && onePath:
		v.differs("%s differs in its bytes, of which there were %d and are now %d", what, part(old[0][0]).Size, part(changed[0][0]).Size)
	case was != is:
		v.differs("%s differs: %s", what, quoteDifference(was, is))
	default:
		v.compared += len(old[0])
		if noisy || !onePath {
			v.noise = cmp.Or(v.noise, "file "+name)
		}
	}
}

// compareStates compares whether one path was removed, and its permissions. It reports whether they are alike.
func compareStates(v *filesLikeness, old, changed [][]written.File) bool {
	was, is := old[0][0], changed[0][0]
	isOther := func(files []written.File) bool { return files[0].Removed != was.Removed || files[0].Mode != was.Mode }
	switch {
	case slices.ContainsFunc(old, isOther) || !isOther(changed[0]):
		return true
	case was.Removed != is.Removed:
		v.differs("the old code %s %s, and the new code %s it", actionOn(was), was.Path, actionOn(is))
	default:
		v.differs("the mode of %s differs: old %v, new %v", was.Path, was.Mode, is.Mode)
	}
	return false
}

// extends reports whether a run kept the content that an earlier run left in a file, and added to it.
func extends(later, earlier []written.File) bool {
	return len(later) == 1 && len(earlier) == 1 && later[0].Added.Size > 0 && later[0].StartHash == earlier[0].Whole.Hash
}

// oldAppends reports whether each run of the old code adds to the file as the run before left it.
func (g *fileGroup) oldAppends() bool {
	if len(touching(g.old)) < len(g.old) {
		return false
	}
	grows := false
	for i := 1; i < len(g.old); i++ {
		if !extends(g.old[i], g.new[i-1]) {
			return false
		}
		// Where the new code only cuts its output short, the old code seems to add the rest each time.
		grows = grows || g.old[i][0].Whole.Hash != g.old[0][0].Whole.Hash
	}
	return grows
}

func (g *fileGroup) newAppends() bool {
	for i := range g.new {
		if !extends(g.new[i], g.old[i]) {
			return false
		}
	}
	return true
}

// appendedPart is what a run added to a file, which is all of it for the run that made it.
func appendedPart(f written.File) written.Content {
	if f.Added.Size > 0 {
		return f.Added
	}
	return f.Whole
}

// describeFiles puts one run's files of a group into a text, which is compared as output is.
func describeFiles(files []written.File, part func(written.File) written.Content, named, asText bool) string {
	var text strings.Builder
	for _, f := range files {
		if named {
			text.WriteString("\n" + digits.ReplaceAllString(f.Path, "0") + ":\n")
		}
		switch content := part(f); {
		case f.Removed:
			text.WriteString("(removed)\n")
		case asText:
			text.WriteString(content.Text)
		default:
			fmt.Fprintf(&text, "(%d bytes with the hash %x)\n", content.Size, content.Hash)
		}
	}
	return text.String()
}
