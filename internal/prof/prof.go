// Package prof reads pprof files into weighted stacks.
package prof

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/google/pprof/profile"

	"whet.example/whet/internal/stack"
)

// Largest bounds a profile's unpacked size, far above any real one.
const Largest = 1 << 30

func parse(data []byte) (*profile.Profile, error) {
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		unpacked, err := gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			data, err = io.ReadAll(io.LimitReader(unpacked, Largest))
		}
		if err != nil {
			return nil, err
		}
	}
	p, err := profile.ParseUncompressed(data)
	if err == nil {
		err = p.CheckValid()
	}
	return p, err
}

func open(path string) (*profile.Profile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(data) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	p, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged or cut short: %w", path, err)
	}
	return p, nil
}

// Read parses the profile at path.
func Read(path string) (*stack.Set, error) {
	p, err := open(path)
	if err != nil {
		return nil, err
	}
	return toSet(p), nil
}

// Parse parses a profile.
func Parse(data []byte) (*stack.Set, error) {
	p, err := parse(data)
	if err != nil {
		return nil, err
	}
	return toSet(p), nil
}

func toSet(p *profile.Profile) *stack.Set {
	set := &stack.Set{Samples: make([]stack.Sample, len(p.Sample))}
	for _, t := range p.SampleType {
		set.Types = append(set.Types, t.Type)
	}
	for _, f := range p.Function {
		set.Functions = append(set.Functions, stack.Frame{Function: f.Name, File: f.Filename, Line: int(f.StartLine)})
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
	return set
}

// Join merges profiles of one kind into a pprof file, leaving out any that cannot be read.
// It returns nil if none can.
func Join(paths []string) ([]byte, error) {
	var joined *profile.Profile
	for batch := range slices.Chunk(paths, 64) {
		var parts []*profile.Profile
		if joined != nil {
			parts = append(parts, joined)
		}
		for _, path := range batch {
			if p, err := open(path); err == nil {
				parts = append(parts, p)
			}
		}
		if len(parts) > 0 {
			var err error
			if joined, err = profile.Merge(parts); err != nil {
				return nil, err
			}
		}
	}
	if joined == nil {
		return nil, nil
	}
	var b bytes.Buffer
	err := joined.Write(&b)
	return b.Bytes(), err
}
