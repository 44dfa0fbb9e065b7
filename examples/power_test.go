//go:build slow && unix

package examples_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
	"whet.example/whet/internal/proof/mutate"
)

var (
	powerCases = flag.String("power.cases", "", "in place of the studies, these folders, by patterns with commas between: "+
		"each has a module with a benchmark and a TestDigest, and *.patch files against its dependencies")
	powerCount    = flag.Int("power.count", 200, "the number of mutants")
	powerSeed     = flag.Uint64("power.seed", 1, "chooses the mutants")
	powerWhet     = flag.String("power.whet", "", "the binary to measure, in place of a new build")
	powerParallel = flag.Int("power.parallel", 2, "the number of mutants to try at once")
	powerControls = flag.Bool("power.controls", true, "also verify each patch as it is")
	powerBudget   = flag.Duration("power.budget", 3*time.Minute, "the --budget of each verify")
	powerDir      = flag.String("power.dir", "", "the folder for the copies and the mutants' patches; "+
		"with the same one as before, Go's build cache serves the old code")
)

// trial is one mutant and what became of it. A control has no edit.
type trial struct {
	*subject
	mutate.Mutant
	prefix  string // of the names of its files
	status  int
	seconds float64
	reason  string
	oracle  string
}

func (t *trial) isControl() bool { return t.Edit == "" }

func (t *trial) String() string {
	edit := t.Edit
	if t.isControl() {
		edit = "the patch as it is"
	}
	return fmt.Sprintf("%s\t%s:%d\t%s\texit %d\t%.0f s\t%s\t%.200s", filepath.Base(t.prefix), t.File, t.Line, edit,
		t.status, t.seconds, t.oracle, strings.Join(strings.Fields(t.reason), " "))
}

// BenchmarkPower measures how many planted mistakes whet verify finds with no help from the changed packages' tests.
// It prints a line for each mutant as it goes, and keeps each one's patch. Use -benchtime 1x -timeout 0.
func BenchmarkPower(b *testing.B) {
	subjects, whet, dir := studySubjects(), *powerWhet, *powerDir
	var err error
	if *powerCases != "" {
		subjects, err = caseSubjects(strings.Split(*powerCases, ","))
		fixture.Must(b, err)
	}
	subjects = subjects[:min(len(subjects), *powerCount)]
	if whet == "" {
		fixture.Must(b, buildWhet())
		whet = filepath.Join(binDir, "whet")
	}
	whet, err = filepath.Abs(whet)
	fixture.Must(b, err)
	if dir == "" {
		dir, err = os.MkdirTemp("", "whet-power")
		fixture.Must(b, err)
	}
	dir = resolve(b, dir)
	fixture.Must(b, os.MkdirAll(filepath.Join(dir, "mutants"), 0o755))
	fmt.Printf("\nThe patches are kept in %s.\n", filepath.Join(dir, "mutants"))

	for b.Loop() {
		// Some patches have few mutants, so the others make more than their share.
		most := 2*(*powerCount/len(subjects)) + 2
		inParallel(b, subjects, func(ctx context.Context, s *subject) error {
			return s.prepare(ctx, whet, filepath.Join(dir, "copies", s.name), *powerSeed, most)
		})
		trials := chooseTrials(subjects, filepath.Join(dir, "mutants"))
		inParallel(b, trials, func(ctx context.Context, t *trial) error {
			if err := t.run(ctx, whet); err != nil {
				return fmt.Errorf("%s: %w", t.prefix, err)
			}
			fmt.Println(t)
			return nil
		})
		reportPower(b, trials)
	}
}

// resolve makes a folder, and returns its path as the go command will print it.
func resolve(b *testing.B, dir string) string {
	fixture.Must(b, os.MkdirAll(dir, 0o755))
	dir, err := filepath.Abs(dir)
	fixture.Must(b, err)
	dir, err = filepath.EvalSymlinks(dir)
	fixture.Must(b, err)
	return dir
}

func inParallel[T any](b *testing.B, items []T, do func(context.Context, T) error) {
	group, ctx := errgroup.WithContext(b.Context())
	group.SetLimit(*powerParallel)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	fixture.Must(b, group.Wait())
}

