package mcp

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"whet.example/whet/internal/app/analyze"
	"whet.example/whet/internal/app/briefing"
	"whet.example/whet/internal/app/compare"
	"whet.example/whet/internal/app/fix"
	"whet.example/whet/internal/app/profile"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/app/scope"
	"whet.example/whet/internal/app/verify"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/measure/capture"
	"whet.example/whet/internal/measure/experiment"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

func (s *server) addTools(to *sdk.Server) {
	// All but explain run the user's code, so they are not read-only even where whet writes nothing.
	runsCode := func(title string) *sdk.ToolAnnotations {
		return &sdk.ToolAnnotations{Title: title, DestructiveHint: new(false), OpenWorldHint: new(s.RemoteLoad)}
	}
	addTool(s, to, &sdk.Tool{
		Name: "diagnose", Annotations: runsCode("Find what is slow"),
		Description: "Profile Go benchmarks, tests, a command or a service under load, or read saved profiles, and list the lines that cost the most. " +
			"The run becomes the baseline for verify, so call it before you edit. With no arguments it runs the usual workload of whet.toml, or else every benchmark.",
	}, s.diagnose)
	addTool(s, to, &sdk.Tool{
		Name: "explain", Annotations: &sdk.ToolAnnotations{Title: "Explain a finding", ReadOnlyHint: true, OpenWorldHint: new(false)},
		Description: "Give all that is needed to work on one finding: its source with the cost of each line, its callers, counts of the values that it sees, " +
			"the compiler's decisions, what blocks whet's own rewrite, and the most that it can gain.",
	}, s.explain)
	addTool(s, to, &sdk.Tool{
		Name: "fix", Annotations: runsCode("Make whet's own rewrites"),
		Description: "Rewrite the findings that are fixable, prove each rewrite, and return the patch. The source must be as the run measured it. " +
			"Once the patch is in the files, call verify with keep=true.",
	}, s.fix)
	addTool(s, to, &sdk.Tool{
		Name: "verify", Annotations: runsCode("Judge an edit"),
		Description: "Judge the edits since the baseline: run the tests, compare old and new code on real and generated inputs, and time both. " +
			"The verdict is accepted, rejected or withheld. A cache of the benchmark's input, a special case for it, a test for the harness and work moved to start-up are rejected.",
	}, s.verify)
	addTool(s, to, &sdk.Tool{
		Name: "compare", Annotations: runsCode("Compare two versions"),
		Description: "Time two git refs, or a ref and the working tree, in paired rounds; or compare two saved benchmark outputs, profiles or runs. It says nothing of behaviour.",
	}, s.compare)
	addTool(s, to, &sdk.Tool{
		Name: "extract", Annotations: runsCode("Make a benchmark from real calls"),
		Description: "Run the workload of a run once more, record real calls of one function, and make a Go benchmark that replays them. " +
			"Use it where the hot code has no benchmark, or a service is slow to time.",
	}, s.extract)
}

type diagnoseInput struct {
	choice
	Tests   string   `json:"tests,omitempty" jsonschema:"a regexp for tests to profile, where there is no benchmark"`
	Files   []string `json:"files,omitempty" jsonschema:"saved profiles, traces or goroutine dumps to read, in place of running anything"`
	Seconds float64  `json:"seconds,omitempty" jsonschema:"how long to profile each benchmark, or after how long to stop a program"`
	Budget  int      `json:"budget_seconds,omitempty" jsonschema:"end within this time; what does not fit is listed as a gap"`
}

func (s *server) diagnose(ctx context.Context, report progress.Reporter, in diagnoseInput) (out diagnosis, err error) {
	session, err := s.session(in.Dir, report)
	if err != nil {
		return out, err
	}
	var res fix.Result
	if len(in.Files) > 0 {
		res, err = s.analyze(ctx, session, in)
	} else {
		res, err = s.profile(ctx, session, in)
	}
	if err != nil {
		return out, withToolsRemedy(err)
	}
	return diagnosisOf(res), nil
}

func (s *server) analyze(ctx context.Context, session *project.Session, in diagnoseInput) (fix.Result, error) {
	if in.Program != "" || in.Workload != "" || len(in.Packages) > 0 {
		return fix.Result{}, fault.New("files do not go with packages, a program or a workload").Try("read files or run something, one kind in a call")
	}
	req := analyze.Request{Save: true, BuildFlags: s.BuildFlags}
	for _, name := range in.Files {
		path, err := s.savedEvidence(session, name)
		if err != nil {
			return fix.Result{}, err
		}
		req.Paths = append(req.Paths, path)
	}
	return analyze.Run(ctx, session, req)
}

