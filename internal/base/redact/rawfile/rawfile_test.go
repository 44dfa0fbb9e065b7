package rawfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/pprof"
	runtimetrace "runtime/trace"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"golang.org/x/exp/trace"

	"whet.example/whet/internal/base/redact"
)

const secret = "made-up-7Hq2"

func init() { redact.Also(secret) }

func masked(t testing.TB, content []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := Copy(&out, bufio.NewReader(bytes.NewReader(content))); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func goroutines(debug int, labels ...string) []byte {
	var b bytes.Buffer
	pprof.Do(context.Background(), pprof.Labels(labels...), func(context.Context) { _ = pprof.Lookup("goroutine").WriteTo(&b, debug) })
	return b.Bytes()
}

func TestProfilesLoseOnlyTheSecretsInTheirLabels(t *testing.T) {
	original := goroutines(0, "url", "/a?x="+secret, "password", "unknown-1", "route", "/items", "token", "goroutine")
	before, err := profile.ParseData(original)
	if err != nil {
		t.Fatal(err)
	}
	after, err := profile.ParseData(masked(t, original))
	if err != nil {
		t.Fatal(err)
	}
	want := strings.NewReplacer(secret, redact.Mask, "unknown-1", redact.Mask).Replace(before.String())
	if got := after.String(); got != want || !strings.Contains(got, "route:[/items]") {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if clean := goroutines(0, "route", "/items"); !bytes.Equal(masked(t, clean), clean) {
		t.Error("a profile with no secret was rewritten")
	}
}

func TestDumpsLoseOnlyTheSecretsInTheirLabels(t *testing.T) {
	const stack = "\nmain.token({0x1, 0x2})\n\t/src/token.go:3 +0x1\n"
	for _, dump := range []string{
		string(goroutines(1, "a", secret, "route", "/x")),
		`goroutine 7 [select labels:{"a": "` + secret + `", "route": "/x"}]:` + stack,
		`goroutine 7 [chan receive] {a: "` + secret + `", route: "/x"}:` + stack,
	} {
		if got := string(masked(t, []byte(dump))); got != strings.ReplaceAll(dump, secret, redact.Mask) || got == dump {
			t.Errorf("got %s", got)
		}
	}
	if got := string(masked(t, []byte("goroutine 7 [select] {pw: abc, n: 1}:\n"))); got != "goroutine 7 [select] {pw: \"[redacted]\", n: 1}:\n" {
		t.Errorf("got %s", got)
	}
}

func record(t testing.TB) []byte {
	var b bytes.Buffer
	if err := runtimetrace.Start(&b); err != nil {
		t.Skip(err)
	}
	ctx, task := runtimetrace.NewTask(context.Background(), "job "+secret)
	runtimetrace.WithRegion(ctx, "dial x://me:unknown-1@db", func() {
		runtimetrace.Log(ctx, "note", "kept "+secret)
		runtimetrace.Log(ctx, "long", strings.Repeat("word ", 203)+secret) // the runtime cuts this one
		runtimetrace.Log(ctx, "cookie", "a=unknown-2")
		for i := range 20000 { // whose masks overfill their batch
			runtimetrace.Log(ctx, "pw", fmt.Sprint(i))
		}
	})
	task.End()
	runtimetrace.Stop()
	return b.Bytes()
}

// events reads a trace with Go's own reader.
func events(t *testing.T, content []byte) (skeleton, words []string) {
	r, err := trace.NewReader(bytes.NewReader(content))
	for err == nil {
		var e trace.Event
		if e, err = r.ReadEvent(); err != nil {
			break
		}
		skeleton = append(skeleton, fmt.Sprint(e.Kind(), e.Time(), e.Goroutine(), slices.Collect(e.Stack().Frames())))
		switch e.Kind() {
		case trace.EventTaskBegin:
			words = append(words, e.Task().Type)
		case trace.EventRegionBegin:
			words = append(words, e.Region().Type)
		case trace.EventLog:
			words = append(words, e.Log().Category+": "+e.Log().Message)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return skeleton, slices.Compact(words)
}

func TestTracesLoseOnlyTheProgramsSecrets(t *testing.T) {
	original := record(t)
	before, _ := events(t, original)
	after, words := events(t, masked(t, original))
	want := []string{"job [redacted]", "dial x://me:[redacted]@db", "note: kept [redacted]", "long: " + strings.Repeat("word ", 203) + "...", "cookie: [redacted]", "pw: [redacted]"}
	if !slices.Equal(before, after) || !slices.Equal(words, want) {
		t.Errorf("%d events became %d, with %.80q", len(before), len(after), words[:min(len(words), 10)])
	}
	for length := len(original) - 1; length > 0; length = length * 4 / 5 {
		if got := masked(t, original[:length]); bytes.Contains(got, []byte("made-up")) || bytes.Contains(got, []byte("unknown-1")) {
			t.Errorf("cut to %d bytes, it keeps a secret", length)
		}
	}
}

func TestTracesFromBeforeGo122(t *testing.T) {
	text := func(s string) string { return string(appendSized(nil, s)) }
	build := func(name, message string) string {
		return "go 1.21 trace\x00\x00\x00" + "\x41\x00\x09" + // a batch
			"\x25\x01" + text(name) + "\x25\x02" + text("token") + "\x25\x03" + text("main."+secret) + // strings
			"\xed\x05\x01\x01\x00\x01\x00" + "\xf0\x04\x01\x01\x02\x00" + text(message) // a task and a log
	}
	if got := string(masked(t, []byte(build("job "+secret, "abc")))); got != build("job "+redact.Mask, redact.Mask) {
		t.Errorf("got %q", got)
	}
}

func FuzzCopy(f *testing.F) {
	f.Add(goroutines(0, "a", secret))
	f.Add([]byte("go 1.26 trace\x00\x00\x00\x01\x01\x01\x01\x05\x04\x05\x01\x01a\x34"))
	f.Add([]byte("go 1.21 trace\x00\x00\x00\x25\x01\x01a\xf0\x04\x01\x01\x01\x00\x01b"))
	f.Fuzz(func(t *testing.T, content []byte) {
		format := func(b []byte) Format { return FormatOf(bufio.NewReader(bytes.NewReader(b))) }
		if format(masked(t, content)) != format(content) {
			t.Error("its format changed")
		}
	})
}