// chooseTrials takes the patches in turn, so that a measurement that is cut short is still a fair sample.
func chooseTrials(subjects []*subject, dir string) (trials []*trial) {
	add := func(s *subject, m mutate.Mutant, number int) {
		trials = append(trials, &trial{subject: s, Mutant: m, prefix: filepath.Join(dir, fmt.Sprintf("%s.%d", s.name, number))})
	}
	for i := range *powerCount {
		for _, s := range subjects {
			if i < len(s.mutants) && len(trials) < *powerCount {
				add(s, s.mutants[i], i+1)
			}
		}
	}
	if *powerControls {
		for _, s := range subjects {
			add(s, mutate.Mutant{}, 0)
		}
	}
	return trials
}

func (t *trial) run(ctx context.Context, whet string) (err error) {
	if err := os.WriteFile(t.prefix+".patch", t.patchWith(t.Mutant), 0o644); err != nil {
		return err
	}
	if err := t.verify(ctx, whet); err != nil {
		return err
	}
	if t.status != 1 && t.status != 2 && !t.isControl() {
		t.oracle, err = t.judge(ctx, t.Mutant, t.prefix)
	}
	return err
}

var statusOf = map[string]int{result.BehaviourSame: 0, result.BehaviourChanged: 1, result.BehaviourUnknown: 3}

// verify runs whet verify until it has found a difference, or starts to time the change, which it does
// after every check of behaviour. Ctrl-C then makes it print those checks. The status is the one that it would have ended with.
func (t *trial) verify(ctx context.Context, whet string) error {
	const differenceStep, timingStep = "the patch: found a difference ", "the patch: timing "
	var stdout bytes.Buffer
	cmd := t.old.command(ctx, whet, "verify", "--json", "--patch", t.prefix+".patch", "--budget", powerBudget.String())
	cmd.Stdout = &stdout
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	progress, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	start, interrupted := time.Now(), false
	if err := cmd.Start(); err != nil {
		return err
	}
	for lines := bufio.NewReader(progress); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		if t.reason = line; !interrupted && (strings.HasPrefix(line, differenceStep) || strings.HasPrefix(line, timingStep)) {
			interrupted = cmd.Cancel() == nil
		}
	}
	_ = cmd.Wait() // its status is the result
	t.status, t.seconds = cmd.ProcessState.ExitCode(), time.Since(start).Seconds()

	var d struct {
		Behaviour, Reason string
		Error             struct{ Cause string }
	}
	if json.Unmarshal(stdout.Bytes(), &d) == nil {
		t.reason = d.Reason
	}
	if status, known := statusOf[d.Behaviour]; known && interrupted {
		t.status = status
	} else if t.status != 0 && t.status != 1 && t.status != 3 {
		t.status, t.reason = 2, t.reason+d.Error.Cause
	}
	if err := os.WriteFile(t.prefix+".json", stdout.Bytes(), 0o644); err != nil {
		return err
	}
	return ctx.Err()
}

// reportPower counts a mutant as one that changes behaviour if whet showed a difference, or the oracle killed it.
func reportPower(b *testing.B, trials []*trial) {
	var all, changing [4]float64 // by exit status
	var missed, undecided, controls []string
	for _, t := range trials {
		switch {
		case t.isControl():
			if t.status != 0 {
				controls = append(controls, t.String())
			}
			continue
		case t.status == 1 || t.oracle == killedByDigest || t.oracle == killedByTests:
			if changing[t.status]++; t.status == 0 {
				missed = append(missed, t.String())
			}
		default:
			undecided = append(undecided, t.String())
		}
		all[t.status]++
	}
	list := func(title string, lines []string) {
		fmt.Printf("\n%s: %d\n%s\n", title, len(lines), strings.Join(lines, "\n"))
	}
	list("Patches that do not end in 0 as they are, so that their mutants show less", controls)
	list("Mutants that change behaviour and end in 0", missed)
	list("Mutants to read by hand, since nothing showed a difference", undecided)

	b.ReportMetric(0, "ns/op")
	for name, counts := range map[string][4]float64{"all": all, "changing": changing} {
		total := counts[0] + counts[1] + counts[2] + counts[3]
		b.ReportMetric(total, name)
		for status, count := range counts {
			if count > 0 || status != 2 {
				b.ReportMetric(100*count/max(total, 1), fmt.Sprintf("%s-%%exit%d", name, status))
			}
		}
	}
}