// savedEvidence returns the path of a file, a folder or a run that a call names. A run is held to the limits however it is named.
func (s *server) savedEvidence(session *project.Session, name string) (string, error) {
	if run.IsID(name) {
		r, err := s.storedRun(session, name)
		if err != nil {
			return "", err
		}
		return r.Path, nil
	}
	path, err := s.folder.evidence(session.Dir, name)
	if err != nil {
		return "", err
	}
	if r, err := run.Open(path); err == nil {
		return path, s.checkRun(session, r)
	}
	return path, nil
}

func (s *server) profile(ctx context.Context, session *project.Session, in diagnoseInput) (res fix.Result, err error) {
	var more []string
	if in.Tests != "" {
		more = append(more, "--tests="+in.Tests)
	}
	if in.Seconds != 0 {
		more = append(more, fmt.Sprintf("--benchtime=%.3fs", in.Seconds), fmt.Sprintf("--duration=%.3fs", in.Seconds))
	}
	w, err := s.choose(ctx, session, in.choice, scope.Wanted{Programs: in.Tests == "", Benchmarks: true}, more...)
	if err != nil {
		return res, err
	}
	options := profile.Options{BuildFlags: w.BuildFlags, Budget: budgetOf(in.Budget), Note: w.note}
	req := capture.Request{Patterns: w.Patterns, Args: w.Args, Timeout: w.Timeout, Tests: w.Tests != "" && !w.IsProgram}
	if w.IsProgram {
		return s.profileProgram(ctx, session, w, profile.ProgramRequest{Request: req, Options: options, LoadFlags: w.LoadFlags, Live: w.Live})
	}
	if req.Names, err = workload.ParsePattern(cmp.Or(w.Tests, w.Bench, ".")); err != nil {
		return res, err
	}
	return profile.Bench(ctx, session, profile.BenchRequest{Request: req, Options: options, Window: w.Window, Trace: w.Trace})
}

func (s *server) profileProgram(ctx context.Context, session *project.Session, w *Workload, req profile.ProgramRequest) (res fix.Result, err error) {
	// A second call would be a way round --repeat.
	if !s.Repeat && s.ran[w.mainDir] {
		return res, needsFlag("this runs the program a second time", "--repeat")
	}
	if req.Program, err = s.program(w, session.Dir); err != nil {
		return res, err
	}
	defer func() { s.ran[w.mainDir] = s.ran[w.mainDir] || req.Program.Ran }()
	// The program's output is no part of the result, and a client need not read the server's standard error.
	if req.Live.Console, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0); err != nil {
		return res, err
	}
	defer func() { _ = req.Live.Console.Close() }()
	return profile.Program(ctx, session, req)
}

// ofRun is the part of a call that names a stored run.
type ofRun struct {
	Dir string `json:"dir,omitempty" jsonschema:"as for diagnose"`
	Run string `json:"run,omitempty" jsonschema:"the id of a run; by default the latest"`
}

type explainInput struct {
	Finding string `json:"finding" jsonschema:"the id of a finding, or the name of its function"`
	ofRun
}

func (s *server) explain(ctx context.Context, report progress.Reporter, in explainInput) (out explanation, err error) {
	session, err := s.session(in.Dir, report)
	if err != nil {
		return out, err
	}
	r, err := s.storedRun(session, in.Run)
	if err != nil {
		return out, err
	}
	b, err := briefing.Run(ctx, session, briefing.Request{Run: r, Finding: in.Finding})
	if err != nil {
		return out, err
	}
	return explanation{Notice: notice, Briefing: *b}, nil
}

type fixInput struct {
	ofRun
	Only   []string `json:"only,omitempty" jsonschema:"try only the findings with these ids or rules"`
	Skip   []string `json:"skip,omitempty" jsonschema:"leave out the findings with these ids or rules"`
	Write  bool     `json:"write,omitempty" jsonschema:"apply the accepted fixes; the user must have started the server with --write"`
	Budget int      `json:"budget_seconds,omitempty" jsonschema:"end within this time"`
}

func (s *server) fix(ctx context.Context, report progress.Reporter, in fixInput) (out fixes, err error) {
	if in.Write && !s.Write {
		return out, errNeedsWrite
	}
	session, err := s.session(in.Dir, report)
	if err != nil {
		return out, err
	}
	rerun, err := s.rerun(session, in.Run, in.Budget)
	if err != nil {
		return out, err
	}
	options := fix.Options{Selection: fix.Selection{Only: in.Only, Skip: in.Skip}, Write: in.Write, MayWrite: s.folder.check}
	res, err := fix.Run(ctx, session, fix.Request{Rerun: rerun, Options: options})
	if err != nil {
		return out, err
	}
	return fixesOf(res), nil
}

