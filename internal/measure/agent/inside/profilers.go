//go:build go1.21

package inside

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"
)

// pieceTime is the most that a panic or a kill can lose. Before Go 1.26, stopping the profiler
// takes until 100 ms after the next multiple of 100 ms, with sampling off, so a piece ends just short of one.
const pieceTime = 375 * time.Millisecond

var (
	cpuWanted bool
	piece     *bytes.Buffer // nil while the profiler is off
	pieceEnd  time.Time
	pieceCPU  time.Duration // at its start
	pieces    int
	programs  bool // the running profile is the program's own, of which the piece is a copy

	traceFile *os.File
)

func wantCPU(on bool) {
	if cpuWanted = on; !on && (!programs || exiting) {
		endPiece()
	}
	rotateCPU()
}

func rotateCPU() {
	// A piece with next to nothing in it is not worth the garbage that saving it makes.
	if !programs && time.Now().After(pieceEnd) && cpuTime()-pieceCPU > 30*time.Millisecond {
		endPiece()
	}
	if cpuWanted && piece == nil {
		_ = startPiece(io.Discard) // someone else has the profiler; the next tick tries again
	}
}

func startPiece(also io.Writer) error {
	b := new(bytes.Buffer)
	err := pprof.StartCPUProfile(io.MultiWriter(b, also))
	if err == nil {
		piece, pieceEnd, pieceCPU = b, time.Now().Add(pieceTime), cpuTime()
	}
	return err
}

func endPiece() {
	if piece == nil {
		return
	}
	pprof.StopCPUProfile()
	pieces++
	save("cpu-"+strconv.Itoa(pieces), piece.Bytes())
	piece, programs = nil, false
}

// StartCPUProfile stands in for pprof's in a program that profiles itself. Both get the profile.
func StartCPUProfile(w io.Writer) error {
	mu.Lock()
	defer mu.Unlock()
	if programs {
		return errors.New("cpu profiling already in use")
	}
	endPiece()
	err := startPiece(w)
	programs = err == nil
	return err
}

// StopCPUProfile stands in for pprof's.
func StopCPUProfile() {
	mu.Lock()
	defer mu.Unlock()
	if programs {
		endPiece()
		rotateCPU()
	}
}

func wantTrace(on bool) {
	path := filepath.Join(dir, "trace")
	if !on && traceFile != nil {
		trace.Stop()
		size, _ := traceFile.Seek(0, io.SeekCurrent)
		written += size
		_ = traceFile.Close()
		traceFile = nil
	}
	if on && traceFile == nil && !trace.IsEnabled() {
		if f, err := os.Create(path); err == nil && trace.Start(f) == nil {
			traceFile = f
		}
	}
}

// StartTrace stands in for trace.Start: the program's own trace comes first.
func StartTrace(w io.Writer) error {
	mu.Lock()
	defer mu.Unlock()
	wantTrace(false)
	return trace.Start(w)
}
