package term

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
)

// Progress shows what is running. On a terminal that is one line, redrawn in place; in a pipe,
// a plain line with the current step, every few seconds at most.
type Progress struct {
	out     io.Writer
	columns int // zero in a pipe

	mu    sync.Mutex
	step  string
	due   time.Time // when the work should end; zero if that is not known
	frame int
	timer *time.Timer
	// logged is the step that a pipe was last told of, and loggedAt when.
	logged   string
	loggedAt time.Time
}

// NewProgress writes to out. The caller must Pause it before anything else writes there.
func NewProgress(out io.Writer) *Progress {
	columns, _ := terminal(out)
	return &Progress{out: out, columns: columns}
}

// Step names the work that starts now.
func (p *Progress) Step(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.step = strings.Join(strings.Fields(redact.Clean(fmt.Sprintf(format, args...))), " ")
	p.draw()
}

// logEvery keeps the steps of a long job from flooding a log.
const logEvery = 5 * time.Second

// log tells a pipe of the current step, now or when the time for the next line has come.
func (p *Progress) log() {
	wait := logEvery - time.Since(p.loggedAt)
	if p.step == p.logged || p.timer != nil {
		return
	} else if wait > 0 {
		p.timer = time.AfterFunc(wait, p.tick)
		return
	}
	p.logged, p.loggedAt = p.step, time.Now()
	p.write(p.step + "\n")
}

// Left updates the estimate of the time that remains.
func (p *Progress) Left(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.due = time.Now().Add(d)
}

// Note writes a line that stays.
func (p *Progress) Note(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	p.write(redact.Clean(fmt.Sprintf(format, args...)) + "\n")
	p.draw()
}

// Pause takes the line off the screen until the next step.
func (p *Progress) Pause() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	p.step, p.due = "", time.Time{}
}

const eraseLine = "\r\x1b[K"

func (p *Progress) erase() {
	if p.columns > 0 && p.step != "" {
		p.write(eraseLine)
	}
}

func (p *Progress) write(text string) {
	_, _ = io.WriteString(p.out, text) // the work matters more than news of it
}

// redrawEvery is slow, since a busy terminal would disturb the timings.
const redrawEvery = 250 * time.Millisecond

func (p *Progress) draw() {
	if p.step == "" {
		return
	} else if p.columns == 0 {
		p.log()
		return
	}
	left := ""
	if d := time.Until(p.due); d > 0 {
		left = "  (about " + unit.Wait(d) + " left)"
	}
	// A line that wraps cannot be erased.
	step := []rune(p.step)
	if room := max(4, p.columns-len(left)-3); len(step) > room {
		step = append(step[:room-3], '.', '.', '.')
	}
	p.write(fmt.Sprintf("%s%c %s%s", eraseLine, `|/-\`[p.frame%4], string(step), left))
	if p.timer == nil {
		p.timer = time.AfterFunc(redrawEvery, p.tick)
	}
}

func (p *Progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = nil
	p.frame++
	p.draw()
}