type verifyInput struct {
	ofRun
	Keep    bool   `json:"keep,omitempty" jsonschema:"if the edits are accepted, make them the baseline and profile again"`
	Message string `json:"message,omitempty" jsonschema:"one line that says what the kept step does, for its commit"`
	Patch   string `json:"patch,omitempty" jsonschema:"a file with a unified diff to judge, in place of the edits; it cannot be kept"`
	Rounds  int    `json:"rounds,omitempty" jsonschema:"time for up to so many rounds, if an earlier result asked for more"`
	Budget  int    `json:"budget_seconds,omitempty" jsonschema:"end within this time"`
}

func (s *server) verify(ctx context.Context, report progress.Reporter, in verifyInput) (out verification, err error) {
	session, err := s.session(in.Dir, report)
	if err := cmp.Or(err, checkRounds(in.Rounds)); err != nil {
		return out, err
	}
	req := verify.Request{Options: s.Verify, Keep: in.Keep, Message: in.Message}
	req.Rounds, req.Standing, req.Quick = in.Rounds, true, true
	if in.Patch != "" {
		if req.Patch, err = s.readPatch(session, in.Patch); err != nil {
			return out, err
		}
	}
	if req.Rerun, err = s.rerun(session, in.Run, in.Budget); err != nil {
		return out, err
	}
	v, err := verify.Run(ctx, session, req)
	if err != nil {
		return out, err
	}
	return verificationOf(v), nil
}

func checkRounds(rounds int) error {
	if rounds == 0 {
		return nil
	}
	return experiment.CheckRounds(rounds)
}

func (s *server) readPatch(session *project.Session, name string) (*verify.Patch, error) {
	path, err := s.folder.resolve(session.Dir, name)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.New("cannot read the patch: %v", err).Try("give the path of a file")
	}
	defer func() { _ = file.Close() }()
	return verify.ReadPatch(name, file)
}

type compareInput struct {
	Old string `json:"old" jsonschema:"a git ref; or a saved file, or the id of a run"`
	New string `json:"new,omitempty" jsonschema:"the same for the other side; by default the working tree"`
	choice
	Rounds int `json:"rounds,omitempty" jsonschema:"time for up to so many rounds"`
	Budget int `json:"budget_seconds,omitempty" jsonschema:"end within this time"`
}

func (s *server) compare(ctx context.Context, report progress.Reporter, in compareInput) (out contrast, err error) {
	session, err := s.session(in.Dir, report)
	if err := cmp.Or(err, checkRounds(in.Rounds)); err != nil {
		return out, err
	}
	req := compare.Request{Budget: budgetOf(in.Budget), Rounds: in.Rounds}
	old, isSaved, err := s.side(ctx, session, in.Old)
	if err != nil {
		return out, err
	}
	req.Words = []string{old, "."}
	if in.New != "" && in.New != "." {
		if req.Words[1], _, err = s.side(ctx, session, in.New); err != nil {
			return out, err
		}
	} else if isSaved {
		return out, fault.New("%s is saved, so it can be compared only with something saved", in.Old).Try("give new too")
	}
	if !isSaved {
		w, err := s.choose(ctx, session, in.choice, scope.Wanted{Programs: true, Benchmarks: true, Timed: true})
		if err != nil {
			return out, err
		}
		if w.IsProgram && !s.Repeat {
			return out, needsFlag("a comparison runs the program many times", "--repeat")
		}
		req.Words, req.Bench, req.Args, req.Timeout, req.BuildFlags = append(req.Words, w.Patterns...), w.Bench, w.Args, w.Timeout, w.BuildFlags
		req.Program = func(dir string) (*workload.Program, error) { return s.program(w, dir) }
	} else {
		req.Program = func(string) (*workload.Program, error) { return nil, errNotSaved }
	}
	c, err := compare.Run(ctx, session, req)
	if err != nil {
		return out, err
	}
	return contrastOf(c), nil
}

var errNotSaved = fault.New("the sides are not two saved things").Try("give two files, two runs or git refs")

// side returns the word for one side of a comparison, which is one git ref or something saved under the folder.
func (s *server) side(ctx context.Context, session *project.Session, name string) (word string, isSaved bool, err error) {
	if name == "" || strings.HasPrefix(name, "-") {
		return "", false, fault.New("%q is not a side to compare", name).Try("give a git ref, a file or the id of a run")
	}
	isFile := fspath.HasEntry(fspath.Resolve(session.Dir, name))
	if !isFile && !strings.Contains(name, "..") && compare.IsRef(ctx, session.Dir, name) {
		return name, false, nil
	}
	word, err = s.savedEvidence(session, name)
	if err == nil && fspath.IsDir(word) && compare.IsRef(ctx, session.Dir, name) {
		return name, false, nil // a ref comes before a folder of the same name
	}
	if err == nil && !fspath.Exists(word) {
		err = fault.New("%s is not a git ref, a file or a run", name).Try("check its spelling; give the two ends of a range as old and new")
	}
	return word, true, err
}
