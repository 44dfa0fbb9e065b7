package analyze

import (
	"context"
	"os/exec"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
)

// Request asks for the diagnosis of saved files, or of one stored run.
type Request struct {
	Paths      []string // none for standard input if it is a pipe, or else for the latest run
	Save       bool     // keep the files' evidence as a run
	BuildFlags []string // for reading the checkout here
	// FoundRun, if set, is told when the paths name a stored run, before that is diagnosed.
	FoundRun func(*run.Run)
}

// Run diagnoses what the paths name. The result has a run only if one was named or saved.
func Run(ctx context.Context, s *project.Session, req Request) (res fix.Result, err error) {
	in, err := gather(ctx, s, req.Paths, len(req.Paths) == 0 && isPiped(s.Stdin))
	if err != nil {
		return res, err
	}
	defer in.Close()
	if len(in.Runs) > 0 {
		if len(req.Paths) > 1 {
			return res, fault.New("a run cannot be analysed together with anything else").Try("name it alone; `whet top` merges runs and files")
		}
		if req.FoundRun != nil {
			req.FoundRun(in.Runs[0])
		}
		return Stored(ctx, s, in.Runs[0], true)
	}
	var r *run.Run
	if req.Save {
		r, err = in.save(ctx, s, req.Paths)
		res.Run = r
	} else {
		r, err = in.AsRun(ctx, s.Progress)
	}
	if err != nil {
		return res, err
	}
	if !req.Save {
		in.Remember(s, req.Paths)
	}
	res.Diagnosis, err = s.DiagnoseForeign(ctx, r, req.BuildFlags)
	return res, err
}

// save sorts the files into a stored run.
func (in *Inputs) save(ctx context.Context, s *project.Session, paths []string) (*run.Run, error) {
	store, err := s.Store()
	if err != nil {
		return nil, err
	}
	manifest := in.manifest()
	manifest.Patterns = redact.Args(paths)
	r, err := store.Create(manifest)
	if err != nil {
		return nil, err
	}
	return project.Finish(r, Collect(ctx, in.Files, r, s.Progress))
}

// Stored returns a stored run's findings, and its fixes if it has any. withLogs adds what its logs say.
func Stored(ctx context.Context, s *project.Session, r *run.Run, withLogs bool) (fix.Result, error) {
	d, err := storedDiagnosis(ctx, s, r)
	res := fix.Result{Run: r, Diagnosis: d}
	if err != nil {
		return res, err
	}
	if withLogs {
		diagnose.AddLogs(d, r)
	}
	res.SetRecord(fix.Stored(r))
	return res, nil
}

func storedDiagnosis(ctx context.Context, s *project.Session, r *run.Run) (*result.Diagnosis, error) {
	isCaptured := r.Status != run.Running && len(r.Workloads) > 0
	if isCaptured && (r.Foreign() || onlyStacksCanTell(r)) {
		// It is joined afresh each time, since the right checkout may be here now.
		return s.DiagnoseForeign(ctx, r, nil)
	}
	stored := new(result.Diagnosis)
	if r.Read(project.DiagnosisName, stored) == nil && stored.Findings != nil {
		return stored, nil
	}
	p, err := s.Open(ctx, r, r.BuildFlags)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	return p.Diagnose(project.Change{})
}

// onlyStacksCanTell reports whether a run was never diagnosed, as after Ctrl-C, and there is no Go to load its source.
func onlyStacksCanTell(r *run.Run) bool {
	_, err := exec.LookPath("go")
	return err != nil && !fspath.Exists(r.File(project.DiagnosisName))
}
