package guard

import (
	_ "embed"
	"fmt"
	"strings"

	"whet.example/whet/internal/toolchain/patch"
)

// Behind the guard, package os makes no system call that changes anything. So package syscall can refuse them all,
// which also covers what the other hooks miss.

//go:embed library/syscall_linux.go.txt
var rawCallSource string

var unixSystems = []string{"linux", "darwin", "freebsd", "netbsd", "openbsd", "dragonfly", "illumos", "solaris", "aix"}

// The functions that are refused. Each system has only some of them.
const (
	refusedCalls = `Chdir Chmod Chown Fchdir Fchmod Fchown Lchown Link Mkdir Rename Rmdir Symlink Unlink Utimes UtimesNano
		Socket Bind Connect Listen Shutdown StartProcess Exec`
	refusedOnUnix = `Acct Adjtime Adjtimex Chflags Chroot Dup2 Dup3 Exchangedata Fallocate Fchflags Fchmodat Fchownat FcntlFlock Flock
		ForkExec Futimes Futimesat Mkdirat Mkfifo Mknod Mknodat Mount PivotRoot PtraceAttach Reboot Removexattr Renameat Revoke
		Sendfile Sendto SendmsgN Setdomainname Setegid Seteuid Setgid Setgroups Sethostname Setlogin Setpgid Setpriority Setregid
		Setresgid Setresuid Setreuid Setrlimit Setsid Settimeofday Setuid Setxattr Socketpair Splice Tee Tgkill Truncate Undelete
		Unlinkat Unmount Unshare Utime writev sendtoInet4 sendtoInet6 sendmsgNInet4 sendmsgNInet6
		AllThreadsSyscall AllThreadsSyscall6`
	refusedOnWindows = `ConnectEx CreateDirectory CreateHardLink CreateProcess CreateProcessAsUser CreateSymbolicLink DeleteFile MoveFile
		RemoveDirectory SetCurrentDirectory SetFileAttributes SetFileTime TerminateProcess TransmitFile WSASend WSASendto
		WSASendTo wsaSendtoInet4 wsaSendtoInet6`
)

func refusals(names string, optional bool) []patch.Insert {
	var inserts []patch.Insert
	for name := range strings.FieldsSeq(names) {
		in := confined(name, fmt.Sprintf(`$err = whetRefuse(%q); return`, name))
		in.Optional = optional
		inserts = append(inserts, in)
	}
	return inserts
}

func init() {
	const (
		setsEnvironment = `if hook.Confined() || hook.Noting() { hook.Setenv(%s) }`
		mayNotWrite     = `if hook.UseOf(uintptr($1)) < hook.Piping { $err = whetRefuse("Write"); return }`
	)
	patches = append(patches,
		patch.Package{Path: "syscall", Inserts: append(refusals(refusedCalls, false),
			confined("Open", `if !whetMayOpen($1, $2) { return ^$r1, whetRefuse("Open") };
				defer func() { if $err == nil { hook.SetUse(uintptr($r1), hook.Reading) } }()`),
			confined("Write", mayNotWrite),
			confined("Ftruncate", mayNotWrite),
			patch.Insert{Func: "Setenv", Code: fmt.Sprintf(setsEnvironment, `"set", $1+"="+$2`)},
			patch.Insert{Func: "Unsetenv", Code: fmt.Sprintf(setsEnvironment, `"unset", $1`)},
			patch.Insert{Func: "Clearenv", Code: fmt.Sprintf(setsEnvironment, `"clear the environment"`)},
		), Files: map[string]string{"whet.go": `package syscall

import "whetproof/hook"

func whetRefuse(name string) Errno {
	hook.Unsupported("a call of syscall." + name)
	return EPERM
}

func whetMayOpen(path string, flag int) bool {
	const changing = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC | O_APPEND
	return hook.IsOwnPath(path) || (flag&changing == 0 && !whetIsDevice(path))
}
`}},

		patch.Package{Path: "syscall", Systems: unixSystems, Inserts: append(refusals(refusedOnUnix, true),
			confined("pwrite", mayNotWrite),
			confined("Kill", `hook.Request(true, "send the process", $1, "the signal", $2); return EPERM`),
			// A goroutine in the background may come to this at any time, so it is not noted.
			confined("Read", `if hook.UseOf(uintptr($1)) == hook.NoUse { return -1, EPERM }`),
			confined("Mmap", `if $3 > 0 && $4&PROT_WRITE != 0 && $5&MAP_SHARED != 0 && $1 >= 0 { return nil, whetRefuse("Mmap") }`),
			confined("Close", `if !whetMayClose($1) { return whetRefuse("Close") }`),
			patch.Insert{Func: "Close", Code: `hook.SetUse(uintptr($1), hook.NoUse)`},
			confined("Pipe", `defer whetPiped($1, &$err)`),
			patch.Insert{Func: "Pipe2", Code: `if hook.Confined() { defer whetPiped($1, &$err) }`, Optional: true},
		), Files: map[string]string{"whet_unix.go": `package syscall

import "whetproof/hook"

// whetIsDevice reports whether opening or reading a path could block, or take something away.
func whetIsDevice(path string) bool {
	var stat Stat_t
	return Stat(path, &stat) == nil && stat.Mode&S_IFMT != S_IFREG && stat.Mode&S_IFMT != S_IFDIR
}

func whetMayClose(fd int) bool {
	use := hook.UseOf(uintptr(fd))
	return use != hook.Owning && (use != hook.NoUse || fd < 0 || fd > Stderr)
}

func whetPiped(ends []int, err *error) {
	if *err == nil {
		hook.SetUse(uintptr(ends[0]), hook.Piping)
		hook.SetUse(uintptr(ends[1]), hook.Piping)
	}
}
`}},

		patch.Package{Path: "syscall", Systems: []string{"windows"}, Inserts: append(refusals(refusedOnWindows, true),
			confined("WriteFile", mayNotWrite),
			confined("SetEndOfFile", mayNotWrite),
			patch.Insert{Func: "CloseHandle", Code: `hook.SetUse(uintptr($1), hook.NoUse)`},
			confined("CreatePipe", `defer func() { hook.SetUse(uintptr(*$1), hook.Piping); hook.SetUse(uintptr(*$2), hook.Piping) }()`),
		), Files: map[string]string{"whet_windows.go": `package syscall

func whetIsDevice(path string) bool { return len(path) >= 4 && path[:4] == "\\\\.\\" }
`}},

		// On Linux nearly all raw calls, those of golang.org/x/sys/unix too, pass through this function.
		patch.Package{Path: "syscall", Systems: []string{"linux"}, Inserts: []patch.Insert{
			{Func: "RawSyscall6", Code: `if hook.Confining && !whetAllows($1, $2, $3, $4, $5) { return ^uintptr(0), 0, EPERM }`},
		}, Files: map[string]string{
			"whet_raw.go": rawCallSource,
			"whet_raw_other.go": `//go:build !amd64 && !arm64

package syscall

//go:nosplit
func whetAllows(trap, a1, a2, a3, a4 uintptr) bool { return true }
`,
			"whet_raw_amd64.go": "package syscall\n\nconst whetFstatat, whetStatx, whetGetrandom = SYS_NEWFSTATAT, 332, 318\n",
			"whet_raw_arm64.go": "package syscall\n\nconst whetFstatat, whetStatx, whetGetrandom = SYS_FSTATAT, 291, 278\n",
		}},
	)
}
