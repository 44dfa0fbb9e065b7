// Package dump reads the goroutine dumps that Go prints.
package dump

import (
	"regexp"
	"strconv"
	"strings"

	"whet.example/whet/internal/stack"
)

// Goroutine is one goroutine of a dump, or several with one stack.
type Goroutine struct {
	Count   int64
	State   string        // such as "chan receive"; empty if it is not known
	Frames  []stack.Frame // innermost first
	Creator stack.Frame   // the go statement, if it is known
}

var (
	header   = regexp.MustCompile(`^goroutine \d+ [^\[]*\[([^,\]]*).*\]:$`)
	position = regexp.MustCompile(`^\t(.+?):(\d+)(?: \+0x[0-9a-f]+)?(?: fp=.*)?$`)
)

// Parse reads the form with one block for each goroutine, and passes over any other line.
func Parse(text string) []Goroutine {
	var all []Goroutine
	call := ""
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if strings.HasPrefix(line, "goroutine ") {
			if m := header.FindStringSubmatch(line); m != nil {
				all, call = append(all, Goroutine{Count: 1, State: m[1]}), ""
				continue
			}
		}
		if !strings.HasPrefix(line, "\t") || len(all) == 0 {
			call = line
			continue
		}
		if m := position.FindStringSubmatch(line); m != nil {
			number, _ := strconv.Atoi(m[2]) // too large a number is as good as none
			all[len(all)-1].add(call, stack.Frame{File: m[1], Line: number})
		}
		call = ""
	}
	return all
}

func (g *Goroutine) add(call string, f stack.Frame) {
	if g.Creator.Function != "" {
		return // what follows is the stacks of its ancestors
	}
	if creator, ok := strings.CutPrefix(call, "created by "); ok {
		f.Function, _, _ = strings.Cut(creator, " in goroutine ")
		g.Creator = f
	} else if open := strings.LastIndexByte(call, '('); open > 0 {
		f.Function = call[:open]
		g.Frames = append(g.Frames, f)
	}
}
