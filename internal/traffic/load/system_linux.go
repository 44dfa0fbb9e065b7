package load

import (
	"io"
	"net"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rawConn returns nil for a connection that has no descriptor.
func rawConn(conn net.Conn) syscall.RawConn {
	plain, ok := conn.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := plain.SyscallConn()
	if err != nil {
		return nil
	}
	return raw
}

// acknowledged returns how many bytes the other side's TCP has taken, or -1 if that is not known.
func acknowledged(conn net.Conn) int64 {
	count := int64(-1)
	if raw := rawConn(conn); raw != nil {
		_ = raw.Control(func(fd uintptr) {
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				count = int64(info.Bytes_acked) - 1 // the SYN counts as one
			}
		})
	}
	return count
}

// isSilent reports whether a connection is known to be open with nothing to read. It does not wait.
func isSilent(conn net.Conn) (silent bool) {
	if raw := rawConn(conn); raw != nil {
		_ = raw.Control(func(fd uintptr) {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			silent = ready == 0 && err == nil
		})
	}
	return silent
}

// exchanger returns a way to send a request and read the start of its reply in two system
// calls. Write and Read take three, since Read tries once before it waits.
func exchanger(socket *socket) func(request, buffer []byte) (int, error) {
	raw := rawConn(socket.Conn)
	if raw == nil {
		return nil
	}
	var (
		unsent, buffer []byte
		n              int
		errno          syscall.Errno
	)
	// The write happens inside Read, which is already watching, so the reply cannot be missed.
	// The socket never blocks, so the scheduler need not hear of these calls.
	step := func(fd uintptr) (done bool) {
		if len(unsent) > 0 {
			wrote, _, _ := syscall.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&unsent[0])), uintptr(len(unsent)), syscall.MSG_NOSIGNAL, 0, 0)
			unsent = unsent[max(int(wrote), 0):]
			socket.written.Add(int64(max(int(wrote), 0)))
			return len(unsent) > 0
		}
		var read uintptr
		read, _, errno = syscall.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), 0, 0, 0)
		n = int(read)
		return errno != syscall.EAGAIN
	}
	return func(request, into []byte) (int, error) {
		unsent, buffer = request, into
		switch err := raw.Read(step); {
		case err != nil:
			return 0, err
		case len(unsent) > 0:
			_, _ = socket.Write(unsent) // the read tells what went wrong
			return socket.Read(into)
		case errno != 0:
			socket.note(errno)
			return 0, errno
		case n == 0:
			return 0, io.EOF
		}
		return n, nil
	}
}

// preciseSleep sleeps for a short time, more exactly than time.Sleep.
func preciseSleep(d time.Duration) {
	spec := syscall.NsecToTimespec(int64(d))
	_ = syscall.Nanosleep(&spec, nil) // the caller looks at the clock again
}
