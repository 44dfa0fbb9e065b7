//go:build go1.22

package replay

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Each call gets a rank that looks random, and the calls of the lowest ranks are kept. So every call
// of a run is as likely to be in the sample as any other, however long the run turns out to be.
const (
	mostCalls = 512
	// mostSampleBytes is several times what a benchmark's data may have, so that whet can choose among the calls by their cost.
	mostSampleBytes = 32 << 20
	// patience is how long recording may take most of the program's time before the sample is halved.
	patience = time.Second
)

type recorded struct {
	number, rank uint64
	data         []byte
	weight       int
	variables    variableNames
}

var recorder struct {
	calls   atomic.Uint64
	running atomic.Int64  // calls of a recursive function that have not returned
	highest atomic.Uint64 // the rank up to which calls are recorded; 0 until Start

	sync.Mutex
	main      string
	variables []*Variable
	sample    []recorded // by rank
	weight    int
	spent     time.Duration // on recording, from the time since
	since     time.Time
}

// Start begins the recording. main is the import path of the program's main package, or "".
func Start(main string, variables []*Variable) {
	recorder.main, recorder.variables = main, variables
	noteInitialValues(variables)
	recorder.since = time.Now()
	recorder.highest.Store(math.MaxUint64)
}

var mainQualifier = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[\[\]*, ])main\.`) })

// inMain spells a name as it is in a test binary, where a main package has its import path.
func inMain(name string) string {
	if recorder.main == "" || !strings.Contains(name, "main.") {
		return name
	}
	return mainQualifier().ReplaceAllString(name, "${1}"+recorder.main+".")
}

// rankOf mixes the bits of a number, as SplitMix64 does.
func rankOf(n uint64) uint64 {
	n *= 0x9e3779b97f4a7c15
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return n ^ n>>31
}

// Choose counts a call. It returns the call's number if it is to be recorded, and otherwise 0.
func Choose() uint64 {
	if n := recorder.calls.Add(1); rankOf(n) <= recorder.highest.Load() {
		return n
	}
	return 0
}

// Enter is Choose for a recursive function. Replaying the outermost call makes the others, so only that one counts.
func Enter() uint64 {
	if recorder.running.Add(1) > 1 {
		return 0
	}
	return Choose()
}

// Leave ends a call that began with Enter.
func Leave() { recorder.running.Add(-1) }

// Record adds a call to the sample. The names and the pointers to the arguments alternate.
// A generic function also gives a nil pointer to each of its type arguments.
func Record(number uint64, typeArguments []any, arguments ...any) {
	// Waiting here could deadlock, if a pool's New calls the function.
	if !recorder.TryLock() {
		return
	}
	defer recorder.Unlock()
	start := time.Now()
	var values []named
	for i := 0; i < len(arguments); i += 2 {
		values = append(values, named{arguments[i].(string), reflect.ValueOf(arguments[i+1]).Elem()})
	}
	if len(typeArguments) > 0 {
		var names []string
		for _, pointer := range typeArguments {
			names = append(names, inMain(typeName(reflect.TypeOf(pointer).Elem())))
		}
		values = append(values, named{"$instance", variableWith(reflect.ValueOf(strings.Join(names, ", ")))})
	}
	call := recorded{number: number, rank: rankOf(number), variables: variableNames{}}
	for call.data == nil {
		got := encode(values, options{recording: true, call: number, variable: call.variables.of})
		if call.data, call.weight = got.data, call.weight+got.weight; call.data == nil && (got.large < 0 || !values[got.large].value.IsValid()) {
			return
		} else if call.data == nil {
			values[got.large].value, call.weight = reflect.Value{}, mostCallBytes/4
		}
	}
	keep(call, time.Since(start))
}

func keep(call recorded, took time.Duration) {
	r := &recorder
	at, _ := slices.BinarySearchFunc(r.sample, call.rank, func(other recorded, rank uint64) int { return cmp.Compare(other.rank, rank) })
	r.sample, r.weight = slices.Insert(r.sample, at, call), r.weight+call.weight
	most := mostCalls
	if r.spent += took; r.spent > patience {
		if len(r.sample) > 16 && r.spent > time.Since(r.since)/2 {
			most = len(r.sample) / 2
		}
		r.spent, r.since = 0, time.Now()
	}
	for len(r.sample) > most || (len(r.sample) > 1 && r.weight > mostSampleBytes) {
		last := r.sample[len(r.sample)-1]
		r.sample, r.weight = slices.Delete(r.sample, len(r.sample)-1, len(r.sample)), r.weight-last.weight
		r.highest.Store(last.rank - 1)
	}
}

// Save writes the sample, with the calls in the order in which they were made.
func Save(path string) {
	recorder.Lock()
	defer recorder.Unlock()
	// A call that names a variable which changed later would change it again in every replay.
	stable := variableNames{}
	sample := slices.DeleteFunc(slices.Clone(recorder.sample), func(call recorded) bool {
		for v, isNamed := range call.variables {
			if isNamed && !stable.isInitial(v) {
				return true
			}
		}
		return false
	})
	if len(sample) == 0 {
		sample = slices.Clone(recorder.sample)
	}
	slices.SortFunc(sample, func(a, b recorded) int { return cmp.Compare(a.number, b.number) })
	var calls [][]byte
	for _, call := range sample {
		calls = append(calls, call.data)
	}
	variables, lost := changedVariables(recorder.variables, stable)
	content := fmt.Appendf(nil, `{"made":%d,"lost":%q,"variables":%s,"calls":[%s]}`,
		recorder.calls.Load(), strings.Join(lost, " "), variables, bytes.Join(calls, []byte(",")))
	_ = os.WriteFile(path, content, 0o600) // whet reports a file that is missing or cut short
}
