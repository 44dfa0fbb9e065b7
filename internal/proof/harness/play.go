//go:build go1.21

package harness

import (
	"bufio"
	"encoding/json"
	"io"
	"log"
	"os"
	"regexp"
	"runtime"
	"sync/atomic"
	"time"
)

// Play does the session in the environment. It stops the process if a call cannot be ended.
func Play(scopes ...Scope) error {
	p := &player{}
	if err := json.Unmarshal([]byte(os.Getenv(EnvJob)), &p.Session); err != nil {
		return err
	}
	p.scope = &scopes[p.Scope]
	in, err := os.Open(p.In)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	out, err := os.Create(p.Out)
	if err != nil {
		return err
	}
	if p.printed, err = os.Create(p.Out + ".printed"); err != nil {
		return err
	}
	// The files are changed in place, since a package may have kept them as it started.
	stdout, stderr := *os.Stdout, *os.Stderr
	*os.Stdout, *os.Stderr = *p.printed, *p.printed
	defer func() { *os.Stdout, *os.Stderr = stdout, stderr }()
	log.SetFlags(0)
	log.SetOutput(os.Stderr) // an initializer may have sent the log to a file
	go watch(&p.deadline)
	p.atStart, p.goroutines = p.takeReached(), runtime.NumGoroutine()
	// Each trace is written at once, so that after a crash the first missing one names the script.
	from, to := json.NewDecoder(bufio.NewReader(in)), json.NewEncoder(out)
	if p.Compose {
		return p.compose(from, to)
	}
	for i := 0; from.More(); i++ {
		var script Script
		if err := from.Decode(&script); err != nil {
			return err
		}
		trace := p.play(i, script)
		if err := to.Encode(trace); err != nil || trace.TooLong {
			return err // these scripts are known to be quick, so one hang says enough
		}
	}
	return out.Close()
}

type player struct {
	Session
	scope    *Scope
	printed  *os.File
	offset   int64 // in printed
	deadline atomic.Int64
	atStart  []int // the statements that ran as the packages started
	// goroutines counts those that are not the code's own.
	goroutines int
}

func (p *player) compose(from *json.Decoder, to *json.Encoder) error {
	const mostSlow = 6
	var seeds [][][]*Node
	if err := from.Decode(&seeds); err != nil {
		return err
	}
	c := newComposer(p.scope, seeds, p.Hints)
	slow := 0
	for i, start := p.From, time.Now(); i < p.To && time.Since(start) < p.Budget; i++ {
		script := c.script(i, p.Tame)
		trace := p.play(i, script)
		if trace.TooLong && c.huge {
			slow++
		}
		p.Tame = p.Tame || slow >= mostSlow
		trace.Script, trace.Tame, trace.Aspects = script, p.Tame, nil
		if err := to.Encode(trace); err != nil {
			return err
		}
	}
	return nil
}

func (p *player) takeReached() (statements []int) {
	for i := 1; i <= p.scope.Statements && i < len(reached); i++ {
		if reached[i].Swap(false) {
			statements = append(statements, i)
		}
	}
	return statements
}

// LogTime matches the time as the log package writes it.
var LogTime = regexp.MustCompile(`(\d{4}/\d\d/\d\d )?\d\d:\d\d:\d\d(\.\d+)? `)

func (p *player) takePrinted() string {
	text, _ := io.ReadAll(io.NewSectionReader(p.printed, p.offset, 1<<30)) // an error leaves less to compare
	p.offset += int64(len(text))
	return LogTime.ReplaceAllString(string(text), "")
}
