package system

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"whet.example/whet/internal/proof/inside/oshook"
)

// The model of the file system is a tree that is filled in from the real one as paths are looked up. Changes are
// made to the tree alone, and Reset drops it. All that is here needs mu.

// The limits for one script, on the bytes of file content and on the paths that it looks at. All of that is held in memory.
const (
	maxBytes = 32 << 20
	maxNodes = 20000
)

// node is a name in the tree.
type node struct {
	*inode
	parent *node // of a root, itself
	name   string
	// children holds nil for a name that is known not to exist.
	children map[string]*node
}

// inode is a file, folder or link. Its content is the first sourceSize bytes of the real file, followed by data.
type inode struct {
	mode     fs.FileMode
	modified time.Time
	sys      any
	changed  bool
	target   string // of a link

	source     string // the real path, if any
	sourceSize int64
	data       []byte
	reader     *os.File // of source, while a handle has use for it
}

var files struct {
	roots             map[string]*node // by volume
	startDir, workDir string
	nodes, bytes      int64
	readers           map[*inode]bool
	earlier           map[oshook.Earlier]*handle

	// Since the last Take:
	before map[string]File // how each path that was touched had been
	opened []*handle
}

// made holds the folders that were made before Engage. They exist in the model even if a test has removed them.
var made = map[string]bool{}

func noteMade(name string) {
	parent, err := filepath.EvalSymlinks(filepath.Dir(filepath.Clean(name)))
	if err != nil {
		return
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return
	}
	mu.Lock()
	defer mu.Unlock()
	if len(made) < maxNodes {
		made[filepath.Join(parent, filepath.Base(name))] = true
	}
}

func startFiles() (err error) {
	files.startDir, err = os.Getwd()
	return err
}

func resetFiles() {
	for in := range files.readers {
		in.closeReader()
	}
	files.roots, files.earlier, files.before, files.opened = nil, nil, nil, nil
	files.workDir, files.nodes, files.bytes = files.startDir, 0, 0
}

func (n *node) path() string {
	if n.parent == n {
		return n.name
	}
	return filepath.Join(n.parent.path(), n.name)
}

// attached reports whether the node can still be reached by its path.
func (n *node) attached() bool {
	return n.parent == n || (n.parent != nil && n.parent.children[n.name] == n && n.parent.attached())
}

func (n *node) within(dir *node) bool { return n == dir || (n.parent != n && n.parent.within(dir)) }

func (n *node) setChild(name string, child *node) {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	n.children[name] = child
	if child != nil {
		child.parent, child.name = n, name
	}
}

// bare takes the path and the operation off a real error. The real path need not be the one that the caller gave.
func bare(err error) error {
	var failure *fs.PathError
	if errors.As(err, &failure) {
		return failure.Err
	}
	return err
}

func tooMuch(what string, err error) error {
	addName(&noted.Unsupported, what)
	return err
}

func countNode() error {
	if files.nodes++; files.nodes > maxNodes {
		return tooMuch("the use of so many files", syscall.ENFILE)
	}
	return nil
}

// realNode returns nil if nothing is at the real path.
func realNode(path string) (*node, error) {
	if err := countNode(); err != nil {
		return nil, err
	}
	info, err := oshook.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && made[path]:
		return &node{inode: &inode{mode: fs.ModeDir | 0o755, modified: modelTime(), source: path}}, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, bare(err)
	}
	in := &inode{mode: info.Mode(), modified: info.ModTime(), sys: info.Sys(), source: path, sourceSize: info.Size()}
	if in.mode&fs.ModeSymlink != 0 {
		if in.target, err = oshook.Readlink(path); err != nil {
			return nil, bare(err)
		}
	}
	return &node{inode: in}, nil
}

func (n *node) child(name string) (*node, error) {
	if child, known := n.children[name]; known || n.source == "" {
		return child, nil
	}
	child, err := realNode(filepath.Join(n.source, name))
	if err == nil {
		n.setChild(name, child)
	}
	return child, err
}

