//go:build go1.22

package replay

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// CheckEnv names the variable that holds a Plan, as JSON.
const CheckEnv = "WHET_CHECK_CALLS"

// RateEnv names the variable that holds the number of samples a second for a CPU profile.
const RateEnv = "WHET_PROFILE_RATE"

// The testing package has no flag for the rate, but it keeps one that is already set.
func init() {
	if rate, err := strconv.Atoi(os.Getenv(RateEnv)); err == nil {
		runtime.SetCPUProfileRate(rate)
	}
}

// Plan asks a test binary to replay calls one at a time.
type Plan struct {
	Report string // the file to which it appends a Trial for each call, as a line of JSON
	From   int
	Limit  time.Duration // for one call
	// Compare asks for the outcomes and the shapes. Each call is then made several times.
	Compare bool
}

// Trial is what became of one call.
type Trial struct {
	Failure string `json:",omitempty"` // as in "panics: ..."
	Time    time.Duration
	Unknown []string `json:",omitempty"` // see File.Unknown
	// Outcomes has a hash for each different outcome: the results, the output, and the public parts of the inputs afterwards.
	Outcomes []string `json:",omitempty"`
	// Private is set if the inputs have private fields that are not zero.
	Private bool              `json:",omitempty"`
	Shapes  map[string]string `json:",omitempty"` // the fields of the struct types that no earlier call had
}

// Stuck is the failure of a call that took longer than the limit.
const Stuck = "does not return"

// BeforeCheck, if it is set, is called before the first call is replayed.
var BeforeCheck func()

// Subject is a file of calls, as another copy of this package has opened it.
type Subject struct {
	Calls      int
	Build      func(i int) (call interface{ Run() }, restore func())
	KeepOutput *bool
	Output     func() []string
	Unknown    map[string]bool
}

var (
	replaying atomic.Bool
	refused   atomic.Pointer[string]
)

// Refuse is put before the statements that change files, start processes or use the network. It stops a replayed call there.
func Refuse(what string) {
	if replaying.Load() {
		refused.Store(&what)
		runtime.Goexit()
	}
}

// Check follows the plan in the environment. It ends the process after a call that does not return.
func Check(s Subject) {
	var plan Plan
	if json.Unmarshal([]byte(os.Getenv(CheckEnv)), &plan) != nil {
		return
	}
	report, err := os.OpenFile(plan.Report, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		panic(err)
	}
	defer func() { _ = report.Close() }()
	if BeforeCheck != nil {
		BeforeCheck()
	}
	*s.KeepOutput = plan.Compare
	shapes := map[string]string{}
	for i := plan.From; i < s.Calls; i++ {
		trial, stuck := s.try(i, plan, shapes)
		for name := range s.Unknown {
			trial.Unknown = append(trial.Unknown, name)
			delete(s.Unknown, name)
		}
		if json.NewEncoder(report).Encode(trial) != nil || stuck {
			os.Exit(3)
		}
	}
}

func (s Subject) try(i int, plan Plan, knownShapes map[string]string) (trial Trial, stuck bool) {
	// Repeats show which outcomes vary by themselves, as those that follow the order of a map do.
	const mostRepeats, repeatTime = 16, 2 * time.Millisecond
	shapes := map[string]string{}
	began := time.Now()
	for n := 0; n == 0 || (plan.Compare && n < mostRepeats && time.Since(began) < repeatTime); n++ {
		call, restore := s.Build(i)
		inputs, results := fieldsOf(call)
		if plan.Compare && n == 0 {
			encode(inputs, options{shapes: shapes})
			trial.Private = encode(inputs, options{comparing: true, public: true}).private
		}
		trial.Time, trial.Failure, stuck = run(call, plan.Limit)
		if trial.Failure != "" {
			break
		}
		if !plan.Compare {
			trial.Time, trial.Failure, stuck = leastTime(call, restore, trial.Time, plan.Limit)
			break
		}
		after := encode(inputs, options{comparing: true, public: true})
		returned := encode(results, options{comparing: true, shapes: shapes})
		output := s.Output()
		slices.Sort(output)
		outcome := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s %q", after.data, returned.data, output)))
		if after.data != nil && returned.data != nil && !slices.Contains(trial.Outcomes, outcome) {
			trial.Outcomes = append(trial.Outcomes, outcome)
		}
	}
	trial.Shapes = map[string]string{}
	for name, shape := range shapes {
		if knownShapes[name] == "" {
			knownShapes[name], trial.Shapes[name] = shape, shape
		}
	}
	return trial, stuck
}

// leastTime repeats a quick call, whose first run is mostly cache misses and set-up, and returns its least time.
// A call that fails when it is repeated would fail in the benchmark too.
func leastTime(call interface{ Run() }, restore func(), first, limit time.Duration) (least time.Duration, failure string, stuck bool) {
	const mostRepeats, repeatTime, slow = 6, time.Millisecond, 20 * time.Millisecond
	least = first
	for n := range mostRepeats {
		if least > slow || time.Duration(n)*least > repeatTime {
			break
		}
		restore()
		took, failure, stuck := run(call, limit)
		if failure != "" {
			return least, failure, stuck
		}
		least = min(least, took)
	}
	return least, "", false
}

// ResultsField is the field of a call's struct that takes the function's results.
const ResultsField = "results"

func fieldsOf(call any) (inputs, results []named) {
	v := reflect.ValueOf(call).Elem()
	for i := range v.NumField() {
		if f := (named{v.Type().Field(i).Name, unlocked(v.Field(i))}); f.name == ResultsField {
			results = append(results, f)
		} else {
			inputs = append(inputs, f)
		}
	}
	return inputs, results
}

func run(call interface{ Run() }, limit time.Duration) (took time.Duration, failure string, stuck bool) {
	type ending struct {
		took    time.Duration
		failure string
	}
	done := make(chan ending, 1)
	refused.Store(nil)
	replaying.Store(true)
	defer replaying.Store(false)
	go func() {
		end := ending{failure: "ends its goroutine"}
		defer func() {
			if cause := recover(); cause != nil {
				end.failure = fmt.Sprintf("panics%s: %v", panicPlace(), cause)
			}
			done <- end
		}()
		start := time.Now()
		call.Run()
		end = ending{took: time.Since(start)}
	}()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case end := <-done:
		took, failure = end.took, end.failure
	case <-timer.C:
		failure, stuck = Stuck, true
	}
	if what := refused.Load(); what != nil {
		failure = "would use " + *what
	}
	return took, failure, stuck
}

// panicPlace names the innermost line outside the runtime, for a deferred function that has recovered.
func panicPlace() string {
	const skipped = 3 // Callers, this function and the deferred one
	callers := make([]uintptr, 32)
	for frames := runtime.CallersFrames(callers[:runtime.Callers(skipped, callers)]); ; {
		frame, more := frames.Next()
		if pkg, _, _ := strings.Cut(frame.Function, "."); pkg != "runtime" && !strings.HasPrefix(pkg, "internal/") {
			return fmt.Sprintf(" at %s:%d", frame.File[strings.LastIndexByte(frame.File, '/')+1:], frame.Line)
		}
		if !more {
			return ""
		}
	}
}
