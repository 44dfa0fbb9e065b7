//go:build amd64 || arm64

package system

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"whet.example/whet/internal/proof/inside/hook"
)

// buildWall makes the kernel refuse what code could do without the standard library, and reports whether it does.
func buildWall(dir string) bool {
	descriptors, mappings := disarmDescriptors(dir), disarmMappings()
	return restrict(dir) && descriptors && mappings
}

// The numbers of Landlock's interface, from linux/landlock.h.
const (
	sysCreateRuleset = 444
	sysAddRule       = 445
	sysRestrictSelf  = 446

	askVersion      = 1 << 0
	rulePathBeneath = 1
	allThreads      = 1 << 3 // since version 8

	// Execute, write, and each way to remove or make something. Bits 2 and 3 are for reading.
	accessFiles    = (1<<13 - 1) &^ (1<<2 | 1<<3)
	accessRefer    = 1 << 13 // since version 2
	accessTruncate = 1 << 14 // since version 3
	accessDevices  = 1 << 15 // since version 5
	accessTCP      = 1<<0 | 1<<1
	scopeAll       = 1<<0 | 1<<1 // abstract sockets and signals, since version 6

	setNoNewPrivileges = 38
)

// restrict applies Landlock to all threads. Before version 4 it cannot refuse connections, and so does not count as a wall.
func restrict(dir string) bool {
	version, _, errno := syscall.Syscall(sysCreateRuleset, 0, 0, askVersion)
	if errno != 0 {
		return false
	}
	rules := struct{ files, network, scopes uint64 }{files: accessFiles}
	if version >= 2 {
		rules.files |= accessRefer
	}
	if version >= 3 {
		rules.files |= accessTruncate
	}
	if version >= 4 {
		rules.network = accessTCP
	}
	if version >= 5 {
		rules.files |= accessDevices
	}
	if version >= 6 {
		rules.scopes = scopeAll
	}
	ruleset, _, errno := syscall.Syscall(sysCreateRuleset, uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
	if errno != 0 {
		return false
	}
	defer closeDescriptor(int(ruleset))
	private, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer closeDescriptor(private)
	rule := struct {
		allowed uint64
		folder  int32
	}{rules.files, int32(private)}
	if _, _, errno := syscall.Syscall6(sysAddRule, ruleset, rulePathBeneath, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return false
	}
	// Go can make a call on all threads only without cgo, and the kernel does that itself only since version 8.
	call, flags := syscall.AllThreadsSyscall6, uintptr(0)
	if version >= 8 {
		call, flags = syscall.RawSyscall6, allThreads
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
	}
	if _, _, errno := call(syscall.SYS_PRCTL, setNoNewPrivileges, 1, 0, 0, 0, 0); errno != 0 {
		return false
	}
	_, _, errno = call(sysRestrictSelf, ruleset, flags, 0, 0, 0, 0)
	return errno == 0 && version >= 4
}

func closeDescriptor(fd int) { _ = syscall.Close(fd) }

// disarmDescriptors makes those that are open for writing read-only, since Landlock does not apply to them.
// Standard error stays, for the runtime's reports.
func disarmDescriptors(dir string) bool {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return false
	}
	for _, entry := range entries {
		fd, err := strconv.Atoi(entry.Name())
		if err != nil || fd <= syscall.Stderr || hook.UseOf(uintptr(fd)) == hook.Owning {
			continue
		}
		// The race detector may have opened its log in the private folder, which stays open to writes.
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); dir != "" && strings.HasPrefix(target, dir+"/") {
			continue
		}
		if disarm(fd) != nil {
			return false
		}
	}
	return true
}

func disarm(fd int) error {
	var stat syscall.Stat_t
	flags, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFL, 0)
	if errno != 0 || flags&syscall.O_ACCMODE == syscall.O_RDONLY || syscall.Fstat(fd, &stat) != nil {
		return nil
	}
	path := os.DevNull
	switch stat.Mode & syscall.S_IFMT {
	case 0: // The runtime's poller has no type.
		return nil
	case syscall.S_IFREG:
		path = fmt.Sprint("/proc/self/fd/", fd)
	}
	if target, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd)); strings.HasPrefix(target, "anon_inode:") {
		return nil // Some kernels give the poller a type.
	}
	replacement, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeDescriptor(replacement)
	if position, err := syscall.Seek(fd, 0, io.SeekCurrent); err == nil {
		_, _ = syscall.Seek(replacement, position, io.SeekStart) // Only a regular file has a position.
	}
	// A copy that nothing uses stays open, so that the other end of a pipe or connection sees no change.
	if _, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_DUPFD_CLOEXEC, uintptr(parkedFrom())); errno != 0 {
		return errno
	}
	return syscall.Dup3(replacement, fd, syscall.O_CLOEXEC)
}

// parkedFrom returns a descriptor's number that is far from those in use.
func parkedFrom() uint64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // Without it, any free number will do.
	return min(limit.Cur/2, 5000)
}

// disarmMappings turns each file that is mapped for shared writing into a private copy.
func disarmMappings() bool {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return false
	}
	all := true
	for _, line := range bytes.Split(maps, []byte("\n")) {
		var start, end, offset uintptr
		var access string
		if _, err := fmt.Sscanf(string(line), "%x-%x %s %x", &start, &end, &access, &offset); err != nil || access != "rw-s" {
			continue
		}
		_, path, found := strings.Cut(string(line), " /")
		if !found || strings.HasSuffix(path, " (deleted)") {
			continue
		}
		fd, err := syscall.Open("/"+path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err != nil {
			all = false
			continue
		}
		_, _, errno := syscall.Syscall6(syscall.SYS_MMAP, start, end-start, syscall.PROT_READ|syscall.PROT_WRITE,
			syscall.MAP_PRIVATE|syscall.MAP_FIXED, uintptr(fd), offset)
		closeDescriptor(fd)
		all = all && errno == 0
	}
	return all
}
