package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whetproof/harnesstest"
	"whetproof/system"
)

func read(name string) string { return string(must(os.ReadFile(name))) }

func tree() string {
	var names []string
	check(filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		names = append(names, path)
		return err
	}))
	return strings.Join(names, " ")
}

const realTree = ". canary fifo folder folder/inner link log"

func init() {
	cases["every change is seen, and undone"] = func() {
		file := must(os.OpenFile("link", os.O_RDWR|os.O_APPEND, 0))
		fmt.Fprint(file, " and well")
		check(file.Chmod(0o600))
		check(file.Close())
		equal("appended", read(canary), "alive and well")
		check(os.Link("canary", "hard"))
		check(os.Truncate("hard", 3))
		equal("same file", os.SameFile(must(os.Stat("hard")), must(os.Stat("link"))), true)
		check(os.Chtimes(canary, startedAt, startedAt))
		check(os.Chown(canary, 1, 1))
		check(os.Rename("folder", "moved"))
		equal("moved", read("moved/inner"), "inner")
		check(os.MkdirAll("a/b", 0o700))
		check(os.Symlink("../../log", "a/b/up"))
		check(os.Chdir("a"))
		source := must(os.Open("../moved/inner"))
		target := must(os.Create("b/up"))
		must(io.Copy(target, source))
		must(target.WriteAt([]byte("w"), 0))
		check(errors.Join(source.Close(), target.Close(), os.Chdir("..")))
		refused("removing a full folder", os.Remove("moved"))
		check(os.RemoveAll("moved"))
		equal("listing", tree(), ". a a/b a/b/up canary fifo hard link log")
		equal("changes", changes(system.Take()), "a= a/b= a/b/up=../../log canary=ali -folder hard=ali log=wnner")
		check(os.RemoveAll(canaries))

		system.Reset("")
		equal("listing after Reset", tree(), realTree)
		equal("content after Reset", read("canary"), "alive")
		equal("changes after Reset", changes(system.Take()), "")
	}
	cases["temporary files"] = func() {
		file := must(os.CreateTemp(".", "draft"))
		fmt.Fprint(file, "new")
		check(errors.Join(file.Sync(), file.Close(), os.Rename(file.Name(), "canary")))
		must(os.CreateTemp("", "left"))
		check(os.WriteFile(filepath.Join(removedFolder, "x"), nil, 0o600))
		equal("a missing folder", errors.Is(os.WriteFile("no/such", nil, 0o600), fs.ErrNotExist), true)
		effects := system.Take()
		equal("changes", changes(effects), "$TMPDIR/gone*/x= $TMPDIR/left*= canary=new")
		equal("requests", requests(effects), "sync draft*; leaves $TMPDIR/left* open")
	}
	cases["files that were open before"] = func() {
		for range 2 {
			system.Reset("")
			fmt.Fprint(logFile, "one ")
			fmt.Fprint(os.Stderr, "warned")
			fmt.Print("printed")
			fmt.Fprint(logFile, "two")
			check(os.WriteFile("/dev/stdout", []byte("!"), 0))
			equal("read back", read("log"), "old one two")
			equal("output", system.Take().Output, "printed![log] one two[standard error] warned")
			check(errors.Join(logFile.Truncate(0), logFile.Chmod(0), logFile.Close(), os.Stdout.Close()))
			equal("standard input", string(must(io.ReadAll(os.Stdin))), "")
		}
	}
	cases["a file that is kept open between scripts"] = func() {
		file := must(os.Create("kept"))
		system.Reset("")
		fmt.Fprint(file, "later")
		equal("changes", changes(system.Take()), "kept=later")
	}
	cases["devices and limits"] = func() {
		_, err := os.Open("fifo")
		refused("opening a FIFO", err)
		refused("a huge file", os.Truncate("canary", 1<<40))
		equal("unsupported", len(system.Take().Unsupported), 2)
		r, w, err := os.Pipe()
		check(err)
		fmt.Fprint(w, "piped")
		check(w.Close())
		equal("pipe", string(must(io.ReadAll(r))), "piped")
		check(os.WriteFile(os.DevNull, []byte("lost"), 0))
		equal("effects", system.Take().Unsupported, []string(nil))
	}
	cases["descriptors do not leak"] = func() {
		var highest uintptr
		for range 1000 {
			system.Reset("")
			must(os.Open("canary"))
			must(os.Create("new"))
			_, w, err := os.Pipe()
			check(err)
			highest = max(highest, w.Fd())
		}
		equal("few descriptors", highest < 500, true)
	}
	cases["injected errors"] = func() {
		save := func(buffered bool) error {
			file, err := os.Create("names.txt")
			if err != nil {
				return err
			}
			if !buffered {
				_, err = file.WriteString("ab")
				return errors.Join(err, file.Close())
			}
			w := bufio.NewWriter(file)
			w.WriteString("ab")
			return errors.Join(w.Flush(), file.Close())
		}
		check(save(false))
		names := system.Take().Failable
		equal("failable", names, []string{"close names.txt", "create names.txt", "write names.txt"})
		for _, name := range names {
			var outcomes []string
			for _, buffered := range []bool{false, true} {
				system.Reset(name)
				err := save(buffered)
				refused(name, err)
				outcomes = append(outcomes, fmt.Sprint(err, changes(system.Take())))
			}
			equal("outcomes of "+name, len(slices.Compact(outcomes)), 1)
		}
	}
	cases["the harness's own files"] = func() {
		own := must(system.OpenOwn(filepath.Join(os.Getenv("PRIVATE"), "own"), os.O_RDWR|os.O_CREATE))
		must(own.WriteAt([]byte("really"), 0))
		check(errors.Join(own.Truncate(4), own.Sync(), own.Close()))
		equal("effects", system.Take(), system.Effects{})
		system.Reset("")
		equal("content", read(own.Name()), "real")
	}
	cases["exit"] = func() {
		log.SetFlags(0)
		equal("panic", harnesstest.Call(func() {
			w := bufio.NewWriter(must(os.Create("late")))
			defer w.Flush()
			defer fmt.Print("deferred")
			w.WriteString("never flushed")
			log.Fatal("fatal")
		}), system.Exited{Code: 1})
		effects := system.Take()
		equal("output", effects.Output, "[standard error] fatal\n")
		equal("changes", changes(effects), "late=")
	}
}
