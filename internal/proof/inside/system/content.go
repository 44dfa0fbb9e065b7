package system

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"syscall"
	"time"

	"whet.example/whet/internal/proof/inside/hook"
	"whet.example/whet/internal/proof/inside/oshook"
)

func (in *inode) size() int64 { return in.sourceSize + int64(len(in.data)) }

func (in *inode) closeReader() {
	if in.reader != nil {
		_ = in.reader.Close() // It was only read.
		in.reader = nil
		delete(files.readers, in)
	}
}

func (in *inode) openReader() error {
	const maxReaders = 64
	if in.reader != nil {
		return nil
	}
	if len(files.readers) >= maxReaders {
		for other := range files.readers {
			other.closeReader()
		}
	}
	reader, err := openReal(in.source, os.O_RDONLY)
	if err != nil {
		return bare(err)
	}
	if files.readers == nil {
		files.readers = map[*inode]bool{}
	}
	in.reader, files.readers[in] = reader, true
	return nil
}

// readAt returns io.EOF only if it read nothing.
func (in *inode) readAt(p []byte, at int64) (int, error) {
	n := 0
	// An unchanged file is read to its real end, since those of the kernel give their size as zero.
	unchanged := in.source != "" && !in.changed
	if unchanged || at < in.sourceSize {
		part := p
		if !unchanged {
			part = p[:min(int64(len(p)), in.sourceSize-at)]
		}
		err := in.openReader()
		if err == nil {
			n, err = in.reader.ReadAt(part, at)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return n, bare(err)
		}
	}
	if next := at + int64(n) - in.sourceSize; next >= 0 && next < int64(len(in.data)) {
		n += copy(p[n:], in.data[next:])
	}
	if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return n, nil
}

func reserve(bytes int64) error {
	if bytes > maxBytes-files.bytes {
		return tooMuch("writing so much to files", syscall.ENOSPC)
	}
	files.bytes += bytes
	return nil
}

// load moves the part that is in the real file into data.
func (in *inode) load() error {
	if in.sourceSize == 0 {
		return nil
	}
	if err := reserve(in.sourceSize); err != nil {
		return err
	}
	start := make([]byte, in.sourceSize)
	if _, err := in.readAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	in.closeReader()
	in.data, in.source, in.sourceSize = append(start, in.data...), "", 0
	return nil
}

func (in *inode) truncate(size int64) error {
	switch {
	case size < 0:
		return syscall.EINVAL
	case size <= in.sourceSize:
		in.sourceSize, in.data = size, nil
	case size <= in.size():
		in.data = in.data[:size-in.sourceSize]
	default:
		if err := reserve(size - in.size()); err != nil {
			return err
		}
		in.data = append(in.data, make([]byte, size-in.size())...)
	}
	in.changed, in.modified = true, modelTime()
	return nil
}

func (in *inode) writeAt(p []byte, at int64) error {
	if at < in.sourceSize {
		if err := in.load(); err != nil {
			return err
		}
	}
	if err := in.truncate(max(in.size(), hook.Later(at, int64(len(p))))); err != nil {
		return err
	}
	copy(in.data[at-in.sourceSize:], p)
	return nil
}

// describe returns a path's state for Take. n is nil if nothing is there.
func describe(path string, n *node) File {
	const maxLoaded = 1 << 20
	file := File{Path: portablePath(path), Removed: n == nil}
	if n == nil {
		return file
	}
	file.Mode = uint32(n.mode)
	switch {
	case !n.mode.IsRegular():
		file.Content = Portable(n.target)
	case n.sourceSize > maxLoaded || n.load() != nil:
		file.Content = Portable(fmt.Sprintf("[the first %d bytes of %s]%s", n.sourceSize, n.source, n.data))
	default:
		file.Content = Portable(string(n.data))
	}
	return file
}

// touch remembers how a path is before it first changes. n is what is there.
func touch(path string, n *node) {
	if _, done := files.before[path]; done {
		return
	}
	if files.before == nil {
		files.before = map[string]File{}
	}
	files.before[path] = describe(path, n)
}

// change is called before a node's content or mode changes.
func (n *node) change() {
	if n.attached() {
		touch(n.path(), n)
	}
	n.changed = true
}

func takeFiles() []File {
	for _, h := range files.opened {
		if !h.closed {
			noteOnce(Request{Text: "leaves " + h.label + " open", Leak: true})
		}
	}
	var changed []File
	for path, before := range files.before {
		n, _ := find(path, false) // If its folder is gone, so is it.
		if now := describe(path, n); now != before {
			changed = append(changed, now)
		}
	}
	files.before, files.opened = nil, nil
	return changed
}

// info is a file's state at one moment.
type info struct {
	name     string
	size     int64
	mode     fs.FileMode
	modified time.Time
	inode    *inode
}

func (in *inode) info(name string) fs.FileInfo {
	return info{name, in.size(), in.mode, in.modified, in}
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return i.mode }
func (i info) ModTime() time.Time { return i.modified }
func (i info) IsDir() bool        { return i.mode.IsDir() }
func (i info) Identity() any      { return i.inode }

// Sys gives a file that is not real a blank value of the usual type, since callers assert that type.
func (i info) Sys() any {
	if i.inode.sys != nil {
		return i.inode.sys
	}
	root, err := oshook.Lstat(string(os.PathSeparator))
	if err != nil {
		return nil
	}
	return reflect.New(reflect.TypeOf(root.Sys()).Elem()).Interface()
}
