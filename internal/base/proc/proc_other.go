//go:build unix && !linux

package proc

import (
	"os"
	"syscall"
)

// Only Linux can tie a child's life to its parent's, or limit a child that has started.

func dieWithParent(*syscall.SysProcAttr) {}

func limitMemory(*os.Process, uint64) {}

// AdoptOrphans does nothing here, so a child that leaves its process group is not followed.
func AdoptOrphans() (end func()) { return func() {} }

// NetworkBytes is not known here.
func NetworkBytes() (received, sent int64, ok bool) { return 0, 0, false }
