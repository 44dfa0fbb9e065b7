//go:build unix && !linux

package proc

import (
	"os"
	"syscall"
)

// Only Linux can tie a child's life to its parent's, or limit a child that has started.

func dieWithParent(*syscall.SysProcAttr) {}

func limitMemory(*os.Process, uint64) {}
