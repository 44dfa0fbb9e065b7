package system

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"whet.example/whet/internal/proof/inside/oshook"
)

// handle is an open file of the model. It holds no descriptor.
type handle struct {
	label  string // its name in effects
	flag   int
	closed bool

	// A handle on a device or a pipe has no node.
	node     *node
	script   int    // the one whose tree holds node
	path     string // of node, when it was opened
	position int64
	unlisted []fs.FileInfo // of a folder; nil until it is first listed

	// output is set if writes go to Output, under the label.
	output bool
	// generate, if not nil, is what a device gives. Any other is at its end.
	generate func(p []byte)
}

// device returns a handle on one of the few devices that can be stood in for, or nil.
func device(name string) *handle {
	h := &handle{label: filepath.ToSlash(filepath.Clean(name)), flag: os.O_RDWR}
	switch h.label {
	case os.DevNull, "/dev/stdin":
	case "/dev/stdout":
		h.label, h.output = stdout, true
	case "/dev/stderr":
		h.label, h.output = stderr, true
	case "/dev/urandom", "/dev/random":
		h.generate = randomBytes
	case "/dev/zero":
		h.generate = func(p []byte) { clear(p) }
	default:
		return nil
	}
	return h
}

// consumed reports whether a path is among the kernel's regular files whose reading can block, or takes away what is read.
func consumed(path string) bool {
	return path == "/proc/kmsg" || strings.HasPrefix(path, "/sys/kernel/debug/") || strings.HasPrefix(path, "/sys/kernel/tracing/")
}

func (h *handle) writable() bool { return h.flag&(os.O_WRONLY|os.O_RDWR) != 0 }

func (model) Open(name string, flag int, perm fs.FileMode) (oshook.File, error) {
	if h := device(name); h != nil {
		return h, nil
	}
	lock()
	defer mu.Unlock()
	if exited {
		return device(os.DevNull), nil
	}
	exclusive := flag&os.O_CREATE != 0 && flag&os.O_EXCL != 0
	at, err := locate(name, !exclusive)
	if err != nil {
		return nil, err
	}
	n := at.node
	h := &handle{label: portablePath(at.path()), flag: flag, script: Script(), path: at.path()}
	verb := "open"
	if h.writable() || flag&os.O_CREATE != 0 {
		verb = "create"
	}
	switch {
	case n == nil && flag&os.O_CREATE == 0:
		return nil, syscall.ENOENT
	case n == nil && os.IsPathSeparator(name[len(name)-1]):
		return nil, syscall.EISDIR
	case n == nil:
	case exclusive:
		return nil, syscall.EEXIST
	case n.mode.IsDir() && verb == "create":
		return nil, syscall.EISDIR
	case device(n.source) != nil:
		return device(n.source), nil
	case !n.mode.IsDir() && !n.mode.IsRegular(), consumed(n.source):
		addName(&noted.Unsupported, "the use of "+h.label+", which is not a regular file")
		return nil, syscall.EPERM
	case h.writable() && n.mode&0o200 == 0:
		return nil, syscall.EACCES
	}
	if fails(verb + " " + h.label) {
		return nil, errInjected
	}
	switch {
	case n == nil:
		n, err = at.create(newInode(perm.Perm()))
	case h.writable() && flag&os.O_TRUNC != 0:
		n.change()
		err = n.truncate(0)
	case !h.writable() && n.mode.IsRegular() && n.source != "":
		err = n.openReader()
	}
	if err != nil {
		return nil, err
	}
	h.node = n
	if len(files.opened) >= maxNames {
		files.opened = slices.DeleteFunc(files.opened, func(h *handle) bool { return h.closed })
	}
	if len(files.opened) < maxNames {
		files.opened = append(files.opened, h)
	}
	return h, nil
}

// Earlier gives each script a fresh handle. It works even if the file has been closed, as the tests that made a
// real receiver will have done.
func (model) Earlier(file oshook.Earlier) oshook.File {
	lock()
	defer mu.Unlock()
	if h := files.earlier[file]; h != nil {
		return h
	}
	h := device(file.Name())
	if h == nil {
		h = &handle{label: destinationOf(file), flag: os.O_RDWR, output: true, script: Script()}
		if file.Appends() {
			h.flag |= os.O_APPEND
		}
		if h.label != stdout && h.label != stderr {
			h.node, h.position = nodeOf(file), file.Position()
		}
	}
	if files.earlier == nil {
		files.earlier = map[oshook.Earlier]*handle{}
	}
	files.earlier[file] = h
	return h
}

// nodeOf returns nil for a file that is neither regular nor a folder.
func nodeOf(file oshook.Earlier) *node {
	if n, err := find(file.Name(), true); err == nil && (n.mode.IsRegular() || n.mode.IsDir()) && !consumed(n.source) {
		return n
	}
	// The file may have been removed while it was open.
	stat, err := file.Stat()
	if err != nil || !stat.Mode().IsRegular() || reserve(stat.Size()) != nil {
		return nil
	}
	n := &node{inode: newInode(stat.Mode())}
	n.data = make([]byte, stat.Size())
	_, _ = file.ReadAt(n.data, 0) // If it is open only for writing, no caller can tell.
	return n
}

// pipes holds the ends of the latest pipes. Older ones are closed, in case their code never does so.
var pipes []io.Closer

