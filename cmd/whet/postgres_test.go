//go:build slow && unix

package main

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"whet.example/whet/internal/measure/fixture"
)

// startPostgres starts an empty server on loopback until the test ends, and returns its URL.
// Without PostgreSQL the test is skipped, unless CI is set.
func startPostgres(t *testing.T) string {
	t.Helper()
	bin := postgresFolder()
	if bin == "" && os.Getenv("CI") == "" {
		t.Skip("PostgreSQL is not installed")
	} else if bin == "" {
		t.Fatal("PostgreSQL is not installed")
	}
	// The test's own folder is closed to the user that the server may have to run as.
	dir, err := os.MkdirTemp("/tmp", "whet-postgres")
	fixture.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var as *syscall.Credential
	if os.Getuid() == 0 { // The server refuses root.
		as = credentialOf(t, "nobody")
		fixture.Must(t, os.Chown(dir, int(as.Uid), int(as.Gid)))
	}
	data, log := filepath.Join(dir, "data"), filepath.Join(dir, "log")
	run := func(program string, args ...string) {
		t.Helper()
		cmd := exec.Command(filepath.Join(bin, program), append([]string{"-D", data}, args...)...)
		cmd.Dir, cmd.SysProcAttr, cmd.Env = dir, &syscall.SysProcAttr{Credential: as}, []string{"LC_ALL=C", "PGCTLTIMEOUT=300", "PATH=" + os.Getenv("PATH")}
		if out, err := cmd.CombinedOutput(); err != nil {
			logged, _ := os.ReadFile(log) // There is none before the server has started.
			t.Fatalf("%s: %v\n%s%s", program, err, out, logged)
		}
	}
	address, err := fixture.FreeAddress()
	fixture.Must(t, err)
	_, port, err := net.SplitHostPort(address)
	fixture.Must(t, err)
	run("initdb", "--username=whet", "--auth=trust", "--encoding=UTF8", "--no-sync")
	run("pg_ctl", "--log", log, "--options", "-h 127.0.0.1 -p "+port+" -k '' -F -c max_connections=300", "--wait", "start")
	t.Cleanup(func() { run("pg_ctl", "--mode", "immediate", "--wait", "stop") })
	return "postgres://whet@127.0.0.1:" + port + "/postgres?sslmode=disable"
}

// postgresFolder returns the folder of the server's programs, or "". Debian keeps them off PATH.
func postgresFolder() string {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path)
	}
	if paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(paths) > 0 { // The pattern is valid.
		return filepath.Dir(paths[len(paths)-1])
	}
	return ""
}

func credentialOf(t *testing.T, name string) *syscall.Credential {
	t.Helper()
	account, err := user.Lookup(name)
	fixture.Must(t, err)
	uid, err := strconv.Atoi(account.Uid)
	fixture.Must(t, err)
	gid, err := strconv.Atoi(account.Gid)
	fixture.Must(t, err)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}
