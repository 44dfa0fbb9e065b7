package calls

import (
	"slices"
	"time"
)

// This file decides how long a search goes on.

// Times are CPU time, so that a busy machine finds as much as a quiet one.
const (
	batchSize = 64
	// Every search plays baseScripts, and scriptsPerFunc more for each changed function.
	baseScripts, scriptsPerFunc, mostBaseScripts = 4000, 1500, 30_000
	// It may stop short once its time is spent if it has played a fifth of those, and else after three times that.
	baseTime, timePerFunc = 1500 * time.Millisecond, 150 * time.Millisecond
	// timePerScript gives a search its time if it is asked for a number of scripts.
	timePerScript = time.Millisecond / 2
	// While a needed site is not reached or a lead is open, it goes on until it has made no progress for
	// so many scripts or so long.
	patientScripts, patientTime = 40_000, 8 * time.Second
	mostTime                    = 90 * time.Second // on the clock, besides ten times its own time
)

// effort decides when a search ends.
type effort struct {
	scripts  int
	time     time.Duration
	patience float64 // the part of the usual that it has
	began    time.Time
	// The last progress, and the sites that were then wanted.
	progressAt     time.Duration
	progressScript int
	wanted         []int
}

func (s *search) newEffort(hosts int, isLast bool) *effort {
	e := &effort{began: time.Now(), patience: 1}
	e.scripts = min(baseScripts+scriptsPerFunc*len(s.targets), mostBaseScripts) / hosts
	e.time = (baseTime + timePerFunc*time.Duration(len(s.targets))) / time.Duration(hosts)
	if s.Scripts > 0 {
		e.scripts = s.Scripts * len(s.targets)
		e.time = max(e.time, timePerScript*time.Duration(e.scripts))
	}
	if !isLast || s.Strict {
		e.patience = 0.35
	}
	return e
}

func (s *search) goesOn(e *effort) bool {
	wanted := s.wanted()
	if !slices.Equal(wanted, e.wanted) {
		e.progressAt, e.progressScript, e.wanted = s.spent, s.played, wanted
		s.generator.Want(wanted)
	}
	if !slices.ContainsFunc(s.targets, func(t *target) bool { return t.difference == nil }) {
		return false
	}
	if time.Since(e.began)-s.confirming > mostTime+10*e.time {
		return false
	}
	// A change that differs is rejected whatever else is found, so its search is shorter.
	scripts := e.scripts
	if s.differs() {
		scripts /= 2
	}
	if s.played < scripts && (s.spent < e.time || s.spent < 3*e.time && s.played < e.scripts/5) {
		return true
	}
	if s.generator.OwesBoundaries() && s.spent < 4*e.time && s.Scripts == 0 && !s.differs() {
		return true
	}
	if len(wanted) == 0 && !s.hasOpenLead() || s.differs() {
		return false
	}
	idle := float64(s.played - e.progressScript)
	return idle < e.patience*patientScripts && (s.spent-e.progressAt).Seconds() < e.patience*patientTime.Seconds()
}