// list returns a folder's children in order of name.
func (n *node) list() ([]*node, error) {
	names := slices.Collect(maps.Keys(n.children))
	if n.source != "" {
		dir, err := openReal(n.source, os.O_RDONLY)
		if err == nil {
			var realNames []string
			realNames, err = dir.Readdirnames(maxNodes + 1)
			names = append(names, realNames...)
			_ = dir.Close() // It was only read.
		}
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
			return nil, bare(err)
		}
	}
	slices.Sort(names)
	var children []*node
	for _, name := range slices.Compact(names) {
		child, err := n.child(name)
		if err != nil {
			return nil, err
		}
		if child != nil {
			children = append(children, child)
		}
	}
	return children, nil
}

func rootOf(path string) (*node, error) {
	name := filepath.VolumeName(path) + string(filepath.Separator)
	if root := files.roots[name]; root != nil {
		return root, nil
	}
	root, err := realNode(name)
	if root == nil {
		return nil, cmp.Or(err, error(syscall.ENOENT))
	}
	root.parent, root.name = root, name
	if files.roots == nil {
		files.roots = map[string]*node{}
	}
	files.roots[name] = root
	return root, nil
}

func elements(path string) []string {
	return strings.Split(filepath.ToSlash(path[len(filepath.VolumeName(path)):]), "/")
}

// place is where a path leads. Its node is nil if the folder has no such name.
type place struct {
	dir  *node
	name string
	node *node
}

func (p place) path() string { return filepath.Join(p.dir.path(), p.name) }

// locate follows a path as the kernel does. A link at its end is followed only if follow is set.
func locate(path string, follow bool) (place, error) {
	const maxName, maxLinks = 255, 40
	switch {
	case path == "":
		return place{}, syscall.ENOENT
	case strings.Contains(path, "\x00"):
		return place{}, syscall.EINVAL
	case !filepath.IsAbs(path):
		path = files.workDir + string(filepath.Separator) + path
	}
	current, err := rootOf(path)
	if err != nil {
		return place{}, err
	}
	for rest, links := elements(path), 0; len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		switch {
		case !current.mode.IsDir():
			return place{}, syscall.ENOTDIR
		case len(name) > maxName:
			return place{}, syscall.ENAMETOOLONG
		case name == "", name == ".":
			continue
		case name == "..":
			current = current.parent
			continue
		}
		child, err := current.child(name)
		switch {
		case err != nil:
			return place{}, err
		case child == nil && strings.Join(rest, "") == "":
			return place{dir: current, name: name}, nil
		case child == nil:
			return place{}, syscall.ENOENT
		case child.mode&fs.ModeSymlink == 0, len(rest) == 0 && !follow:
			current = child
			continue
		}
		if links++; links > maxLinks {
			return place{}, syscall.ELOOP
		}
		rest = append(elements(child.target), rest...)
		if filepath.IsAbs(child.target) {
			if current, err = rootOf(child.target); err != nil {
				return place{}, err
			}
		}
	}
	return place{current.parent, current.name, current}, nil
}

// find is locate for something that must exist.
func find(path string, follow bool) (*node, error) {
	at, err := locate(path, follow)
	if err == nil && at.node == nil {
		err = syscall.ENOENT
	}
	return at.node, err
}

// create puts a new file, folder or link at a place that is free.
func (p place) create(in *inode) (*node, error) {
	if p.node != nil {
		return nil, syscall.EEXIST
	}
	if err := countNode(); err != nil {
		return nil, err
	}
	touch(p.path(), nil)
	n := &node{inode: in}
	in.changed = true
	p.dir.setChild(p.name, n)
	return n, nil
}

func newInode(mode fs.FileMode) *inode {
	const umask = 0o022
	return &inode{mode: mode &^ umask, modified: modelTime()}
}
