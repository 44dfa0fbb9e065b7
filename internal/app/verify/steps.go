package verify

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"whet.example/whet/internal/app/series"
	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/run"
)

// This file stores the kept steps. Each baseline has its own copy of all the steps before it, so that
// pruning the older runs loses none. It also writes the patch that undoes an edit which was not kept.

// historyName is the file, in a run, that lists the steps which led to it.
const historyName = "steps.json"

type history struct {
	First  string        `json:"first_run"`
	Window time.Duration `json:"window_ns"` // of a benchmark's CPU profile, or 0 for the usual
	// Workloads are those that run the lines of some step, by package and name.
	Workloads [][2]string `json:"workloads"`
	Steps     []step      `json:"steps"`

	holder *run.Run // that has the steps' files
}

// step names its files relative to the run.
type step struct {
	result.Step
	Body string `json:"body"`
}

// historyOf returns the steps that led to a run. They are also those of an earlier run of the same
// code, so that to profile again between two steps does not end the series.
func historyOf(r *run.Run) *history {
	h := new(history)
	hasSteps := func(other *run.Run) bool {
		*h = history{holder: other}
		return other.Kind == r.Kind && maps.Equal(codeOf(other), codeOf(r)) && other.Read(historyName, h) == nil
	}
	if hasSteps(r) || run.StoreFor(r.Root).Latest(hasSteps) != nil {
		return h
	}
	h = &history{First: r.ID}
	// A short window was the user's choice. Any other is chosen afresh.
	const shortest, short = 50 * time.Millisecond, 1500 * time.Millisecond
	for _, p := range r.Workloads[0].Profiles {
		if window := time.Duration(p.Seconds * float64(time.Second)); p.Kind == run.CPU && window < short {
			h.Window = max(shortest, window)
		}
	}
	return h
}

func codeOf(r *run.Run) map[string]string {
	sums := maps.Clone(r.Sources)
	maps.DeleteFunc(sums, func(path, _ string) bool { return isTest(path) })
	return sums
}

func (h *history) addWorkloads(workloads []*run.Workload) {
	for _, w := range workloads {
		if name := [2]string{w.Package, w.Name}; !slices.Contains(h.Workloads, name) {
			h.Workloads = append(h.Workloads, name)
		}
	}
}

// workloadsIn returns the steps' workloads as the first run measured them, if the latest still has them.
func (h *history) workloadsIn(first, latest *run.Run) (workloads []*run.Workload) {
	for _, w := range first.Workloads {
		isSame := func(other run.Workload) bool { return other.Package == w.Package && other.Name == w.Name }
		if slices.Contains(h.Workloads, [2]string{w.Package, w.Name}) && slices.ContainsFunc(latest.Workloads, isSame) && len(workloads) < mostTimed {
			workloads = append(workloads, &w)
		}
	}
	return workloads
}

// storeStep copies the earlier steps into the next baseline, adds this one, and describes them all in kept.
func (v *Verifier) storeStep(next *run.Run, h *history, subject string, kept *result.Kept) error {
	for _, earlier := range h.Steps {
		names := []string{earlier.Proof}
		for _, p := range earlier.Patches {
			names = append(names, p.Path)
		}
		for _, name := range names {
			content, err := os.ReadFile(h.holder.File(name))
			if err != nil {
				return fault.New("the kept steps are damaged: %v", err).Try("remove %s to start a new series", h.holder.File(historyName))
			}
			if _, err := next.Keep(name, content); err != nil {
				return err
			}
		}
	}
	name := fmt.Sprintf("steps/%02d", len(h.Steps)+1)
	patches, err := v.writePatches(next, name, v.out.Files, v.before, v.after)
	if err != nil {
		return err
	}
	this := step{Step: result.Step{Subject: cmp.Or(strings.Join(strings.Fields(subject), " "), v.subject()), Reason: v.out.Reason, Patches: patches, Proof: name + ".proof.json"}, Body: v.body()}
	h.Steps = append(h.Steps, this)
	if err := cmp.Or(next.Write(this.Proof, v.out), next.Write(historyName, h)); err != nil {
		return err
	}
	for _, s := range h.Steps {
		s.Patches, s.Proof = inRun(next, s.Patches), next.File(s.Proof)
		kept.Steps = append(kept.Steps, s.Step)
	}
	kept.Series, err = h.writeSeries(next)
	return err
}

