package capture

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"whet.example/whet/internal/base/proc"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/requests"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// A command that runs only once keeps its CPU profiler on throughout, since it may end at any
// moment. The profilers that disturb get short windows in turn, counted in beats.
const (
	beat            = 500 * time.Millisecond
	contentionEvery = 8 // from the first beat on
	traceBeat       = 2
	allocsEvery     = 4
	longestTrace    = 3 * time.Second // when it has a run of its own

	longestCollection = 30 * time.Second

	// A command that is too short to sample is run again, within these bounds.
	enoughCPU   = 1.5
	mostRepeats = 200
	repeatTime  = 10 * time.Second
)

func (s *session) command(ctx context.Context) error {
	repeat := s.Suite.Program.Repeat && !s.Once
	rate := sampledRate
	if s.ExactAllocs && !repeat {
		rate = "rate:1"
		s.gap("the times", "are slowed by --exact-allocs, which shared the program's only run", "add --repeat to give it a run of its own")
	}
	isHooked := s.Console != nil && requests.Sends(s.Suite.Graph, s.w, s.Variant) && s.addHooks(ctx).OK
	signals, restore := s.catchSignals()
	defer restore()
	s.Progress.Pause()
	machine, quota := readNetwork(), agent.Quota()
	words := slices.Concat([]string{rate}, s.when("cpu:on", run.CPU), []string{countRequests, "serve"}, agent.AtExit(s.finalCommands()...))
	output, endOutput, err := s.commandOutput()
	if err != nil {
		return err
	}
	defer endOutput()
	if s.Console != nil {
		words = slices.Insert(words, 1, "stats:"+readingName("start"))
	}
	r, collectLog, err := s.start(ctx, workload.Launch{Words: words, Watched: s.Console != nil}, output)
	if err != nil {
		return err
	}
	defer r.Close()
	first := &watch{session: s, Running: r, windows: !repeat}
	how := first.follow(ctx, signals)
	ending := r.Wait()
	s.w.Usage = r.Stats("metrics").Usage(nil)
	s.w.Usage.Wall, s.w.Usage.User, s.w.Usage.System = ending.Wall.Seconds(), ending.User.Seconds(), ending.System.Seconds()
	s.w.Usage.Cores, s.w.Usage.Network = (ending.User+ending.System).Seconds()/ending.Wall.Seconds(), machine.since()
	s.w.Usage.Throttling = agent.Quota().Throttling(quota, r.Stats("metrics"))
	s.w.OpSeconds = ending.Wall.Seconds()
	s.noteEnding(r, how)
	s.snapshot("end", ending.Wall.Seconds())
	whole := func(kind string) run.Profile { return run.Profile{Kind: kind, Ops: 1, Seconds: ending.Wall.Seconds()} }
	if isHooked {
		err = s.keepQueries(r, whole(run.Requests))
	}
	err = errors.Join(err, collectLog(), s.keepSeries(r), s.keepLastDump(r), s.keep(r, "metrics", whole(run.Metrics)), first.keepWindows(),
		s.keep(r, readingName("start"), run.Profile{Kind: run.Metrics}),
		s.keepJoined(whole(run.CPU), r.CPUPieces()), s.keepJoined(whole(run.Alloc), []string{r.File("alloc")}))
	endOutput()
	restore()
	if err == nil && repeat && how != run.BySignal && how != run.ByDeadlock && ctx.Err() == nil {
		if err = s.repeat(ctx, r); errors.Is(err, context.DeadlineExceeded) {
			err = nil // what is missing is named below
		}
	}
	s.noteMissing()
	return err
}

// commandOutput returns the file for the command's output, and a function that shows what is left of it.
func (s *session) commandOutput() (output *os.File, end func(), err error) {
	if s.Console == nil || s.WholeOutput {
		return s.Console, func() {}, nil
	}
	log, err := newProgramLog(s.Suite.Tool, s.Console, s.Progress)
	if err != nil {
		return nil, nil, err
	}
	log.limitCommand()
	return log.file, sync.OnceFunc(func() { log.close(true) }), nil
}

// finalCommands save all that the agent has.
func (s *session) finalCommands() []string {
	return slices.Concat([]string{"stats:metrics", "cpu:off", stopRequests, "trace:off"}, s.when("gc", run.Alloc, run.Heap), s.when("write:allocs:alloc", run.Alloc),
		s.when("write:mutex:mutex write:block:block", run.Mutex, run.Block), s.leakWords(), s.snapshotWords("end"))
}

// watch follows one run of a command.
type watch struct {
	*session
	*workload.Running
	windows bool // it has them, for contention and a trace

	judged int // how many snapshots there were when they were last searched for a deadlock

	contention, traced time.Duration
	opened             time.Time // of a contention window that is open
}

