package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/redact"
	"whet.example/whet/internal/base/unit"
	"whet.example/whet/internal/formats/benchlog"
	"whet.example/whet/internal/formats/dump"
	"whet.example/whet/internal/formats/gclog"
	"whet.example/whet/internal/formats/logtext"
	"whet.example/whet/internal/formats/prof"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/formats/unpack"
	"whet.example/whet/internal/measure/run"
	"whet.example/whet/internal/traffic/load"
)

// Content is what one file holds. A log can hold several things.
type Content struct {
	Format   unpack.Format
	Layers   int // of compression
	Profiles []Profile
	GC       [][]gclog.Cycle // by process
	Bench    []byte          // in the standard format
	Failures []benchlog.Failure
	Shards   []byte // the lines in which shards of a load gave their results
	Gaps     []result.Gap
	Err      error // why it holds nothing, as the rest of a sentence
	// Foreign is set if the file is simply something else, which is no fault in a folder.
	Foreign bool
}

// Profile is a profile or a goroutine dump.
type Profile struct {
	*stack.Set
	Cause, Source string // as in dump.Dump
	// Earlier is set if a later one in the same file is of the same kind and process.
	Earlier bool
}

// Read reads a file. Of a trace or an executable, it only tells the format.
func Read(ctx context.Context, f File) *Content {
	if f.Err != nil {
		return &Content{Err: f.Err}
	}
	s, err := unpack.Open(ctx, f.Path)
	if err != nil {
		return &Content{Err: err}
	}
	defer s.Close()
	c := &Content{Format: s.Format, Layers: s.Layers}
	switch s.Format {
	case unpack.Protobuf:
		var set *stack.Set
		set, c.Err = prof.Decode(s.Reader, s.Size)
		if c.Err == nil {
			c.Profiles = []Profile{{Set: set}}
		}
	case unpack.Text:
		c.Err = c.readText(f.Name, s)
	case unpack.Trace, unpack.Executable:
	default:
		c.Foreign, c.Err = true, fault.New("is not a profile, a trace, a log or an archive").Try("check that it is the right file, and that it was copied as binary")
	}
	for _, p := range c.Profiles {
		maskLabels(p.Set)
	}
	return c
}

// maskLabels is for files that whet did not store, and for the runs of earlier releases.
func maskLabels(set *stack.Set) {
	masked := map[stack.Label]stack.Label{}
	for _, labels := range set.LabelSets {
		for i, l := range labels {
			if l.Text == "" {
				continue
			}
			if _, seen := masked[l]; !seen {
				masked[l] = stack.Label{Key: redact.Text(l.Key), Text: redact.Field(l.Key, l.Text)}
			}
			labels[i] = masked[l]
		}
	}
	for i, comment := range set.Comments {
		set.Comments[i] = redact.Output(comment)
	}
}

// Stacks reads a file that is one profile or one dump.
func Stacks(path string) (*stack.Set, error) {
	c := Read(context.Background(), File{Name: path, Path: path})
	if c.Err == nil && len(c.Profiles) == 0 {
		c.Err = errors.New("holds no stacks")
	}
	if c.Err != nil {
		return nil, fault.About(path, c.Err)
	}
	return c.Profiles[slices.IndexFunc(c.Profiles, func(p Profile) bool { return !p.Earlier })].Set, nil
}

func (c *Content) readText(name string, s *unpack.Stream) error {
	var (
		profiles prof.Text
		dumps    dump.Reader
		gc       gclog.Reader
		bench    benchlog.Reader
		shards   load.Reader
		first    string
	)
	err := logtext.Scan(s.Reader, func(l logtext.Line) {
		if first == "" {
			first = l.Text
		}
		profiles.Line(l)
		dumps.Line(l)
		gc.Line(l)
		bench.Line(l)
		shards.Line(l.Text)
	})
	// A log is of use as far as it goes.
	cut := errors.Is(err, unpack.ErrCutShort)
	if err != nil && !cut {
		return err
	}
	texts, err := profiles.End()
	found, dumpErr := dumps.End()
	if err != nil || dumpErr != nil {
		return prof.ErrTooDeep
	}
	partial := func(why string) {
		c.Gaps = append(c.Gaps, result.Gap{What: name, Why: why, Remedy: "copy all of it; collectors and chats cut long messages, and drop lines that come fast"})
	}
	for _, p := range texts {
		if p.Missing > 0 && ((p.Kind != run.Goroutine && p.Kind != run.Leaked) || p.Len() == 0) {
			cut = true
			continue
		} else if p.Missing > 0 {
			partial(fmt.Sprintf("is cut short: %s of its goroutines are missing", unit.Percent(p.Missing)))
		}
		c.Profiles = append(c.Profiles, Profile{Set: p.Set})
	}
	for _, d := range found {
		c.Profiles = append(c.Profiles, Profile{Set: d.Set, Cause: d.Cause, Source: d.Source})
	}
	c.markEarlier()
	for i, d := range found {
		if c.Profiles[len(c.Profiles)-len(found)+i].Earlier {
			continue
		}
		if d.NoStart {
			partial("is cut short: it starts in the middle of a dump, so goroutines are missing")
		} else if d.CutShort {
			partial("is cut short: its last goroutine has no end, so more may be missing")
		} else if d.Broken > 0 {
			partial("lacks lines of the stacks of " + unit.Plural(d.Broken, "goroutine"))
		}
	}
	c.GC, c.Bench = gc.End(), bench.Text()
	if len(benchlog.Parse(c.Bench)) == 0 {
		c.Bench = nil
	} else {
		c.Failures = bench.Failures()
	}
	for _, f := range c.Failures {
		c.Gaps = append(c.Gaps, result.Gap{What: f.Name, Why: "failed in " + name + ", so results are missing", Detail: f.Panic, Remedy: "mend it, and run the benchmarks again"})
	}
	if c.Shards, err = shards.Text(); err != nil {
		return err
	}
	switch empty := len(c.Profiles)+len(c.GC)+len(c.Bench)+len(c.Shards) == 0; {
	case empty && shards.Started:
		return fault.New("is the log of a shard of a load, but has no result").Try("wait until the load has ended, and save the log again; a shard that is killed writes none")
	case empty:
		return c.useless(s.Head, first, cut)
	case cut:
		partial("is cut short, and was read as far as it is whole")
	}
	return nil
}