func (v *Verifier) after(path string) []byte { return v.changes[path] }

func (v *Verifier) subject() string {
	var functions []string
	for _, f := range v.out.Functions {
		functions = append(functions, f.Function)
	}
	return series.Subject(functions, []string{v.out.Reason})
}

// body is the proof of the step, for its commit message.
func (v *Verifier) body() string {
	body := unit.Wrap("Measured by whet: "+v.out.Reason+".", "", "", series.Width) + "\n"
	body += series.Checks(slices.DeleteFunc(slices.Clone(v.out.Checks), func(c result.Check) bool { return c.Name == result.CheckSpeed }))
	for _, f := range v.out.Functions {
		body += "\n" + stack.Short(f.Function) + ":\n" + series.Checks(f.Checks)
	}
	if len(v.out.Vouched) > 0 {
		body += "\n" + unit.Wrap("Vouched for, and not all compared: "+unit.List(v.out.Vouched)+".", "", "", series.Width)
	}
	for _, a := range v.out.Assumed {
		body += "\n" + unit.Wrap("Assumed of "+a.Function+": "+a.Condition, "", "", series.Width)
	}
	return body
}

// writeSeries writes a mailbox for each folder that the steps change.
func (h *history) writeSeries(r *run.Run) ([]result.PatchFile, error) {
	commits := map[string][]series.Commit{}
	for _, s := range h.Steps {
		for _, p := range s.Patches {
			diff, err := os.ReadFile(r.File(p.Path))
			if err != nil {
				return nil, err
			}
			commits[p.Dir] = append(commits[p.Dir], series.Commit{Subject: s.Subject, Body: s.Body, Diff: string(diff)})
		}
	}
	mailboxes := map[string]string{}
	for dir := range commits {
		mailboxes[dir] = series.Mailbox(commits[dir], time.Now())
	}
	files, err := writeByFolder(r, "steps/series", ".mbox", mailboxes)
	return inRun(r, files), err
}

// writePatches stores the change to some files as one patch for each folder. It returns their names in the run.
func (v *Verifier) writePatches(r *run.Run, name string, paths []string, from, to func(string) []byte) ([]result.PatchFile, error) {
	diffs := map[string]string{}
	for _, file := range paths {
		dir := v.folderOf(file)
		rel, _ := fspath.Within(dir, file)
		diffs[dir] += edit.Patch(filepath.ToSlash(rel), from(file), to(file))
	}
	return writeByFolder(r, name, ".patch", diffs)
}

// writeByFolder stores the texts as NAME.EXT, NAME-2.EXT and so on.
func writeByFolder(r *run.Run, name, ext string, texts map[string]string) ([]result.PatchFile, error) {
	files := []result.PatchFile{}
	for i, dir := range slices.Sorted(maps.Keys(texts)) {
		file := result.PatchFile{Path: strings.TrimSuffix(fmt.Sprint(name, "-", i+1), "-1") + ext, Dir: dir}
		if _, err := r.Keep(file.Path, []byte(texts[dir])); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// inRun turns the names of a run's files into paths.
func inRun(r *run.Run, files []result.PatchFile) []result.PatchFile {
	files = slices.Clone(files)
	for i := range files {
		files[i].Path = r.File(files[i].Path)
	}
	return files
}

// writeUndo stores the patch that leads back to the baseline. It leaves the tests that were only added, which are worth having.
func (v *Verifier) writeUndo() (*result.Undo, error) {
	paths := slices.DeleteFunc(slices.Clone(v.out.Files), v.onlyAddsChecks)
	patches, err := v.writePatches(v.Run, path.Join("undo", run.NewID()), paths, v.after, v.before)
	undo := &result.Undo{Patches: inRun(v.Run, patches), Files: v.lost}
	if other := v.editedReferee(); other != "" && !slices.Contains(slices.Concat(paths, undo.Files), other) {
		undo.Files = append(undo.Files, other)
	}
	return undo, err
}
