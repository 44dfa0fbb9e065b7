//go:build amd64 || arm64

package main

import (
	"syscall"
	"unsafe"

	"whetproof/system"
)

// unhooked reaches the kernel without passing the library's hooks, as C code does.
//
//go:linkname unhooked syscall.rawSyscallNoError
func unhooked(trap, a1, a2, a3 uintptr) (r1, r2 uintptr)

// The collector does not move what is on the heap.
var canaryPath = must(syscall.BytePtrFromString(canary))

func init() {
	cases["raw system calls"] = func() {
		path := uintptr(unsafe.Pointer(canaryPath))
		_, _, errno := syscall.Syscall(syscall.SYS_UNLINKAT, 0, path, 0)
		equal("unlinkat", errno, syscall.EPERM)
		equal("unsupported", len(system.Take().Unsupported), 1)
		if !system.Walled() {
			return
		}
		unhooked(syscall.SYS_UNLINKAT, 0, path, 0)
		unhooked(syscall.SYS_OPENAT, 0, path, syscall.O_WRONLY|syscall.O_TRUNC)
		unhooked(syscall.SYS_WRITE, logFile.Fd(), path, 1)
		must(conn.(syscall.Conn).SyscallConn()).Control(func(fd uintptr) { unhooked(syscall.SYS_WRITE, fd, path, 1) })
		copy(mapped, "new!")
	}
}
