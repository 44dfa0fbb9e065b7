// Package outfile writes the files that a user names, and refuses to replace a file of another kind.
package outfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"regexp"

	"whet.example/whet/internal/base/edit"
	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/formats/unpack"
)

// Earlier recognises, by its start, a file that a flag wrote before. Only such a file is replaced:
// in `whet report -o cpu.pprof`, the profile was meant to be read.
type Earlier func(head []byte) bool

// StartsWith ignores white space, which an editor or a formatter may have changed.
func StartsWith(starts ...string) Earlier {
	return func(head []byte) bool {
		head = bytes.Join(bytes.Fields(head), nil)
		for _, start := range starts {
			if bytes.HasPrefix(head, []byte(start)) {
				return true
			}
		}
		return false
	}
}

// Contains recognises a file with this start, and with the mark in its head.
func Contains(start, mark string) Earlier {
	return func(head []byte) bool { return StartsWith(start)(head) && bytes.Contains(head, []byte(mark)) }
}

// These recognise what whet writes.
var (
	IsPage     = Contains("<!doctypehtml>", `<meta name="generator" content="whet">`)
	IsTimeline = Contains("{", `"traceEvents"`)
	IsSVG      = Contains("<svg", `font-family="ui-monospace,Menlo,Consolas,`)
	IsDOT      = StartsWith("digraphwhet{")
)

// foldedLine is calls joined by semicolons, or one qualified function, and then a value.
var foldedLine = regexp.MustCompile(`^\S+[.;]\S.* -?\d+\r?\n$`)

// IsFolded recognises folded stacks.
func IsFolded(head []byte) bool {
	for line := range bytes.Lines(head) {
		isCut := len(head) == headOfOutput && !bytes.HasSuffix(line, []byte("\n"))
		if !foldedLine.Match(line) && (!isCut || !bytes.Contains(head, []byte(";"))) {
			return false
		}
	}
	return true
}

const headOfOutput = 64 << 10

// Check fails, before the slow work, if a flag's file could not be written or holds something else.
func Check(flag, path string, isEarlier Earlier) error {
	if fspath.IsDir(path) {
		return fault.New("cannot write %s: it is a folder", path).Try("name a file after %s", flag)
	}
	if hasContent(path) && !isEarlier(readHead(path)) {
		return fault.New("%s would replace %s, which is another kind of file", flag, path).Try("name another file for %s to write, or remove this one", flag)
	}
	return CheckWritable(path)
}

func hasContent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

// readHead returns the start of a file, unpacked. What cannot be read is a zero byte, which no output starts with.
func readHead(path string) []byte {
	if s, err := unpack.Open(context.Background(), path); err == nil {
		defer s.Close()
		if head, err := io.ReadAll(io.LimitReader(s, headOfOutput)); err == nil {
			return head
		}
	}
	return []byte{0}
}

// CheckWritable fails if the file could not be written.
func CheckWritable(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil // a pipe or a device is written in place
	}
	return explainOutput(path, edit.CheckWritable(path))
}

func explainOutput(path string, err error) error {
	if err == nil || fault.IsDiskFull(err) {
		return err
	}
	return fault.New("cannot write %s: %v", path, cmp.Or(errors.Unwrap(err), err)).Try("name a file in a folder that exists, and that you can write to")
}

// ErrOverwrite refuses an output that is one of the job's inputs.
func ErrOverwrite(output string) error {
	return fault.New("%s is one of the files to read, and would be lost", output).Try("write to another name, outside any folder that you named")
}

// Write writes a file that the user named, whole or not at all, and returns its size.
func Write(path string, write func(io.Writer) error) (int64, error) {
	return WriteWith(edit.Stream, path, write)
}

// WriteWith is Write with another way to replace the file.
func WriteWith(replace func(string, func(io.Writer) error) error, path string, write func(io.Writer) error) (int64, error) {
	if err := replace(path, write); err != nil {
		return 0, explainOutput(path, err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
