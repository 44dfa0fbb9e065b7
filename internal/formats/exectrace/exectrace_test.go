package exectrace

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/trace"
	"slices"
	"strings"
	"sync"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readAll(t testing.TB, data []byte, each func(*Event)) (Info, error) {
	path := filepath.Join(t.TempDir(), "trace")
	must(t, os.WriteFile(path, data, 0o600))
	return Read(t.Context(), path, func(e *Event) error { each(e); return nil })
}

// story is each goroutine's events in order. Threads' events at one tick may come in either order.
type story struct {
	events map[uint64][]string
	times  map[uint64][]int64
}

func (s *story) add(e *Event) {
	if s.events == nil {
		s.events, s.times = map[uint64][]string{}, map[uint64][]int64{}
	}
	if e.Kind == Release || e.Kind == Sample || e.Kind == Status { // another thread may be changing what these are said to be on
		e.G, e.By, e.P = 0, 0, 0
	}
	text := fmt.Sprint(e.Kind, e.State, e.P, e.By, e.Value, e.Text, e.Message)
	for _, stack := range []*Stack{e.Stack, e.Start} {
		if stack != nil {
			text += fmt.Sprint(stack.Frames)
		}
	}
	s.events[e.G], s.times[e.G] = append(s.events[e.G], text), append(s.times[e.G], e.Time)
}

// agree holds our decoder to the library.
func agree(t *testing.T, data []byte) {
	var ours, theirs story
	info, err := readAll(t, data, ours.add)
	must(t, err)
	must(t, info.Why)
	must(t, readWithLibrary(bytes.NewReader(data), func(e *Event) error { theirs.add(e); return nil }))
	if slices.Sort(ours.events[0]); len(ours.events) != len(theirs.events) || len(ours.events) < 3 {
		t.Fatalf("%d goroutines, and the library has %d", len(ours.events), len(theirs.events))
	}
	slices.Sort(theirs.events[0])
	for g, events := range theirs.events {
		if !slices.Equal(ours.events[g], events) {
			t.Fatalf("goroutine %d:\n%.2000s\n%.2000s", g, strings.Join(ours.events[g], "\n"), strings.Join(events, "\n"))
		}
		for i, time := range theirs.times[g] {
			if off := ours.times[g][i] - time; max(off, -off) > 100 {
				t.Fatalf("goroutine %d, event %d is %d ns off", g, i, off)
			}
		}
	}
}

// WHET_TEST_TRACES may name more, such as those of other Go releases.
func TestRealTraces(t *testing.T) {
	dir := t.TempDir()
	paths, _ := filepath.Glob(os.Getenv("WHET_TEST_TRACES"))
	for _, work := range []string{"everything", "flight"} {
		paths = append(paths, filepath.Join(dir, work))
		if out, err := exec.Command("go", "run", "../../../cmd/whet/testdata/traced", work, filepath.Join(dir, work)).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		t.Run(filepath.Base(path), func(t *testing.T) { agree(t, data) })
	}
	t.Run("cut anywhere", func(t *testing.T) {
		data, err := os.ReadFile(filepath.Join(dir, "everything"))
		must(t, err)
		r, read, refused := rand.New(rand.NewPCG(1, 1)), 0, 0
		for _, n := range append(r.Perm(len(data) - 1)[:40], 5, 15, 16, len(data)-2) {
			switch info, err := readAll(t, data[:n+1], func(*Event) {}); {
			case err != nil && strings.HasPrefix(err.Error(), "is cut short"):
				refused++
			case err == nil && info.Bytes == int64(n+1) && info.Lost > 0 && info.Lost < info.Bytes && fmt.Sprint(info.Why) == "is cut short":
				read++
			default:
				t.Errorf("%d of %d bytes: %+v, %v", n+1, len(data), info, err)
			}
		}
		if read == 0 || refused == 0 {
			t.Errorf("%d were read in part, and %d refused", read, refused)
		}
	})
}

func smallTrace(t testing.TB) []byte {
	var b bytes.Buffer
	must(t, trace.Start(&b))
	var wg sync.WaitGroup
	c := make(chan int)
	wg.Go(func() { trace.WithRegion(t.Context(), "r", func() { <-c }) })
	c <- 1
	wg.Wait()
	trace.Stop()
	return b.Bytes()
}

func TestANewerFormatSaysSo(t *testing.T) {
	_, err := readAll(t, append([]byte("go 1.31"), smallTrace(t)[7:]...), func(*Event) {})
	if !strings.Contains(fmt.Sprint(err), "Go 1.31, which is newer") {
		t.Error(err)
	}
}
