// Package harness runs inside the user's binaries during a proof, in both versions. It imports
// only the standard library and its siblings, and keeps to the oldest Go that whet supports.
//
// A process does one of two jobs. It records: the tests or the program run as usual, and the
// probes note what each real call is given, returns and does. Or it serves: the probes copy the
// arguments of some real calls, and when the tests have ended, the harness engages the guard and
// plays the scripts that whet sends. whet compares the two versions' notes.
package harness

import (
	"encoding/gob"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"whet.example/whet/internal/proof/inside/hook"
	"whet.example/whet/internal/proof/inside/system"
	"whet.example/whet/internal/proof/inside/wire"
)

// The phases of a process.
const (
	idle      = iota
	observing // real calls are recorded or copied
	serving
)

var (
	setup wire.Setup
	phase atomic.Int32

	// Each recorded call and each step of a script takes the next number from sequence, and
	// lastReached has the number that was current when a site last ran. Reach sits in hot loops, so
	// it does not synchronize: a lost write makes the proof show less, never more.
	sequence    uint32 = 1
	lastReached []uint32
)

func init() {
	path := os.Getenv(wire.EnvSetup)
	if path == "" {
		return
	}
	// A test may start its own binary again, and that process is no part of the proof.
	must(os.Unsetenv(wire.EnvSetup))
	file, err := os.Open(path)
	must(err)
	must(gob.NewDecoder(file).Decode(&setup))
	must(file.Close())
	lastReached = make([]uint32, setup.Sites)
	indexSetup()
	startObserving()
	hook.Starting, hook.Exiting = Starting, Exiting
}

// must ends the process if the harness's own files fail it.
func must(err error) {
	if err != nil {
		println("whet's harness:", fmt.Sprint(err))
		system.Exit(2)
	}
}

// Reach notes that a site is about to run.
//
//go:norace
func Reach(site int) {
	if site < len(lastReached) {
		lastReached[site] = sequence
	}
	if s := stopping; s != nil {
		s.arrive(site)
	}
}

// nextNumber starts a call or a step. The sites that run from now on are reachedSince its result.
func nextNumber() uint32 {
	sequence++
	return sequence
}

func reachedSince(number uint32) (sites []int) {
	for site, last := range lastReached {
		if last >= number {
			sites = append(sites, site)
		}
	}
	return sites
}

// atStart has the sites that ran while the packages were initialized.
var atStart []int

// Starting is called once the packages are initialized, before main or TestMain. A process that
// wants no real call serves at once.
func Starting() {
	atStart = reachedSince(1)
	if setup.Requests != "" && setup.Signal == "" && !awaitsCalls() {
		takeOver()
	}
}

// awaitsCalls reports whether a call that is to be copied is still to come.
func awaitsCalls() bool { return len(real.copies) < len(setup.Capture) }

// Exiting is called when the tests or the program have ended.
func Exiting() {
	if phase.Load() != observing {
		return
	}
	if setup.Requests != "" {
		takeOver()
	}
	real.flush()
}

var takenOver sync.Once

// takeOver serves until whet has no more requests, and never returns.
func takeOver() {
	takenOver.Do(serve)
}
