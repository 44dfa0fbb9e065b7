//go:build race

package harness

import "runtime"

func raceCount() int { return runtime.RaceErrors() }
