package capture

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"whet.example/whet/internal/base/progress"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/traffic"
)

// serviceLog shows a service's output. The service writes to a file: a terminal or a pipe would
// set its pace, and a line for each request would bury the results.
type serviceLog struct {
	file     *os.File
	console  io.Writer
	progress progress.Reporter

	mu       sync.Mutex
	offset   int64
	allowed  int // lines that may still be shown under load; negative outside it
	hidden   int64
	hiddenTo int64 // the offset at which the hidden part ends
	timer    *time.Timer
	paths    *strings.Replacer // nil unless the service was built with hooks
	masks    bool              // secrets, once the service has given whet some
}

const (
	linesUnderLoad = 10
	largestLog     = 64 << 20
	logPoll        = 100 * time.Millisecond
	// lastWords is the part of the hidden output that is shown if it holds a crash.
	finalCommands = 1 << 20
)

func newServiceLog(tool *gotool.Tool, console io.Writer, report progress.Reporter) (*serviceLog, error) {
	dir, err := tool.TempDir("log")
	if err != nil {
		return nil, err
	}
	l := &serviceLog{console: console, progress: report, allowed: -1, paths: tool.Unlinker()}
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

func (l *serviceLog) read(from, to int64) []byte {
	text := make([]byte, max(0, to-from))
	n, _ := l.file.ReadAt(text, from)
	return text[:n]
}

func (l *serviceLog) write(text []byte) {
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

func (l *serviceLog) show() {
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
		}
		l.write(shown)
		l.offset += int64(len(shown))
	}
	if l.allowed == 0 {
		l.hidden, l.offset = l.hidden+size-l.offset, size
		if size > largestLog && l.file.Truncate(0) == nil {
			l.offset = 0
		}
		l.hiddenTo = l.offset
	}
}

// holdFor shows nothing until resume is called, and masks secrets from then on. A service may log the token
// that it gives out, before whet has it. It does nothing on a nil log, or with no log-in.
func (l *serviceLog) holdFor(login *traffic.Login) (resume func()) {
	if l == nil || login == nil {
		return func() {}
	}
	l.mu.Lock()
	l.masks = true
	return l.mu.Unlock
}

// limitOutput limits the output while the load runs. It does nothing on a nil log.
func (l *serviceLog) limitOutput(on bool) {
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

// close shows the rest. If the service died under load, what it last wrote is shown too.
func (l *serviceLog) close(died bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer.Stop()
	l.timer = nil
	l.show()
	if died && l.hidden > 0 {
		end := l.read(max(0, l.hiddenTo-min(l.hidden, finalCommands)), l.hiddenTo)
		lines := bytes.SplitAfter(end, []byte("\n"))
		from := len(end) - len(bytes.Join(lines[max(0, len(lines)-linesUnderLoad):], nil))
		for _, sign := range []string{"\npanic: ", "\nfatal error: "} {
			if i := bytes.Index(end, []byte(sign)); i >= 0 {
				from = min(from, i+1)
			}
		}
		l.write(end[from:])
	}
	if l.hidden > 0 {
		l.progress.Note("(%s more of the service's output under load is not shown.)", unit.Bytes(float64(l.hidden)))
	}
	_ = l.file.Close()
}
