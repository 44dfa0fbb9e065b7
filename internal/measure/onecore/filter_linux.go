//go:build amd64 || arm64

package onecore

import (
	"encoding/binary"
	"encoding/hex"
	"runtime"

	"golang.org/x/sys/unix"
)

// canConfine reports whether the filter, which has the numbers of whet's own system calls, suits a build.
func canConfine(goos, goarch string) bool { return goos == runtime.GOOS && goarch == runtime.GOARCH }

// harmless are the system calls that cannot affect another process. Writing is among them, since
// the only descriptors that can be written are the process's own output and its own pipes.
var harmless = []uint32{
	// Threads, signals and time.
	unix.SYS_FUTEX, unix.SYS_CLOCK_GETTIME, unix.SYS_GETTIMEOFDAY, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_SCHED_YIELD,
	unix.SYS_SCHED_GETAFFINITY, unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_TGKILL, unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK,
	unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL, unix.SYS_SET_ROBUST_LIST, unix.SYS_RSEQ, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
	// Memory. The runtime names its mappings with prctl.
	unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MADVISE, unix.SYS_MPROTECT, unix.SYS_MREMAP, unix.SYS_BRK, unix.SYS_PRCTL,
	// Descriptors.
	unix.SYS_READ, unix.SYS_PREAD64, unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_LSEEK, unix.SYS_CLOSE, unix.SYS_FCNTL, unix.SYS_PIPE2,
	unix.SYS_EVENTFD2, unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2,
	// Questions about files, the process and the system.
	unix.SYS_FSTAT, unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_GETDENTS64, unix.SYS_READLINKAT, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2,
	unix.SYS_GETCWD, unix.SYS_CHDIR, unix.SYS_FCHDIR, unix.SYS_GETRANDOM, unix.SYS_UNAME, unix.SYS_SYSINFO, unix.SYS_GETRUSAGE, unix.SYS_GETRLIMIT,
	unix.SYS_PRLIMIT64, unix.SYS_GETPPID, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID, unix.SYS_GETEGID,
}

// filter returns a seccomp program, in hexadecimal, that lets a process compute and read files.
// Any other system call ends the process.
func filter() string {
	// These are offsets in the kernel's seccomp_data. Both architectures put the low half of an argument first.
	const number, architecture, firstArgument, secondArgument, thirdArgument = 0, 4, 16, 24, 32
	const allow, kill = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_KILL_PROCESS
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	// ifTrue goes on with the next instruction if the test holds, and otherwise skips some.
	ifTrue := func(test uint16, value uint32, skip uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: skip}
	}
	end := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}
	var own uint32 = unix.AUDIT_ARCH_X86_64
	if runtime.GOARCH == "arm64" {
		own = unix.AUDIT_ARCH_AARCH64
	}
	program := []unix.SockFilter{load(architecture), {Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: own, Jt: 1}, end(kill), load(number)}
	for _, call := range harmless {
		program = append(program, ifTrue(unix.BPF_JEQ, call, 1), end(allow))
	}
	for _, c := range []struct {
		call, argument  uint32
		test            uint16
		value           uint32
		then, otherwise uint32
	}{
		{unix.SYS_OPENAT, thirdArgument, unix.BPF_JSET, unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC, kill, allow},
		{unix.SYS_CLONE, firstArgument, unix.BPF_JSET, unix.CLONE_THREAD, allow, kill},
		// Packages that colour their output ask whether it is a terminal.
		{unix.SYS_IOCTL, secondArgument, unix.BPF_JEQ, unix.TCGETS, allow, kill},
	} {
		program = append(program, ifTrue(unix.BPF_JEQ, c.call, 4), load(c.argument), ifTrue(c.test, c.value, 1), end(c.then), end(c.otherwise))
	}
	// A filter cannot see the flags of clone3. The C library uses clone if clone3 seems to be missing.
	program = append(program, ifTrue(unix.BPF_JEQ, unix.SYS_CLONE3, 1), end(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS)), end(kill))
	data, _ := binary.Append(nil, binary.LittleEndian, program) // its size is fixed
	return hex.EncodeToString(data)
}
