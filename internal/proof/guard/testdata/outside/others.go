package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"whetproof/system"
)

func failure[T any](_ T, err error) error { return err }

func init() {
	cases["the network"] = func() {
		refused("dial", failure(net.Dial("tcp", address)))
		refused("DialTCP", failure(net.DialTCP("tcp", nil, conn.RemoteAddr().(*net.TCPAddr))))
		refused("listen", failure(net.Listen("tcp", "127.0.0.1:0")))
		refused("lookup", failure(net.LookupHost("localhost")))
		must(conn.Write([]byte("sent")))
		effects := system.Take()
		dial := "dial tcp " + address + "; "
		equal("requests", requests(effects), dial+dial+"listen tcp 127.0.0.1:0; look up the address of localhost")
		equal("output", effects.Output, "[a tcp connection] sent")
		refused("writev", failure((&net.Buffers{[]byte("a"), []byte("b")}).WriteTo(conn)))
	}
	cases["processes"] = func() {
		refused("exec", failure(exec.Command("/bin/rm", "canary").Output()))
		refused("Kill", marker.Kill())
		refused("syscall.Kill", syscall.Kill(marker.Pid, syscall.SIGTERM))
		equal("requests", requests(system.Take()), fmt.Sprint("run '/bin/rm' 'canary'; send a process the signal killed; ",
			"send the process ", marker.Pid, " the signal terminated"))
		refused("ForkExec", failure(syscall.ForkExec("/bin/rm", []string{"rm", canary}, nil)))
	}
	cases["the environment"] = func() {
		check(os.Setenv("CANARIES", "changed"))
		equal("requests", requests(system.Take()), "set CANARIES=changed")
		os.Clearenv()
		system.Reset("")
		equal("restored", os.Getenv("CANARIES"), canaries)
	}
	cases["package syscall"] = func() {
		refused("Open", failure(syscall.Open(canary, syscall.O_WRONLY|syscall.O_TRUNC, 0)))
		refused("Open of a FIFO", failure(syscall.Open(canaries+"/fifo", syscall.O_RDONLY, 0)))
		refused("Write", failure(syscall.Write(int(logFile.Fd()), []byte("x"))))
		refused("Write to standard output", failure(syscall.Write(1, []byte("x"))))
		refused("Read of standard input", failure(syscall.Read(0, []byte("x"))))
		refused("Unlink", syscall.Unlink(canary))
		refused("Chmod", syscall.Chmod(canary, 0))
		refused("Close", syscall.Close(int(report.Fd())))
		equal("unsupported", len(system.Take().Unsupported), 5)
	}
}
