package main

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// StatsD sends metrics, one line in each write.
type StatsD struct {
	Namespace  string
	SampleRate float64   // the part of all traffic that this instance sees
	Out        io.Writer // nil drops the metrics
}

// Count adds n to a counter.
func (s *StatsD) Count(name string, n int) {
	s.send(name, int64(n), "c")
}

// Timing records a duration, in whole milliseconds.
func (s *StatsD) Timing(name string, d time.Duration) {
	s.send(name, d.Milliseconds(), "ms")
}

func (s *StatsD) send(name string, value int64, kind string) {
	line := fmt.Sprintf("%s.%s:%d|%s", s.Namespace, clean(name), value, kind)
	if s.SampleRate > 0 && s.SampleRate < 1 {
		line += fmt.Sprintf("|@%g", s.SampleRate)
	}
	if s.Out != nil {
		// Metrics are best effort: a lost one must not fail a request.
		_, _ = io.WriteString(s.Out, line)
	}
}

// clean replaces the characters that mean something to StatsD.
func clean(name string) string {
	replacer := strings.NewReplacer(":", "_", "|", "_", "@", "_", " ", "_")
	return replacer.Replace(name)
}
