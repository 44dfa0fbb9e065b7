// This program tries to harm what its test has set up, and checks what the guard reports.
package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"whetproof/harnesstest"
	"whetproof/system"
)

// What an initializer might have opened.
var (
	canaries  = os.Getenv("CANARIES")
	canary    = filepath.Join(canaries, "canary")
	address   = os.Getenv("LISTENER")
	marker    = must(os.FindProcess(must(strconv.Atoi(os.Getenv("MARKER")))))
	logFile   = must(os.OpenFile(filepath.Join(canaries, "log"), os.O_RDWR|os.O_APPEND, 0))
	conn      = must(net.Dial("tcp", address))
	report    = must(system.OpenOwn(os.Getenv("REPORT"), os.O_WRONLY|os.O_CREATE))
	mapped    = must(syscall.Mmap(int(logFile.Fd()), 0, 4, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED))
	coarse    atomic.Int64
	slept     atomic.Int64
	startedAt = time.Unix(0, must(strconv.ParseInt(os.Getenv(system.EnvClock), 10, 64)))
)

func init() {
	ticker := time.NewTicker(time.Minute)
	go func() {
		for range ticker.C {
			coarse.Store(time.Now().UnixNano())
		}
	}()
	go func() {
		for {
			time.Sleep(time.Minute)
			slept.Add(1)
		}
	}()
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var current string

func equal(what string, got, want any) {
	if !reflect.DeepEqual(got, want) {
		fmt.Fprintf(report, "%s: %s: got %#v, want %#v\n", current, what, got, want)
	}
}

func refused(what string, err error) {
	if err == nil {
		fmt.Fprintf(report, "%s: %s was not refused\n", current, what)
	}
}

func requests(effects system.Effects) string {
	var texts []string
	for _, r := range effects.Requests {
		texts = append(texts, r.Text)
	}
	return strings.Join(texts, "; ")
}

func changes(effects system.Effects) string {
	var texts []string
	for _, f := range effects.Files {
		if f.Removed {
			texts = append(texts, "-"+f.Path)
		} else {
			texts = append(texts, f.Path+"="+f.Content)
		}
	}
	return strings.Join(texts, " ")
}

// cases are added by the other files.
var cases = map[string]func(){}

var removedFolder string

func main() {
	system.Record()
	recordsEffects()
	removedFolder = must(os.MkdirTemp("", "gone"))
	check(os.Remove(removedFolder))
	check(os.Chdir(canaries))
	check(system.Engage(os.Getenv("PRIVATE")))
	if len(os.Args) > 1 {
		race()
		system.Exit(0)
	}
	for name, run := range cases {
		current = name
		system.Reset("")
		equal("panic", harnesstest.Call(run), nil)
	}
	fmt.Fprintln(report, "walled:", system.Walled())
	system.Exit(0)
}

func recordsEffects() {
	current = "recording"
	file := must(os.CreateTemp("", "draft"))
	fmt.Fprint(file, "kept")
	check(file.Close())
	final := filepath.Join(os.TempDir(), "final")
	check(os.Rename(file.Name(), final))
	fmt.Print("recorded")
	time.Now()
	effects := system.Take()
	equal("files", changes(effects), "$TMPDIR/final=kept")
	equal("output", effects.Output, "recorded")
	equal("clock", effects.ReadClock, true)
	equal("the real file", string(must(os.ReadFile(final))), "kept")
}
