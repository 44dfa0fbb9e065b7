// Package inline shows the compiler copying a small function into its caller, and dropping branches that cannot run.
package inline

import "log"

const debug = false

func larger(a, b int) int {
	if a > b {
		return a
	}
	return b
}

// Workers returns how many workers to start for some jobs.
func Workers(jobs int) int {
	const least, usual = 2, 8
	if debug {
		log.Printf("choosing workers for %d jobs", jobs)
	}
	if larger(least, usual) != usual {
		panic("the usual number of workers is too small")
	}
	return larger(least, min(jobs, usual))
}

// LoggedWorkers is Workers with a log line that is not behind a constant.
func LoggedWorkers(jobs int, verbose bool) int {
	if verbose {
		log.Printf("choosing workers for %d jobs", jobs)
	}
	return Workers(jobs)
}
