package capture

import (
	"bufio"
	"context"
	"errors"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/measure/agent"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/measure/workload"
)

// start starts the watched run, with its output going to a file. The runtime writes the GC log to
// descriptor 2, so that is a pipe from which whet takes it, and the agent gives the program its own.
// The function that it returns must be called once the program has ended.
func (s *session) start(ctx context.Context, l workload.Launch, output *os.File) (*workload.Running, func() error, error) {
	l.Variant, l.Stdout, l.Stderr = s.Variant, output, output
	if !s.wants(run.GCLog) || output == nil {
		r, err := s.Suite.Start(ctx, s.w, l)
		if err != nil {
			return nil, nil, err
		}
		return r, s.watchDescriptors(r), nil
	}
	from, to, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = to.Close() }()
	l.Stderr, l.Env = to, agent.GCLogEnv()
	if runtime.GOOS != "windows" {
		l.Extra, l.Words = []*os.File{output}, append([]string{"stderr"}, l.Words...)
	}
	r, err := s.Suite.Start(ctx, s.w, l)
	if err != nil {
		return nil, nil, errors.Join(err, from.Close())
	}
	keepDescriptors := s.watchDescriptors(r)
	sorted := make(chan []byte, 1)
	go func() {
		defer fault.ExitOnPanic()
		sorted <- takeGCLog(from, output)
	}()
	return r, func() error {
		defer func() { _ = from.Close() }()
		_ = from.SetReadDeadline(time.Now().Add(time.Second)) // a daemon that it started may hold the pipe open
		if err := os.WriteFile(r.File(run.GCLog), <-sorted, 0o600); err != nil {
			return err
		}
		return errors.Join(s.keep(r, run.GCLog, run.Profile{Kind: run.GCLog}), keepDescriptors())
	}, nil
}

var gcLine = regexp.MustCompile(`(gc \d+ @[\d.]+s \d+%.*|^GC forced)\n$|^gc (\d.*)?$`) // the last can be cut short

// takeGCLog passes on all but the collector's lines, which it returns.
func takeGCLog(from, to *os.File) (log []byte) {
	const longest = 64 << 20
	asked := strings.Contains(os.Getenv("GODEBUG"), "gctrace=1")
	for reader := bufio.NewReaderSize(delayedReader{from}, 64<<10); ; {
		line, err := reader.ReadSlice('\n')
		if at := gcLine.FindIndex(line); at != nil {
			if len(log) < longest {
				log = append(log, line[at[0]:]...)
			}
			if !asked {
				line = line[:at[0]]
			}
		}
		_, _ = to.Write(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return log
		}
	}
}

// delayedReader pauses before each read. The runtime writes a line of its log in dozens of pieces,
// and would pay to wake a reader for each.
type delayedReader struct{ *os.File }

func (u delayedReader) Read(p []byte) (int, error) {
	time.Sleep(10 * time.Millisecond)
	return u.File.Read(p)
}
