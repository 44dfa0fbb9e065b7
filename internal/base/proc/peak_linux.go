package proc

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

// peakWatch finds the most memory that a child held. Linux starts a child's ru_maxrss at its
// parent's peak, so a smaller child has to be asked while it lives.
type peakWatch struct {
	status *os.File // stays with the child, even if its id is used again
	ticker *time.Timer

	mu   sync.Mutex
	most int64
}

const peakEvery = 5 * time.Millisecond

func watchPeak(p *os.Process) (end func(*os.ProcessState) int64) {
	w := &peakWatch{}
	w.status, _ = os.Open(fmt.Sprintf("/proc/%d/status", p.Pid)) // reading nil fails, which ends the watch
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ticker = time.AfterFunc(peakEvery, w.look)
	return w.end
}

func (w *peakWatch) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if peak := highWater(w.status); peak > 0 {
		w.most = max(w.most, peak)
		w.ticker.Reset(peakEvery)
	}
}

func (w *peakWatch) end(state *os.ProcessState) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ticker.Stop()
	_ = w.status.Close()
	own, err := os.Open("/proc/self/status")
	if err != nil || state == nil {
		return w.most
	}
	defer func() { _ = own.Close() }()
	// The kernel's counts lag by some pages on each core.
	if usage, ok := state.SysUsage().(*syscall.Rusage); ok && float64(usage.Maxrss)*1024 > 1.1*float64(highWater(own)) {
		return int64(float64(usage.Maxrss) * 1024)
	}
	return w.most
}

// highWater reads VmHWM in bytes, or 0.
func highWater(status *os.File) int64 {
	var text [4096]byte
	n, _ := status.ReadAt(text[:], 0)
	_, rest, _ := bytes.Cut(text[:n], []byte("VmHWM:"))
	var kb int64
	_, _ = fmt.Sscan(string(rest), &kb)
	return kb << 10
}