func (model) Piped(end io.Closer) {
	const maxEnds = 128
	lock()
	var oldest io.Closer
	if pipes = append(pipes, end); len(pipes) > maxEnds {
		oldest, pipes = pipes[0], pipes[1:]
	}
	mu.Unlock()
	if oldest != nil {
		_ = oldest.Close() // Most are closed already.
	}
}

// begin takes mu, and checks that the handle can be used. A handle that the user's code has kept from an earlier
// script is opened again in this one's tree.
func (h *handle) begin() error {
	lock()
	if h.closed {
		return fs.ErrClosed
	}
	if h.path == "" || h.script == Script() {
		return nil
	}
	at, err := locate(h.path, true)
	if err == nil && at.node == nil && h.writable() {
		at.node, err = at.create(newInode(h.node.mode))
	}
	if err == nil && at.node != nil && at.node.mode.Type() == h.node.mode.Type() {
		h.node = at.node
	} else {
		h.node.parent = nil
	}
	h.script, h.position, h.unlisted = Script(), 0, nil
	return nil
}

func (h *handle) Read(p []byte, at int64) (int, error) {
	defer mu.Unlock()
	switch err := h.begin(); {
	case err != nil:
		return 0, err
	case len(p) == 0:
		return 0, nil
	case h.flag&os.O_WRONLY != 0:
		return 0, syscall.EBADF
	case h.generate != nil:
		h.generate(p)
		return len(p), nil
	case h.node == nil:
		return 0, io.EOF
	case h.node.mode.IsDir():
		return 0, syscall.EISDIR
	case fails("read " + h.label):
		return 0, errInjected
	case at >= 0:
		return h.node.readAt(p, at)
	}
	n, err := h.node.readAt(p, h.position)
	h.position += int64(n)
	return n, err
}

func (h *handle) Write(p []byte, at int64) (int, error) {
	defer mu.Unlock()
	switch err := h.begin(); {
	case err != nil:
		return 0, err
	case !h.writable(), h.node != nil && h.node.mode.IsDir():
		return 0, syscall.EBADF
	case len(p) == 0, exited:
		return len(p), nil
	case h.node != nil && fails("write "+h.label):
		return 0, errInjected
	case h.output:
		addOutput(h.label, p)
	case h.node != nil:
		h.node.change()
	}
	if h.node == nil {
		return len(p), nil
	}
	if at < 0 {
		if at = h.position; h.flag&os.O_APPEND != 0 {
			at = h.node.size()
		}
		h.position = at + int64(len(p))
	}
	if err := h.node.writeAt(p, at); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (h *handle) Seek(offset int64, whence int) (int64, error) {
	defer mu.Unlock()
	switch err := h.begin(); {
	case err != nil:
		return 0, err
	case h.node == nil:
		return 0, syscall.ESPIPE
	case whence == io.SeekCurrent:
		offset += h.position
	case whence == io.SeekEnd:
		offset += h.node.size()
	case whence != io.SeekStart:
		return 0, syscall.EINVAL
	}
	if offset < 0 {
		return 0, syscall.EINVAL
	}
	h.position, h.unlisted = offset, nil
	return offset, nil
}

func (h *handle) Close() error {
	lock()
	defer mu.Unlock()
	if h.closed {
		return fs.ErrClosed
	}
	h.closed = true
	if h.node != nil && h.writable() && fails("close "+h.label) {
		return errInjected
	}
	return nil
}

func (h *handle) Stat() (fs.FileInfo, error) {
	defer mu.Unlock()
	if err := h.begin(); err != nil {
		return nil, err
	}
	if h.node == nil {
		return newInode(fs.ModeNamedPipe | 0o600).info(filepath.Base(h.label)), nil
	}
	return h.node.info(h.node.name), nil
}

func (h *handle) List(n int) ([]fs.FileInfo, error) {
	defer mu.Unlock()
	switch err := h.begin(); {
	case err != nil:
		return nil, err
	case h.node == nil, !h.node.mode.IsDir():
		return nil, syscall.ENOTDIR
	case fails("read " + h.label):
		return nil, errInjected
	}
	if h.unlisted == nil {
		children, err := h.node.list()
		if err != nil {
			return nil, err
		}
		h.unlisted = make([]fs.FileInfo, len(children))
		for i, child := range children {
			h.unlisted[i] = child.info(child.name)
		}
	}
	if n > 0 && len(h.unlisted) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(h.unlisted) {
		n = len(h.unlisted)
	}
	listed := h.unlisted[:n:n]
	h.unlisted = h.unlisted[n:]
	return listed, nil
}

func (h *handle) Sync() error {
	defer mu.Unlock()
	if err := h.begin(); err != nil || h.node == nil {
		return err
	}
	noteOnce(Request{Text: "sync " + h.label, Changes: true})
	if fails("sync " + h.label) {
		return errInjected
	}
	return nil
}

func (h *handle) Truncate(size int64) error {
	defer mu.Unlock()
	switch err := h.begin(); {
	case err != nil, exited:
		return err
	case h.node == nil, !h.writable(), !h.node.mode.IsRegular():
		return syscall.EINVAL
	}
	h.node.change()
	return h.node.truncate(size)
}

func (h *handle) Path() string {
	defer mu.Unlock()
	if h.begin() != nil || h.node == nil || !h.node.attached() {
		return ""
	}
	return h.node.path()
}
