package project

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// DiagnosisName is the file, in a run, that keeps its findings for when the source has moved on.
const DiagnosisName = "diagnosis.json"

// Project is a run together with the source that it measured.
type Project struct {
	*Session
	Run   *run.Run
	Suite *workload.Suite
	// Diagnose sets Source and Diagnosis.
	Source    *source.Program
	Diagnosis *diagnose.Diagnosis
}

// Open loads a stored run's source, which must be as it was. The caller must Close the project.
func (s *Session) Open(ctx context.Context, r *run.Run, buildFlags []string) (*Project, error) {
	p, err := s.openEdited(ctx, r, buildFlags)
	if err != nil {
		return nil, err
	}
	if err := p.LoadUnchanged(ctx); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// openEdited is Open for source that may have changed. The suite has no graph yet.
func (s *Session) openEdited(ctx context.Context, r *run.Run, buildFlags []string) (*Project, error) {
	switch {
	case r.Status == run.Running:
		return nil, fault.New("run %s is still being captured", r.ID).Try("wait for the other whet to end")
	case len(r.Workloads) == 0:
		return nil, fault.New("run %s ended before it captured anything", r.ID).Try("capture a new run")
	case wasCopied(r):
		return nil, fault.New("run %s measured the source in %s, not this copy of it", r.ID, r.Root).Try("capture a new run here")
	case !fspath.IsDir(r.Dir):
		return nil, fault.New("run %s measured the source in %s, which is no longer there", r.ID, r.Dir).Try("capture a new run")
	}
	if err := s.applyNotedWorkload(r); err != nil {
		return nil, err
	}
	tool, err := source.OpenTool(ctx, r.Dir, buildFlags)
	if err != nil {
		return nil, err
	}
	s.Progress.Step("loading the source of run %s", r.ID)
	if tool.Env.GOVERSION != r.GoVersion {
		tool.Close()
		return nil, fault.New("run %s was measured with %s, and this is %s", r.ID, r.GoVersion, tool.Env.GOVERSION).Try("capture a new run")
	}
	return &Project{Session: s, Run: r, Suite: &workload.Suite{Tool: tool}}, nil
}

// wasCopied reports whether a run came along with a copy of its module. It still names the original.
func wasCopied(r *run.Run) bool {
	store := filepath.Dir(filepath.Dir(r.Path))
	return filepath.Base(store) == ".whet" && os.Getenv("WHET_DIR") == "" && !fspath.Same(filepath.Dir(store), r.Root)
}

// Close removes the project's temporary files.
func (p *Project) Close() { p.Suite.Tool.Close() }

// LoadUnchanged gives the suite its packages, and fails if they are not what the run measured.
func (p *Project) LoadUnchanged(ctx context.Context) (err error) {
	p.Suite.Graph, err = p.unchanged(ctx)
	return err
}

// CheckUnchanged fails if the source was edited while a job ran, whose result would then be about a
// mixture of two programs. It checks also after ctx has ended.
func (p *Project) CheckUnchanged(ctx context.Context) error {
	_, err := p.unchanged(context.WithoutCancel(ctx))
	return err
}

// unchanged lists the source afresh, and fails if it is not what was measured.
func (p *Project) unchanged(ctx context.Context) (*gotool.Graph, error) {
	graph, err := p.Suite.Tool.Graph(ctx, p.Run.Packages)
	if err != nil {
		return nil, err
	}
	changed := p.Run.Changed(p.Suite.Tool.Sources(graph))
	if len(changed) == 0 {
		return graph, nil
	}
	const most = 10
	list := strings.Join(changed[:min(most, len(changed))], "\n")
	if len(changed) > most {
		list += fmt.Sprintf("\nand %d more", len(changed)-most)
	}
	return nil, fault.New("the source differs from what run %s measured", p.Run.ID).Quote(list).
		Try("measure it as it is now, with `whet %s`; or prove your edits, with `whet verify`", p.Run.Kind)
}

// Change is what a change since a git ref chose to measure, and what it left out.
type Change struct {
	Changed *result.Changed
	Gaps    []result.Gap
}

// Diagnose reads the run's profiles, and stores the findings in the run. The change may be empty.
func (p *Project) Diagnose(change Change) (*result.Diagnosis, error) {
	p.Progress.Step("reading the profiles")
	p.Source = source.New(p.Suite.Tool, p.Suite.Graph, nil)
	p.Diagnosis = diagnose.Run(p.Source, p.Run)
	d := &p.Diagnosis.Diagnosis
	d.Changed = change.Changed
	d.Gaps = append(d.Gaps, change.Gaps...)
	if err := p.Run.Write(DiagnosisName, d); fault.IsDiskFull(err) {
		return d, err
	}
	return d, nil // a run in a read-only place can still be read
}

// Describe returns what a result says of a run.
func Describe(r *run.Run) *result.Run {
	return &result.Run{
		ID: r.ID, Path: r.Path, Kind: r.Kind, Status: r.Status, Created: r.Created, Patterns: r.Patterns,
		GoVersion: r.GoVersion, Platform: r.Platform, Workloads: len(r.Workloads), Bytes: r.Size(), Origin: r.Origin,
	}
}

// Finish closes a run whose capture ended with err, and returns it. A run that captured nothing is
// removed, and Finish returns nil for it.
func Finish(r *run.Run, err error) (*run.Run, error) {
	if len(r.Workloads) == 0 {
		_ = os.RemoveAll(r.Path)
		return nil, err
	}
	status := run.Complete
	if err != nil {
		status = run.Interrupted
	}
	return r, cmp.Or(err, r.Finish(status))
}
