//go:build slow && unix

package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/measure/fixture"
)

// goTool returns the path of one of Go's tools, so that the go command's own start is not counted.
func goTool(t testing.TB, name string) string {
	return strings.TrimSpace(string(output(t, "", "go", "tool", "-n", name)))
}

// figures maps the name of each row, line or call to its values.
type figures map[string][2]int64

func (f figures) add(name string, flat, cum int64) {
	if flat != 0 || cum != 0 {
		f[name] = [2]int64{f[name][0] + flat, f[name][1] + cum}
	}
}

func ourFigures(t *testing.T, dir string, args ...string) figures {
	var v result.View
	fixture.Must(t, json.Unmarshal(output(t, dir, slices.Concat([]string{"whet"}, args, []string{"--json"})...), &v))
	f := figures{}
	for _, r := range v.Rows {
		f.add(strings.TrimSpace(strings.TrimSuffix(fmt.Sprintf("%s %s:%d", r.Function, r.File, r.Line), ":0")), r.Flat, r.Cum)
	}
	for _, l := range v.Listings {
		for _, line := range l.Lines {
			f.add(fmt.Sprint(l.Function, ":", line.Line), line.Flat, line.Cum)
		}
	}
	for _, n := range v.Neighbours {
		f.add(n.Function, n.Flat, n.Cum)
		for i, edges := range [][]result.Edge{n.Callers, n.Callees} {
			for _, e := range edges {
				f.add(fmt.Sprint(n.Function, " ", i, " ", e.Function, map[bool]string{true: " (inline)"}[e.Inlined]), e.Value, 0)
			}
		}
	}
	if v.Profile.Base == nil {
		f.add("total", v.Profile.Total, 0)
	}
	return f
}

const value, share = `\s*(\.|-?\d+)[a-zB]*`, `\s+\S+%`

var (
	topRow   = regexp.MustCompile(`^` + value + share + share + value + share + `\s+(?:\| )?(.*?)(?: \((?:partial-)?inline\))?$`)
	listRow  = regexp.MustCompile(`^` + value + ` ` + value + `\s+(\d+):`)
	edgeRow  = regexp.MustCompile(`^` + value + share + ` \|\s+(.*)$`)
	totalRow = regexp.MustCompile(`(?:% of|^Total:) (\d+)`)
)

func pprofFigures(t *testing.T, pprof, dir string, args ...string) figures {
	f, function, callers := figures{}, "", map[string]int64{}
	number := func(text string) int64 { n, _ := strconv.ParseInt(text, 10, 64); return n }
	text := output(t, dir, slices.Concat([]string{pprof, "-symbolize=none", "-nodefraction=0", "-edgefraction=0"}, args)...)
	for line := range strings.SplitSeq(string(text), "\n") {
		if m := topRow.FindStringSubmatch(line); m != nil {
			function = m[3]
			f.add(function, number(m[1]), number(m[2]))
			for caller, n := range callers {
				f.add(function+" 0 "+caller, n, 0)
			}
			clear(callers)
		} else if m := edgeRow.FindStringSubmatch(line); m != nil && function == "" {
			callers[m[2]] = number(m[1])
		} else if m != nil {
			f.add(function+" 1 "+m[2], number(m[1]), 0)
		} else if m := listRow.FindStringSubmatch(line); m != nil {
			f.add(function+":"+m[3], number(m[1]), number(m[2]))
		} else if m := totalRow.FindStringSubmatch(line); m != nil && !slices.Contains(args, "-base") {
			f.add("total", number(m[1]), 0)
		} else if strings.HasPrefix(line, "ROUTINE") {
			function = strings.Fields(line)[2]
		} else if strings.HasPrefix(line, "-----") {
			function = ""
		}
	}
	return f
}

// profiles fills a folder with real profiles of every kind, and invented ones with their source.
func profiles(t *testing.T) string {
	dir := t.TempDir()
	output(t, "", "go", "build", "-o", dir, "./testdata/shop")
	output(t, dir, filepath.Join(dir, "shop"))
	fixture.Must(t, os.Mkdir(filepath.Join(dir, "app"), 0o755))
	for i := range 8 {
		fixture.Must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("odd", i)), fixture.Encode(fixture.Invent(uint64(i), fixture.Shape{Samples: 400, Functions: 40, Depth: 12, Odd: true})), 0o644))
		fixture.Must(t, os.WriteFile(filepath.Join(dir, "app", fmt.Sprintf("f%d.go", i)), bytes.Repeat([]byte("//\n"), 60), 0o644))
	}
	return dir
}

