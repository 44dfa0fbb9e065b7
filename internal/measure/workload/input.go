package workload

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/term"
)

// Input is whet's standard input, for a program that may run more than once.
type Input struct {
	File *os.File
	// Spool is a folder in which to keep what the first run is given, for the later ones.
	// Without it, the first run gets File itself.
	Spool string

	used   bool
	offset int64
}

// open returns the standard input of one run. Only a run that the user watches gets a terminal.
func (in *Input) open(watched bool) (f *os.File, done func(), err error) {
	first := !in.used
	in.used = true
	info, err := in.File.Stat()
	switch {
	case err == nil && term.IsTerminal(int(in.File.Fd())) && watched:
		return in.File, func() {}, nil
	case err != nil, info.Mode()&os.ModeCharDevice != 0:
		return closing(os.Open(os.DevNull))
	case info.Mode().IsRegular() && first:
		in.offset, err = in.File.Seek(0, io.SeekCurrent)
		return in.File, func() {}, err
	case info.Mode().IsRegular():
		_, err = in.File.Seek(in.offset, io.SeekStart)
		return in.File, func() {}, err
	case in.Spool == "":
		return in.File, func() {}, nil
	case first:
		return in.tee()
	}
	return closing(os.Open(filepath.Join(in.Spool, "stdin")))
}

func closing(f *os.File, err error) (*os.File, func(), error) {
	return f, func() { _ = f.Close() }, err
}

// tee passes the input on as it comes. Reading it all first would hang on a pipe that nobody closes.
func (in *Input) tee() (*os.File, func(), error) {
	spool, err := os.Create(filepath.Join(in.Spool, "stdin"))
	if err != nil {
		return nil, nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, spool.Close())
	}
	go func() {
		_, _ = io.Copy(io.MultiWriter(spool, w), in.File) // it fails once the run is over
		_ = w.Close()
	}()
	return r, func() { _, _ = r.Close(), spool.Close() }, nil
}
