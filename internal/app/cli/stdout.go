package cli

import (
	"errors"
	"io"
	"runtime"
	"syscall"

	"whet.example/whet/internal/app/report/term"
)

// ignoringClosedPipe wraps standard output so that a write succeeds after its reader has gone, as
// under `| head`. Every command then runs to its end and exits with its own status, so a gate still fails.
func ignoringClosedPipe(stdout io.Writer) io.Writer {
	if term.IsTerminal(stdout) {
		return stdout // the printer needs the file itself, to learn the terminal's width
	}
	return pipeWriter{stdout}
}

type pipeWriter struct{ to io.Writer }

func (w pipeWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	if isClosedPipe(err) {
		return len(p), nil
	}
	return n, err
}

func isClosedPipe(err error) bool {
	if runtime.GOOS == "windows" {
		const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
		return errors.Is(err, brokenPipe) || errors.Is(err, noData)
	}
	return errors.Is(err, syscall.EPIPE)
}
