package proc

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// CurrentCore returns the core that the caller runs on. The system chose it, so it is one that
// whet may use, and often an idle one.
func CurrentCore() int {
	var core uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0) // it fails only on a bad address
	return int(core)
}

// pinThread keeps the calling thread, and the children that it starts, on some cores until unpin is called.
func pinThread(cores []int) (unpin func(), err error) {
	var before, only unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		return nil, err
	}
	for _, core := range cores {
		only.Set(core)
	}
	return func() { _ = unix.SchedSetaffinity(0, &before) }, unix.SchedSetaffinity(0, &only)
}
