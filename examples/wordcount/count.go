package main

import (
	"errors"
	"io"
	"os"
)

// Counts is the size of a text. A word is a run of bytes that are not ASCII white space.
type Counts struct {
	Lines, Words, Bytes int
}

func countFile(name string) (Counts, error) {
	f, err := os.Open(name)
	if err != nil {
		return Counts{}, err
	}
	defer func() { _ = f.Close() }()
	return count(f)
}

func count(r io.Reader) (Counts, error) {
	var c Counts
	inWord := false
	for {
		b, err := readbyte(r)
		if errors.Is(err, io.EOF) {
			return c, nil
		}
		if err != nil {
			return c, err
		}
		c.Bytes++
		if b == '\n' {
			c.Lines++
		}
		if !inWord && !isSpace(b) {
			c.Words++
		}
		inWord = !isSpace(b)
	}
}

func readbyte(r io.Reader) (byte, error) {
	var buf [1]byte
	_, err := io.ReadFull(r, buf[:])
	return buf[0], err
}

func isSpace(b byte) bool {
	return b == ' ' || ('\t' <= b && b <= '\r')
}