func TestFiguresEqualPprofs(t *testing.T) {
	t.Parallel()
	dir, pprof := profiles(t), goTool(t, "pprof")
	units := map[string]string{"cpu": "ns", "delay": "ns", "alloc_space": "B", "inuse_space": "B"}
	toPprof := strings.NewReplacer("--label", "-tagfocus", "--ignore-label", "-tagignore", "--", "-")
	for _, c := range [][2]string{
		{"cpu", "cpu.prof"}, {"samples", "--label route=/fib cpu.prof"}, {"cpu", "--focus receipt --ignore Itoa --hide ^runtime cpu.prof"},
		{"inuse_space", "later-heap.prof"}, {"inuse_objects", "--base heap.prof later-heap.prof"}, {"alloc_space", "allocs.prof later-heap.prof"}, {"alloc_objects", "--label bytes=1kb: allocs.prof"},
		{"delay", "mutex.prof"}, {"contentions", "mutex.prof"}, {"delay", "block.prof"}, {"goroutine", "goroutine.prof"}, {"threadcreate", "threadcreate.prof"},
		{"cpu", "odd0"}, {"cpu", "--focus Do1 --hide T[12] odd1"}, {"cpu", "--ignore f3.go --ignore-label route=r1,r2 odd2"}, {"samples", "--base odd3 odd4"},
	} {
		t.Run(c[0]+" "+c[1], func(t *testing.T) {
			t.Parallel()
			for _, view := range [][2]string{
				{"top", "-top"}, {"top --by line", "-top -lines"}, {"top --by file", "-top -files"}, {"peek .", "-peek ."}, {`list ^main\.|app/ --no-compiler`, `-list ^main\.|app/`},
			} {
				if c[0] == "threadcreate" && view[0][0] != 't' { // Go gives it no stacks
					continue
				}
				ours := ourFigures(t, dir, strings.Fields(view[0]+" --type "+c[0]+" "+c[1])...)
				theirs := pprofFigures(t, pprof, dir, strings.Fields(view[1]+" -sample_index "+c[0]+" -unit "+cmp.Or(units[c[0]], "count")+" "+toPprof.Replace(c[1]))...)
				for name := range theirs {
					if view[1] == "-top -files" { // pprof has a row for each function of a file, so only flat adds up
						ours[name], theirs[name] = [2]int64{ours[name][0]}, [2]int64{theirs[name][0]}
					}
				}
				if len(theirs) == 0 || !maps.Equal(ours, theirs) {
					maps.DeleteFunc(ours, func(name string, values [2]int64) bool {
						same := theirs[name] == values
						if same {
							delete(theirs, name)
						}
						return same
					})
					t.Errorf("%s: only ours: %.500s\nonly pprof's: %.500s", view[0], fmt.Sprint(ours), fmt.Sprint(theirs))
				}
			}
		})
	}
	t.Run("export", func(t *testing.T) {
		output(t, dir, "whet", "export", "--hide", "T1", "--label", "route=r[12]", "odd5", "odd6", "--base", "odd7", "-o", "out.pb.gz")
		ours, theirs := ourFigures(t, dir, "peek", ".", "--hide", "T1", "--label", "route=r[12]", "odd5", "odd6", "--base", "odd7"), pprofFigures(t, pprof, dir, "-peek", ".", "-unit", "ns", "out.pb.gz")
		if delete(theirs, "total"); len(ours) < 50 || !maps.Equal(ours, theirs) {
			t.Error("pprof reads other figures from the export")
		}
	})
	t.Run("text", func(t *testing.T) {
		for _, c := range [][2]string{{"heap", "alloc_space"}, {"mutex", "delay"}, {"block", "contentions"}, {"goroutine", "goroutine"}} {
			text, binary := ourFigures(t, dir, "top", "--type", c[1], c[0]+".txt"), ourFigures(t, dir, "top", "--type", c[1], c[0]+".prof")
			name := map[string]string{"heap": "main.receipt", "goroutine": "main.waitForPrice"}[c[0]]
			if name = cmp.Or(name, "main.hold"); text[name][1] != binary[name][1] || text[name][1] == 0 {
				t.Errorf("%s has %v as text, and %v as protobuf", name, text[name], binary[name])
			}
		}
	})
}
