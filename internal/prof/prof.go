// Package prof reads pprof files into weighted stacks.
package prof

import (
	"fmt"
	"os"

	"github.com/google/pprof/profile"

	"whet.example/whet/internal/stack"
)

// Read parses the profile at path.
func Read(path string) (*stack.Set, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(data) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	p, err := profile.ParseData(data)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged or cut short: %w", path, err)
	}
	set := &stack.Set{Samples: make([]stack.Sample, len(p.Sample))}
	for _, t := range p.SampleType {
		set.Types = append(set.Types, t.Type)
	}
	for i, s := range p.Sample {
		frames := make([]stack.Frame, 0, len(s.Location))
		for _, location := range s.Location {
			for _, line := range location.Line {
				if f := line.Function; f != nil {
					frames = append(frames, stack.Frame{Function: f.Name, File: f.Filename, Line: int(line.Line)})
				}
			}
		}
		set.Samples[i] = stack.Sample{Frames: frames, Values: s.Value}
	}
	return set, nil
}