// markEarlier leaves one profile of each kind and process: the last, unless that is a mere scrap,
// such as one goroutine's stack in an error message.
func (c *Content) markEarlier() {
	type series struct{ kind, source string }
	largest, taken := map[series]int64{}, map[series]bool{}
	for _, p := range c.Profiles {
		key := series{p.Kind, p.Source}
		largest[key] = max(largest[key], p.Sum("goroutine"))
	}
	for i, p := range slices.Backward(c.Profiles) {
		key := series{p.Kind, p.Source}
		scrap := p.Sum("goroutine") == 1 && largest[key] > 1
		c.Profiles[i].Earlier = taken[key] || scrap
		taken[key] = taken[key] || !scrap
	}
}

// useless explains a text that holds no evidence.
func (c *Content) useless(head []byte, first string, cut bool) error {
	start := bytes.ToLower(bytes.ReplaceAll(head, []byte{0}, nil))
	isHTML := bytes.HasPrefix(bytes.TrimLeft(start, " \t\r\n\xef\xbb\xbf\xff\xfe"), []byte("<")) &&
		slices.ContainsFunc([]string{"<!doctype html", "<html", "<head", "<body", "<title", "<a href", "<h1", "<script"}, func(tag string) bool { return bytes.Contains(start, []byte(tag)) })
	switch {
	case cut:
		return unpack.ErrCutShort
	case isHTML:
		return fault.New("is an HTML page, not a profile").Try("a login page, a proxy or the index of /debug/pprof/ answered in its place: " +
			"check the URL and the credentials, or let `whet attach URL` fetch it")
	case first == "":
		return unpack.ErrEmpty
	}
	c.Foreign = true
	if bytes.HasPrefix(bytes.Join(bytes.Fields(start), nil), []byte(`{"load":{`)) {
		return fault.New("is the result of a load that had no --shard, and percentiles cannot be merged").Try("`whet report` shows it alone; to merge loads, give each --shard I/N")
	}
	return fault.New("is text with no profile, goroutine dump, GC log or benchmark result in it").Quote("it starts: " + redact.Shorten(first, 100)).
		Try("if it is a server's error, mend that and fetch it again; otherwise check that it is the right file")
}

// Kinds names what the content is.
func (c *Content) Kinds() (kinds []string) {
	for _, p := range c.Profiles {
		if !slices.Contains(kinds, p.Kind) {
			kinds = append(kinds, p.Kind)
		}
	}
	for kind, has := range map[string]bool{
		run.GCLog: len(c.GC) > 0, run.Benchmarks: len(c.Bench) > 0, run.Shards: len(c.Shards) > 0, run.Trace: c.Format == unpack.Trace, Executable: c.Format == unpack.Executable,
	} {
		if has {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	return kinds
}

// Executable is the kind of a program's binary.
const Executable = "executable"

var nouns = map[string]string{
	run.CPU: "a CPU profile", run.Heap: "a heap profile", run.Alloc: "an allocation profile", run.Mutex: "a mutex profile", run.Block: "a block profile",
	prof.Contention: "a mutex or block profile", run.Goroutine: "a goroutine dump", run.Threads: "a thread profile", prof.Other: "a profile of another kind",
	run.Leaked: "a goroutine leak profile",
	run.GCLog:  "a GC log", run.Benchmarks: "benchmark output", run.Shards: "the result of a load", run.Trace: "an execution trace", Executable: "an executable",
}

// Describe words some kinds, as in "a CPU profile".
func Describe(kinds ...string) string {
	words := make([]string, len(kinds))
	for i, kind := range kinds {
		words[i] = nouns[kind]
		if words[i] == "" {
			words[i] = "a " + kind + " profile"
		}
	}
	return unit.List(words)
}

// Rejects gathers the files that could not be read, so that one bad file does not stop the rest.
type Rejects struct {
	gaps    []result.Gap
	foreign []string
}

// Add notes a file's error.
func (r *Rejects) Add(f File, c *Content) {
	if c.Foreign && !f.Named {
		r.foreign = append(r.foreign, f.Name)
		return
	}
	e := fault.From(c.Err)
	r.gaps = append(r.gaps, result.Gap{What: f.Name, Why: e.Cause, Remedy: e.Remedy, Detail: e.Detail})
}

// Gaps names the bad files.
func (r *Rejects) Gaps() []result.Gap {
	const most = 20
	if len(r.gaps) <= most {
		return r.gaps
	}
	return append(r.gaps[:most:most], result.Gap{What: unit.Plural(len(r.gaps)-most, "more file"), Why: "could not be read", Remedy: "name one to see why"})
}

// Failure is the error for when nothing could be read.
func (r *Rejects) Failure() error {
	if len(r.gaps) > 0 {
		return run.Failure(r.gaps)
	}
	return fault.New("there is no profile, trace, goroutine dump, GC log or benchmark result in %s", unit.Plural(len(r.foreign), "file")).
		Quote(strings.Join(r.foreign[:min(len(r.foreign), 5)], "\n")).Try("check that it is the right folder or archive")
}
