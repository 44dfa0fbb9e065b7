package verify

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/app/profile"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/proof"
)

// This file makes an accepted edit the new baseline. The baseline is the latest run, so that means a
// new run of the same workloads, which also holds the steps that led to it (steps.go).

// keep returns the verification with either its Kept or its Undo set.
func (v *Verifier) keep(ctx context.Context, s *project.Session, req Request) (*result.Verification, error) {
	if v.out.Verdict == result.Accepted {
		if err := v.takeStep(ctx, s, req); err != nil {
			return nil, err
		}
	}
	if v.out.Kept != nil {
		return &v.out, nil
	}
	var err error
	v.out.Undo, err = v.writeUndo()
	return v.conclude(), err
}

func (v *Verifier) notKept(status result.Status, why, remedy string) {
	v.out.Checks = append(v.out.Checks, result.Check{Name: result.CheckKeep, Status: status, Detail: "the edit was not kept: " + why, Remedy: remedy})
}

// takeStep sets Kept, or adds a check that says why it could not.
func (v *Verifier) takeStep(ctx context.Context, s *project.Session, req Request) error {
	if path := v.editedReferee(); path != "" {
		v.notKept(result.Unknown, filepath.Base(path)+" has changed, and the next step would be judged by it",
			"undo the change to that file, and put new tests in new functions; or if it is meant, make it first and capture a new run")
		return nil
	}
	history := historyOf(v.Run)
	history.addWorkloads(v.timed)
	total, speed, err := v.timeTotal(ctx, s, history)
	if err == nil && speed.Status == result.Failed {
		v.notKept(result.Failed, "in fresh runs against the first baseline, "+speed.Detail, "")
		return nil
	}
	kept := &result.Kept{First: history.First, Total: total, Summary: speed.Detail}
	if err == nil {
		err = v.profileAgain(ctx, s, req, history, kept)
	}
	switch {
	case err == nil:
		v.out.Kept = kept
	case ctx.Err() != nil:
		v.notKept(result.Unknown, whyEnded(ctx)+" before it was profiled again", "run `whet verify --keep` again, and let it end")
	case errors.Is(err, errEditedMeanwhile):
		v.notKept(result.Unknown, err.Error(), "run `whet verify --keep` again")
	default:
		return err
	}
	return nil
}

// editedReferee returns a file that has changed, and that has a say in how later edits are judged. It returns "" if there is none.
func (v *Verifier) editedReferee() string {
	for _, path := range v.out.Files {
		if isTest(path) && !v.onlyAddsChecks(path) {
			return path
		}
	}
	changed := v.Run.ChangedData()
	if i := slices.IndexFunc(changed, v.isTestData); i >= 0 {
		return changed[i]
	}
	note := project.NoteOf(v.Run)
	if note == nil {
		return ""
	}
	// A run notes the state of the files in its module. One above that is told by its time.
	info, err := os.Stat(note.File)
	isNewer := err == nil && !fspath.Contains(v.Run.Root, note.File) && info.ModTime().After(v.Run.Created)
	if isNewer || slices.Contains(changed, note.File) {
		return note.File
	}
	return ""
}

// before returns a changed file as the run measured it, or nil if it is new.
func (v *Verifier) before(path string) []byte {
	content, _ := v.base.Read(path)
	return content
}

// timeTotal times all the steps together. Each was kept for looking good, so only fresh runs give a fair figure.
func (v *Verifier) timeTotal(ctx context.Context, s *project.Session, h *history) ([]result.Comparison, result.Check, error) {
	untimed := func(why string) ([]result.Comparison, result.Check, error) {
		v.gap("the total of the steps", "was not timed: "+why, "`whet compare` times any two commits")
		return []result.Comparison{}, result.NewCheck(result.CheckSpeed, result.Skipped, "the total was not timed"), ctx.Err()
	}
	first, old := v.Run, v.old
	if h.First != v.Run.ID {
		var err error
		if first, err = s.Find(h.First); err != nil {
			return untimed("run " + h.First + " is gone")
		}
		files, _, err := measured(ctx, first)
		if err == nil {
			old, err = v.list(ctx, files, first.Packages)
		}
		if err != nil {
			return untimed(err.Error())
		}
	}
	workloads := h.workloadsIn(first, v.Run)
	if len(workloads) == 0 {
		return untimed("run " + h.First + " has other workloads")
	}
	comparisons, err := v.experiment(ctx, old, workloads, "all steps").Run(ctx)
	if broken, isBroken := proof.FailedWorkload(err); isBroken && broken.Status == result.Failed {
		return nil, broken, nil
	} else if _, isSided := errors.AsType[*experiment.Broken](err); isSided {
		return untimed(err.Error())
	}
	return comparisons, proof.SpeedCheck(comparisons), err
}

func (v *Verifier) profileAgain(ctx context.Context, s *project.Session, req Request, h *history, kept *result.Kept) error {
	res, err := profile.Again(ctx, s, profile.AgainRequest{
		Rerun: req.Rerun, Ready: v.Suite.Program, Window: h.Window,
		Created: func(next *run.Run) error {
			if !v.isProved(next) {
				return errEditedMeanwhile
			}
			return v.storeStep(next, h, req.Message, kept)
		},
	})
	if err != nil {
		return err
	}
	kept.Run, kept.Findings = res.Run.ID, res.Diagnosis.Findings
	v.out.Gaps = append(v.out.Gaps, res.Diagnosis.Gaps...)
	for _, path := range v.out.Files {
		if _, isCopied := res.Run.Copy(run.Sum(v.after(path))); !isCopied && isGo(path) && v.after(path) != nil {
			v.gap(filepath.Base(path), "is not copied into the new baseline, since it shows a secret or is too large", "`git add` it before you edit it again")
		}
	}
	return nil
}

var errEditedMeanwhile = fault.New("the source was edited while it was verified")

// isProved reports whether a run has the very source that was verified.
func (v *Verifier) isProved(next *run.Run) bool {
	before, whole := v.Run.Tree()
	for _, path := range added(v.Run, before, whole) {
		if v.changes[path] == nil {
			return false
		}
	}
	now, _ := next.Tree()
	for path, sum := range before {
		if _, changed := v.changes[path]; !changed && now[path] != sum && (now[path] != "" || !fspath.Exists(path)) {
			return false
		}
	}
	for path, content := range v.changes {
		if now[path] != "" && now[path] != run.Sum(content) || fspath.Exists(path) != (content != nil) {
			return false
		}
	}
	return true
}

// folderOf returns the folder that a file's name in a patch is relative to: the project's, or else that of its module.
func (v *Verifier) folderOf(path string) string {
	if fspath.Contains(v.Run.Root, path) {
		return v.Run.Root
	}
	if v.old != nil && v.old.ModuleOf(path) != nil {
		return v.old.ModuleOf(path).Dir
	}
	return filepath.Dir(path)
}