// follow waits for the command to end, and says how it did.
func (w *watch) follow(ctx context.Context, signals <-chan os.Signal) string {
	limit := time.After(min(cmp.Or(w.Limit, timeLeft(ctx)), timeLeft(ctx)))
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	how := run.ByItself
	flush := append(w.finalCommands(), w.when("cpu:on", run.CPU)...)
	for beats, count := 1, 0; ; {
		select {
		case <-w.Done():
			if len(signals) > 0 { // from the terminal, to both at once
				return run.BySignal
			}
			return how
		case sig := <-signals:
			switch {
			case ends(sig):
				how, count = run.BySignal, count+1
				pass(w.Running, sig, count, flush)
			case sig == syscall.SIGHUP || sig == syscall.SIGQUIT: // they may end it too
				pass(w.Running, sig, 0, flush)
			default:
				w.Signal(sig)
			}
		case <-limit:
			w.Ask(flush...)
			w.Stop(grace)
			return run.ByTimeLimit
		case <-ctx.Done():
			if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
				w.Stop(0)
				return run.BySignal
			}
			ctx = context.WithoutCancel(ctx) // the limit is due too
		case <-ticker.C:
			words, patience := w.wordsAt(beats), 2*time.Second
			if slices.Contains(words, "gc") {
				patience = longestCollection
			}
			w.Do(w.Done(), patience, words...)
			beats++
			if w.hangsForGood() {
				w.Ask(flush...)
				w.Stop(time.Second)
				return run.ByDeadlock
			}
		}
	}
}

func (w *watch) wordsAt(beats int) []string {
	words := []string{"stats:metrics"}
	if beats%allocsEvery == 1 {
		words = append(words, w.when("write:allocs:alloc", run.Alloc)...)
	}
	if !w.opened.IsZero() {
		w.contention, w.opened = w.contention+time.Since(w.opened), time.Time{}
		words = append(words, "contention:off", "write:mutex:mutex", "write:block:block")
	}
	if isSnapshotBeat(beats) && w.Console != nil {
		if w.heapProfileIsStale() {
			words = append(words, "gc")
		}
		words = append(words, w.snapshot(strconv.Itoa(beats), time.Since(w.Started).Seconds())...)
	}
	switch {
	case !w.windows:
	case beats%contentionEvery == 1 && w.wants(run.Mutex, run.Block):
		w.opened, words = time.Now(), append(words, "contention:on")
	case beats == traceBeat && w.wants(run.Trace):
		w.traced, words = beat, append(words, "trace:on")
	}
	if beats == traceBeat+1 && w.windows || beats == int(longestTrace/beat) {
		words = append([]string{"trace:off"}, words...)
	}
	return words
}

// isSnapshotBeat chooses 1, 2, 3, 4, 6, 8, 12, 16 and so on. There are ever fewer, since a command may run
// for hours, and the last one still falls in the last third of the run.
func isSnapshotBeat(beats int) bool {
	odd := beats >> bits.TrailingZeros(uint(beats))
	return odd == 1 || odd == 3
}

// heapProfileIsStale reports whether the next snapshot needs a collection of its own. A heap profile shows the
// heap as it was two collections ago, and a heap that grows is collected ever more rarely. Without one, a table
// that was filled long ago would seem to be still growing.
func (w *watch) heapProfileIsStale() bool {
	const leastHeap, leastGain = 4 << 20, 1 << 20
	n := len(w.series)
	if n == 0 || !w.wants(run.Heap) || !w.Do(w.Done(), time.Second, "stats:metrics") {
		return false
	}
	now, last := w.Stats("metrics"), w.Stats(readingName(w.series[n-1].name))
	if now["/memory/classes/heap/objects:bytes"] < leastHeap || now.Since(last)["gc_cycles"] >= 2 {
		return false
	}
	// A program that allocates this fast is about to collect by itself.
	const live = "/gc/heap/live:bytes"
	if now.Since(last)["alloc_bytes"] >= 2*max(now[live], leastHeap) {
		return false
	}
	if n == 1 {
		return true
	}
	// A heap that has stopped growing is left alone, until the program's own collections show that it grows again.
	return now.Since(w.Stats(readingName(w.series[n-2].name)))[live] >= max(leastGain, now[live]/50)
}

func (w *watch) keepWindows() (err error) {
	wall := w.Wait().Wall
	if !w.opened.IsZero() {
		w.contention += w.Started.Add(wall).Sub(w.opened)
	}
	if w.contention > 0 {
		for _, kind := range []string{run.Mutex, run.Block} {
			err = errors.Join(err, w.keep(w.Running, kind, run.Profile{Kind: kind, Seconds: w.contention.Seconds()}))
		}
	}
	return errors.Join(err, w.keep(w.Running, "trace", run.Profile{Kind: run.Trace, Seconds: min(w.traced, wall).Seconds()}))
}

