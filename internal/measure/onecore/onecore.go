// Package onecore runs several builds of a benchmark at once, on one core, and times each by its CPU time.
//
// The builds take turns of a few milliseconds, so whatever slows the machine slows all of them alike.
// Their ratio is then far steadier than that of runs which follow one another.
//
// That is right only for a benchmark that does nothing but compute, in one goroutine. Two checks
// see to it, and both go by what the code does when it runs, since most real code calls something
// that an analysis of its source cannot follow.
//
//   - CPU time must stand for the time that passes. Prepare runs the build alone, on all cores, under
//     the execution tracer. It refuses a build whose timed part waits, makes a system call or has
//     another goroutine at work. These are events, so a busy machine cannot hide them.
//   - The processes must not disturb each other. Each one confines itself with seccomp before any of
//     the user's packages is initialised. The kernel ends it if it tries to write a file, to open a
//     socket or to start a process, before the attempt has any effect.
//
// The CPU clock takes the place of the wall clock inside package testing. So set-up, ResetTimer,
// StopTimer and b.Loop mean what they always do.
package onecore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
	"whet.example/whet/internal/toolchain/gotool"
)

// Unfit is the reason why a workload must be timed in the ordinary way.
type Unfit string

func (u Unfit) Error() string { return string(u) }

// Build is one build of a benchmark that can run beside others.
type Build struct {
	suite *workload.Suite
	w     *run.Workload
	job   workload.Job
}

// Prepare builds a job's variant with the CPU clock, and runs it once, alone, to see what it does.
// The build is to be one of so many that run at once. If it cannot be, the error is an Unfit.
func Prepare(ctx context.Context, suite *workload.Suite, w *run.Workload, job workload.Job, builds int) (*Build, error) {
	if w.Kind != "" || w.Tests != "" {
		return nil, Unfit("it is not a benchmark")
	}
	if !canConfine(suite.Tool.Env.GOOS, suite.Tool.Env.GOARCH) {
		return nil, Unfit("this system cannot confine a process")
	}
	library, err := withCPUClock(suite.Tool.Env.GOROOT)
	if err != nil {
		return nil, err
	}
	job.Variant.Library = job.Variant.Library.With(library)
	b := &Build{suite: suite, w: w, job: job}
	return b, b.check(ctx, builds)
}

func (b *Build) check(ctx context.Context, builds int) error {
	dir, err := b.suite.Tool.TempDir("trace")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	job, path := b.job, filepath.Join(dir, "trace")
	job.Flags, job.Usage = append(slices.Clone(job.Flags), "-test.trace="+path), true
	sample, err := b.suite.Run(ctx, b.w, job)
	if err != nil {
		return err
	}
	if sample.Metrics[result.Peak]*float64(builds) > float64(proc.Memory())/2 {
		return Unfit("the builds together would take over half of the memory")
	}
	return onlyComputes(ctx, path)
}

// Variant returns what is built for a code layout.
func (b *Build) Variant(layout int) gotool.Variant {
	v := b.job.Variant
	v.Layout = layout
	return v
}

// Round is what the builds that run at once have in common.
type Round struct {
	core int
	// length is the part of the job's operations that is run.
	length float64
}

// NewRound chooses a core, and a length between a half and the whole of what was checked.
//
// On one core, the collector starts at the same operation in every run. In runs of one length, a build that
// allocates a little more could therefore always have one collection more, and seem much slower than it is.
func NewRound() Round { return Round{core: proc.CurrentCore(), length: 1 - rand.Float64()/2} }

// Run runs the build once, confined and on the round's core. The sample's time is CPU time. If the
// process fails, the error is an Unfit, since the confinement may be the cause.
func (b *Build) Run(ctx context.Context, layout int, round Round) (workload.Sample, error) {
	job := b.job
	job.Variant, job.Cores = b.Variant(layout), []int{round.core}
	job.Ops = int(math.Ceil(float64(job.Ops) * round.length))
	job.Env = slices.Concat(job.Env, []string{"GOMAXPROCS=1", filterVariable + "=" + filter()})
	sample, err := b.suite.Run(ctx, b.w, job)
	if failure, ok := errors.AsType[*workload.Failure](err); ok {
		return sample, Unfit(fmt.Sprintf("when it could only read files and compute, %v", failure))
	}
	return sample, err
}
