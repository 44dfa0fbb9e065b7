package capture

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/traffic"
)

// programLog shows a program's output. The program writes to a file: a terminal or a pipe would
// set its pace, and a line for each request would bury the results.
type programLog struct {
	file     *os.File
	console  io.Writer
	progress progress.Reporter

	mu      sync.Mutex
	offset  int64
	allowed int // lines that may still be shown; negative if there is no limit
	crashed bool
	// notice, if set, is given as soon as a line is hidden, since the program may be waiting for an answer.
	notice   string
	hidden   int64
	hiddenTo int64 // the offset at which the hidden part ends
	timer    *time.Timer
	paths    *strings.Replacer // nil unless the service was built with hooks
	masks    bool              // secrets, once the service has given whet some
}

const (
	linesUnderLoad = 10
	linesOfCommand = 40
	linesOfCrash   = 200
	largestLog     = 64 << 20
	logPoll        = 100 * time.Millisecond
	// lastBytes is the part of the hidden output that is shown if it holds a crash.
	lastBytes = 1 << 20
)

var crashStart = regexp.MustCompile(`(?m)^(panic|fatal error): `)

func newProgramLog(tool *gotool.Tool, console io.Writer, report progress.Reporter) (*programLog, error) {
	dir, err := tool.TempDir("log")
	if err != nil {
		return nil, err
	}
	l := &programLog{console: console, progress: report, allowed: -1, paths: tool.Unlinker()}
	if l.file, err = os.OpenFile(filepath.Join(dir, "output"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(logPoll, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.show()
		if l.timer != nil {
			l.timer.Reset(logPoll)
		}
	})
	return l, nil
}

func (l *programLog) read(from, to int64) []byte {
	text := make([]byte, max(0, to-from))
	n, _ := l.file.ReadAt(text, from)
	return text[:n]
}

func (l *programLog) write(text []byte) {
	if l.paths != nil {
		text = []byte(l.paths.Replace(string(text)))
	}
	if l.masks {
		text = []byte(redact.Text(string(text)))
	}
	if len(text) > 0 {
		l.progress.Pause()
		_, _ = l.console.Write(text) // as for progress
	}
}

func (l *programLog) show() {
	info, err := l.file.Stat()
	if err != nil {
		return
	}
	size := info.Size()
	if l.allowed != 0 {
		var shown []byte
		for line := range bytes.Lines(l.read(l.offset, min(size, l.offset+(1<<20)))) {
			if l.allowed == 0 {
				break
			}
			shown, l.allowed = append(shown, line...), l.allowed-1
			if l.allowed >= 0 && !l.crashed && crashStart.Match(line) {
				l.allowed, l.crashed = linesOfCrash, true
			}
		}
		l.write(shown)
		l.offset += int64(len(shown))
	}
	if l.allowed == 0 {
		if l.notice != "" && l.hidden == 0 && size > l.offset {
			l.progress.Note("%s", l.notice)
		}
		l.hidden, l.offset = l.hidden+size-l.offset, size
		if size > largestLog && l.file.Truncate(0) == nil {
			l.offset = 0
		}
		l.hiddenTo = l.offset
	}
}

// holdFor shows nothing until resume is called, and masks secrets from then on. A service may log the token
// that it gives out, before whet has it. It does nothing on a nil log, or with no log-in.
func (l *programLog) holdFor(login *traffic.Login) (resume func()) {
	if l == nil || login == nil {
		return func() {}
	}
	l.mu.Lock()
	l.masks = true
	return l.mu.Unlock
}

// limitOutput limits the output while the load runs. It does nothing on a nil log.
func (l *programLog) limitOutput(on bool) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.show()
	if !on {
		l.allowed = -1
	} else if l.allowed < 0 {
		l.allowed = linesUnderLoad
	}
}

// limitCommand shows only the first lines of a command.
func (l *programLog) limitCommand() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.allowed, l.notice = linesOfCommand, "(The program's output is cut short here, up to its last lines; --all shows the whole.)"
}

// close shows the rest. If the program ended by itself, what it last wrote is shown too.
func (l *programLog) close(ended bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer.Stop()
	l.timer = nil
	l.show()
	if ended && l.hidden > 0 {
		end := l.read(max(0, l.hiddenTo-min(l.hidden, lastBytes)), l.hiddenTo)
		lines := bytes.SplitAfter(end, []byte("\n"))
		from := len(end) - len(bytes.Join(lines[max(0, len(lines)-linesUnderLoad):], nil))
		if at := crashStart.FindIndex(end); at != nil {
			from = min(from, at[0])
		}
		l.write(end[from:])
	}
	if l.hidden > 0 && l.notice == "" {
		l.progress.Note("(%s more of the service's output under load is not shown.)", unit.Bytes(float64(l.hidden)))
	}
	_ = l.file.Close()
}