// repeat gives each profiler that disturbs a run of its own, and a short command more runs to sample.
func (s *session) repeat(ctx context.Context, first *workload.Running) error {
	if s.Console != nil {
		s.Progress.Note("Running it up to %s more, with its output hidden.", unit.Plural(s.repeats()+4, "time"))
	}
	s.Console = nil
	again := func(step, words string, keep func(*watch) error) error {
		s.Progress.Step("%s", step)
		r, err := s.Suite.Start(ctx, s.w, workload.Launch{Variant: s.Variant, Words: slices.Concat([]string{words, "serve"}, agent.AtExit(s.finalCommands()...))})
		if err != nil {
			return err
		}
		defer r.Close()
		w := &watch{session: s, Running: r}
		w.follow(ctx, nil)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		const noticeable = 0.1 // seconds of CPU
		idled := s.w.Usage.User > noticeable && r.Wait().User.Seconds() < s.w.Usage.User/10
		if s.w.Usage.Ended == run.ByItself && (r.Wait().Exit != s.w.Exit || idled) {
			s.unrepeatable = true
			return &workload.Failure{
				Name: s.w.Name, Why: "ended differently or did far less when it was run again, so only its first run counts",
				Output: workload.Excerpt(r.Output()), Remedy: "if it leaves state behind, undo that with --reset CMD",
			}
		}
		return keep(w)
	}
	err := s.sampleMore(first, again)
	if err == nil && s.wants(run.Mutex, run.Block) {
		err = again("a run for the mutex and block profiles", "rate:0 contention:on", func(w *watch) error {
			w.contention = w.Wait().Wall
			return w.keepWindows()
		})
	}
	if err == nil && s.wants(run.Trace) {
		err = again("a run for the trace", "rate:0 trace:on", func(w *watch) error {
			w.traced = longestTrace
			return w.keepWindows()
		})
	}
	if err == nil && s.ExactAllocs {
		err = again("a run for every allocation", "rate:1", func(w *watch) error {
			return s.keepJoined(run.Profile{Kind: run.Alloc, Ops: 1, Seconds: w.Wait().Wall.Seconds()}, []string{w.File("alloc")})
		})
	}
	if failure, ok := errors.AsType[*workload.Failure](err); ok {
		s.Run.Gaps, err = append(s.Run.Gaps, failureGap(failure)), nil
	}
	return err
}

// repeats is how many more runs a command needs for its CPU profile.
func (s *session) repeats() int {
	u := s.w.Usage
	if !s.wants(run.CPU) {
		return 0
	}
	return int(min(enoughCPU/max(u.User+u.System, 1e-3), mostRepeats, repeatTime.Seconds()/u.Wall))
}

func (s *session) sampleMore(first *workload.Running, again func(step, words string, keep func(*watch) error) error) error {
	files := map[string][]string{run.CPU: first.CPUPieces(), run.Alloc: {first.File("alloc")}}
	all := run.Profile{Ops: 1, Seconds: s.w.Usage.Wall}
	for n := range s.repeats() {
		if err := again("more runs, since one is too short to sample", sampledRate+" cpu:on", func(w *watch) (err error) {
			all.Ops, all.Seconds = all.Ops+1, all.Seconds+w.Wait().Wall.Seconds()
			for kind, paths := range map[string][]string{run.CPU: w.CPUPieces(), run.Alloc: {w.File("alloc")}} {
				for i, path := range paths {
					moved := first.File("again-" + kind + strconv.Itoa(n) + "-" + strconv.Itoa(i))
					if os.Rename(path, moved) == nil {
						files[kind] = append(files[kind], moved)
					}
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	for kind, paths := range files {
		all.Kind = kind
		if err := s.keepJoined(all, paths); err != nil {
			return err
		}
	}
	return nil
}

// noteMissing names the wanted evidence that the program ended too soon for.
func (s *session) noteMissing() {
	var missing []string
	for _, kind := range []string{run.CPU, run.Alloc, run.Mutex, run.Block, run.Trace} {
		if s.wants(kind) && !s.has(kind) {
			missing = append(missing, kind)
		}
	}
	remedy := "give it more work"
	if !s.Suite.Program.Repeat && s.w.Kind == run.Command {
		remedy = "add --repeat, if the program is safe to run again, and each gets a run of its own"
	}
	if len(missing) > 0 {
		s.gap("the evidence of kind "+unit.List(missing), "is missing: the program ended before its window, or before it could be saved", remedy)
	}
}

// network is the machine's counters at some moment.
type network struct {
	in, out int64
	known   bool
}

func readNetwork() (n network) {
	n.in, n.out, n.known = proc.NetworkBytes()
	return n
}

func (n network) since() *result.Traffic {
	if now := readNetwork(); n.known {
		return &result.Traffic{In: now.in - n.in, Out: now.out - n.out, Scope: "machine"}
	}
	return nil
}
