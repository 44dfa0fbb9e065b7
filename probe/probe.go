// Package probe lets a program in production hand its profiles to whet. It is optional, and
// needs no module but whet's.
//
// To profile a program, or part of one, and then read it with `whet runs show`:
//
//	defer probe.Start().Stop()
//
// To let `whet attach` capture a running service, see [Handler] and [Serve]. To keep the last
// seconds of an execution trace for when something is slow, see [StartFlightRecorder].
package probe

import (
	"bytes"
	"errors"
	"log"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

// An Option changes what is captured, or where it goes.
type Option func(*settings)

type settings struct {
	dir        string
	contention bool
	token      string
	hasToken   bool
	local      bool
	recorder   *FlightRecorder
}

func configure(options []Option) (s settings) {
	for _, option := range options {
		option(&s)
	}
	return s
}

// Dir stores runs in this folder. By default they go where whet looks for them: $WHET_DIR, or else
// .whet in the root of the module around the current folder, or in that folder itself.
func Dir(path string) Option { return func(s *settings) { s.dir = path } }

// Contention makes [Start] capture mutex and block profiles too. That can slow down a program
// that does little but hand work between goroutines.
func Contention() Option { return func(s *settings) { s.contention = true } }

// A Session is a capture in progress.
type Session struct {
	settings
	started time.Time
	cpu     bytes.Buffer
	cpuErr  error
	bases   map[string][]byte
	release func()

	once sync.Once
	path string
	err  error
}

// Start begins to capture CPU and allocations. It never fails: if another profiler has the CPU
// profile, the run says so.
func Start(options ...Option) *Session {
	s := &Session{settings: configure(options), bases: map[string][]byte{}, release: func() {}}
	runtime.GC() // heap data lags by a collection
	s.bases["alloc"], s.bases["metrics"] = lookup("allocs"), readMetrics()
	if s.contention {
		s.bases["mutex"], s.bases["block"] = lookup("mutex"), lookup("block")
		s.release = sampleContention()
	}
	s.started = time.Now()
	s.cpuErr = pprof.StartCPUProfile(&s.cpu)
	return s
}

// Stop ends the capture, writes the run, and logs where it is or why it could not be written.
// Calls after the first do nothing.
func (s *Session) Stop() {
	s.once.Do(func() {
		if s.finish(); s.err != nil {
			log.Printf("whet probe: %v", s.err)
		} else {
			log.Printf("whet probe: wrote %s; read it with `whet runs show`", s.path)
		}
	})
}

// Save is Stop for a caller that wants the run's folder or the error, and no log.
func (s *Session) Save() (path string, err error) {
	s.once.Do(s.finish)
	return s.path, s.err
}

func (s *Session) finish() {
	if s.cpuErr == nil {
		pprof.StopCPUProfile()
	}
	s.release()
	r := newRun(s.dir, time.Since(s.started))
	r.add("metrics", readMetrics(), s.bases["metrics"])
	if s.cpuErr == nil {
		r.add("cpu", s.cpu.Bytes(), nil)
	} else {
		r.gap("the cpu profile", "was not captured: "+s.cpuErr.Error(), "stop the other profiler first")
	}
	runtime.GC()
	r.add("alloc", lookup("allocs"), s.bases["alloc"])
	r.add("heap", lookup("heap"), nil)
	r.add("goroutine", lookup("goroutine"), nil)
	if s.contention {
		r.add("mutex", lookup("mutex"), s.bases["mutex"])
		r.add("block", lookup("block"), s.bases["block"])
	} else {
		r.gap("the mutex and block profiles", "were not captured", "pass probe.Contention() to probe.Start")
	}
	s.path, s.err = r.write()
}

func lookup(name string) []byte {
	var b bytes.Buffer
	_ = pprof.Lookup(name).WriteTo(&b, 0) // a Buffer cannot fail
	return b.Bytes()
}

var contention struct {
	sync.Mutex
	users    int
	fraction int // the program's own
}

// sampleContention turns the mutex and block profilers on until every caller has released them.
// The runtime cannot say what the block rate was, so that is left off.
func sampleContention() (release func()) {
	contention.Lock()
	defer contention.Unlock()
	if contention.users++; contention.users == 1 {
		contention.fraction = runtime.SetMutexProfileFraction(1)
		runtime.SetBlockProfileRate(10_000)
	}
	return func() {
		contention.Lock()
		defer contention.Unlock()
		if contention.users--; contention.users == 0 {
			runtime.SetMutexProfileFraction(contention.fraction)
			runtime.SetBlockProfileRate(0)
		}
	}
}

// ErrTooSoon is returned by [FlightRecorder.Save] while the last trace is recent.
var ErrTooSoon = errors.New("probe: a trace was saved a moment ago")
