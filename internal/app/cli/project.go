package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"whet.example/whet/internal/app/diagnose"
	"whet.example/whet/internal/app/report/term"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// diagnosisName is the file, in a run, that keeps its findings for when the source has moved on.
const diagnosisName = "diagnosis.json"

// project is a run together with the source that it measured.
type project struct {
	*app
	run       *run.Run
	suite     *workload.Suite
	program   *source.Program
	diagnosis *diagnose.Diagnosis
}

// open loads a stored run's source, which must be as it was. The caller must close suite.Tool.
func (a *app) open(ctx context.Context, r *run.Run, flags []string) (*project, error) {
	p, err := a.openEdited(ctx, r, flags)
	if err != nil {
		return nil, err
	}
	if p.suite.Graph, err = p.unchanged(ctx); err != nil {
		p.suite.Tool.Close()
		return nil, err
	}
	return p, nil
}

// openEdited is open for source that may have changed. The suite has no graph yet.
func (a *app) openEdited(ctx context.Context, r *run.Run, flags []string) (*project, error) {
	if r.Status == run.Running {
		return nil, fault.New("run %s is still being captured", r.ID).Try("wait for the other whet to end")
	}
	if len(r.Workloads) == 0 {
		return nil, fault.New("run %s ended before it captured anything", r.ID).Try("capture a new run")
	}
	// A project that was copied takes its runs along, and they still name the original.
	if home := filepath.Dir(filepath.Dir(r.Path)); filepath.Base(home) == ".whet" && os.Getenv("WHET_DIR") == "" && !sameFile(filepath.Dir(home), r.Root) {
		return nil, fault.New("run %s measured the source in %s, not this copy of it", r.ID, r.Root).Try("capture a new run here")
	}
	if !isDir(r.Dir) {
		return nil, fault.New("run %s measured the source in %s, which is no longer there", r.ID, r.Dir).Try("capture a new run")
	}
	if err := a.resumeWorkload(r); err != nil {
		return nil, err
	}
	tool, err := source.OpenTool(ctx, r.Dir, flags)
	if err != nil {
		return nil, err
	}
	p := &project{app: a, run: r, suite: &workload.Suite{Tool: tool}}
	a.progress.Step("loading the source of run %s", r.ID)
	if tool.Env.GOVERSION != r.GoVersion {
		tool.Close()
		return nil, fault.New("run %s was measured with %s, and this is %s", r.ID, r.GoVersion, tool.Env.GOVERSION).Try("capture a new run")
	}
	return p, nil
}

// unchanged lists the source afresh, and fails if it is not what was measured.
func (p *project) unchanged(ctx context.Context) (*gotool.Graph, error) {
	graph, err := p.suite.Tool.Graph(ctx, p.run.Packages)
	if err != nil {
		return nil, err
	}
	changed := p.run.Changed(p.suite.Tool.Sources(graph))
	if len(changed) == 0 {
		return graph, nil
	}
	const most = 10
	list := strings.Join(changed[:min(most, len(changed))], "\n")
	if len(changed) > most {
		list += fmt.Sprintf("\nand %d more", len(changed)-most)
	}
	return nil, fault.New("the source differs from what run %s measured", p.run.ID).Quote(list).
		Try("measure it as it is now, with `whet %s`; or prove your edits, with `whet verify`", p.run.Kind)
}

func (p *project) diagnose() error {
	p.progress.Step("reading the profiles")
	p.program = source.New(p.suite.Tool, p.suite.Graph, nil)
	p.diagnosis = diagnose.Run(p.program, p.run)
	p.doc.Diagnosis = &p.diagnosis.Diagnosis
	p.settings.addChange(p.doc.Diagnosis)
	if err := p.run.Write(diagnosisName, p.doc.Diagnosis); fault.IsDiskFull(err) {
		return err
	}
	p.doc.Run = describe(p.run)
	return nil // a run in a read-only place can still be read
}

// optionalGo returns the go command for the folder here, or nil if there is none that works. Call done when it is no longer needed.
func (a *app) optionalGo(ctx context.Context, buildFlags []string) (tool *gotool.Tool, done func()) {
	dir, err := a.workDir()
	if err == nil {
		tool, err = gotool.Open(ctx, dir, buildFlags)
	}
	if err != nil {
		return nil, func() {}
	}
	return tool, tool.Close
}

// diagnoseForeign diagnoses a run of a build that whet did not make, with the checkout here if there is one.
func (a *app) diagnoseForeign(ctx context.Context, r *run.Run, buildFlags []string) error {
	tool, done := a.optionalGo(ctx, buildFlags)
	defer done()
	if tool != nil && gotool.Root(tool.Dir) != "" {
		a.progress.Step("matching the profiles with the source here")
	}
	a.doc.Diagnosis = &diagnose.Foreign(ctx, tool, r).Diagnosis
	return context.Cause(ctx)
}

// fixCommand is the words of the command that fixes this run from the current folder.
func (p *project) fixCommand(more ...string) []string {
	words := []string{"whet", "fix"}
	here, _ := filepath.Abs(".") // without it, the run is named by its path
	if latest, err := run.StoreFor(gotool.Root(here)).Find(""); err != nil || latest.ID != p.run.ID {
		words = append(words, p.run.Path)
	}
	return slices.Concat(words, more)
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second) // false if either is missing
}

func describe(r *run.Run) *result.Run {
	return &result.Run{
		ID: r.ID, Path: r.Path, Kind: r.Kind, Status: r.Status, Created: r.Created, Patterns: r.Patterns,
		GoVersion: r.GoVersion, Platform: r.Platform, Workloads: len(r.Workloads), Bytes: r.Size(), Origin: r.Origin,
	}
}

func newManifest(kind string, found *capture.Found, patterns, buildFlags []string) run.Manifest {
	tool := found.Suite.Tool
	return run.Manifest{
		Kind: kind, Dir: tool.Dir, Patterns: patterns, Packages: found.Packages, BuildFlags: redact.Args(buildFlags), Args: redact.Args(found.Suite.Args),
		GoVersion: tool.Env.GOVERSION, Platform: tool.Env.GOOS + "/" + tool.Env.GOARCH, Procs: runtime.GOMAXPROCS(0),
		Sources: run.SumFiles(tool.Sources(found.Suite.Graph)), Workloads: []run.Workload{}, Gaps: append([]run.Gap{}, found.Gaps...),
	}
}

// finish closes a run whose capture ended with err. One that captured nothing is not kept.
func (a *app) finish(r *run.Run, err error) error {
	if len(r.Workloads) == 0 {
		_ = os.RemoveAll(r.Path)
		return err
	}
	status := run.Complete
	if err != nil {
		status = run.Interrupted
	}
	err = cmp.Or(err, r.Finish(status))
	a.doc.Run = describe(r)
	return err
}

// report diagnoses a run that was just captured, and goes on to fix it or offers to.
func (p *project) report(ctx context.Context, f *measureFlags) error {
	if err := cmp.Or(p.noteWorkload(p.run), p.diagnose()); err != nil {
		return err
	}
	p.show(func(out *term.Printer) { out.Diagnosis(p.doc.Diagnosis, f.all) })
	if f.fix {
		return p.fix(ctx, &f.fixes)
	}
	p.show(func(out *term.Printer) { out.Offer(p.doc.Findings, p.offer()) })
	return p.emit(p.doc)
}

// offer is the command that fixes this run.
func (p *project) offer() []string {
	if p.run.Kind == run.Program {
		return p.fixCommand("--repeat")
	}
	return p.fixCommand()
}
