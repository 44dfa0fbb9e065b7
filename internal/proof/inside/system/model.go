package system

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

// model has the functions of package os that take a path.
type model struct{}

// errInjected is the error of the use that Reset named.
const errInjected = syscall.EIO

// changing runs a change to the tree, unless the call has exited.
func changing(change func() error) error {
	lock()
	defer mu.Unlock()
	if exited {
		return nil
	}
	return change()
}

func failsAt(verb, path string) bool { return fails(verb + " " + portablePath(path)) }

func (model) Stat(name string, follow bool) (fs.FileInfo, error) {
	lock()
	defer mu.Unlock()
	n, err := find(name, follow)
	if err != nil {
		return nil, err
	}
	return n.info(filepath.Base(name)), nil
}

func (model) Readlink(name string) (string, error) {
	lock()
	defer mu.Unlock()
	n, err := find(name, false)
	if err != nil {
		return "", err
	}
	if n.mode&fs.ModeSymlink == 0 {
		return "", syscall.EINVAL
	}
	return n.target, nil
}

func (model) Getwd() string {
	lock()
	defer mu.Unlock()
	return files.workDir
}

func (model) Chdir(name string) error {
	return changing(func() error {
		n, err := find(name, true)
		if err != nil {
			return err
		}
		if !n.mode.IsDir() {
			return syscall.ENOTDIR
		}
		files.workDir = n.path()
		note(Request{Text: "chdir " + portablePath(files.workDir), Changes: true})
		return nil
	})
}

func (model) Escapes(root, name string, follow bool) bool {
	if name == "" {
		return false
	}
	if !filepath.IsLocal(name) {
		return true
	}
	lock()
	defer mu.Unlock()
	dir, err := find(root, true)
	if err != nil {
		return false
	}
	at, err := locate(root+string(filepath.Separator)+name, follow)
	return err == nil && at.node != dir && !at.dir.within(dir)
}

func (model) Mkdir(name string, perm fs.FileMode) error {
	return changing(func() error {
		at, err := locate(name, false)
		if err != nil {
			return err
		}
		if at.node == nil && failsAt("create", at.path()) {
			return errInjected
		}
		_, err = at.create(newInode(fs.ModeDir | perm.Perm()))
		return err
	})
}

func (model) Symlink(target, name string) error {
	return changing(func() error {
		at, err := locate(name, false)
		if err != nil {
			return err
		}
		if target == "" {
			return syscall.ENOENT
		}
		_, err = at.create(&inode{mode: fs.ModeSymlink | fs.ModePerm, modified: modelTime(), target: target})
		return err
	})
}

func (model) Link(from, to string) error {
	return changing(func() error {
		n, err := find(from, false)
		if err != nil {
			return err
		}
		if n.mode.IsDir() {
			return syscall.EPERM
		}
		at, err := locate(to, false)
		if err == nil {
			_, err = at.create(n.inode)
		}
		return err
	})
}

// touchBelow touches the paths that a node and its changed descendants have, or would have, at path.
func touchBelow(path string, n *node, present bool) {
	if present {
		touch(path, n)
	} else {
		touch(path, nil)
	}
	for name, child := range n.children {
		if child != nil && (child.changed || child.hasChangesBelow()) {
			touchBelow(filepath.Join(path, name), child, present)
		}
	}
}

func (n *node) hasChangesBelow() bool {
	for _, child := range n.children {
		if child != nil && (child.changed || child.hasChangesBelow()) {
			return true
		}
	}
	return false
}

func (n *node) detach() {
	touchBelow(n.path(), n, true)
	n.parent.setChild(n.name, nil)
}

func (model) Remove(name string, all bool) error {
	return changing(func() error {
		n, err := find(name, false)
		switch {
		case err != nil:
			return err
		case n.parent == n:
			return syscall.EBUSY
		case filepath.Base(name) == ".":
			return syscall.EINVAL
		case failsAt("remove", n.path()):
			return errInjected
		}
		if n.mode.IsDir() && !all {
			children, err := n.list()
			if err != nil {
				return err
			}
			if len(children) > 0 {
				return syscall.ENOTEMPTY
			}
		}
		n.detach()
		return nil
	})
}

func (model) Rename(from, to string) error {
	return changing(func() error {
		n, err := find(from, false)
		if err != nil {
			return err
		}
		at, err := locate(to, false)
		switch {
		case err != nil:
			return err
		case at.node != nil && at.node.mode.IsDir():
			return syscall.EEXIST
		case at.node == n:
			return nil
		case at.node != nil && n.mode.IsDir():
			return syscall.ENOTDIR
		case at.dir.within(n), n.parent == n:
			return syscall.EINVAL
		case failsAt("rename", at.path()):
			return errInjected
		}
		touch(at.path(), at.node)
		touchBelow(at.path(), n, false)
		n.detach()
		n.changed = true
		at.dir.setChild(at.name, n)
		return nil
	})
}

// changingNode runs a change to the node at a path.
func changingNode(name string, follow bool, change func(n *node) error) error {
	return changing(func() error {
		n, err := find(name, follow)
		if err != nil {
			return err
		}
		return change(n)
	})
}

func (model) Chmod(name string, mode fs.FileMode) error {
	const settable = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
	return changingNode(name, true, func(n *node) error {
		n.change()
		n.mode = n.mode&^settable | mode&settable
		return nil
	})
}

// A File has no owner or time, so a change to those is noted as a request.

func (model) Chown(name string, uid, gid int, follow bool) error {
	return changingNode(name, follow, func(n *node) error {
		noteOnce(Request{Text: fmt.Sprintf("chown %s to %d:%d", portablePath(n.path()), uid, gid), Changes: true})
		return nil
	})
}

func (model) Chtimes(name string, modified time.Time) error {
	return changingNode(name, true, func(n *node) error {
		if !modified.IsZero() {
			n.modified = modified.Round(0).Local()
			stamp := modified.UTC().Format(time.RFC3339Nano)
			noteOnce(Request{Text: "set the time of " + portablePath(n.path()) + " to " + stamp, Changes: true})
		}
		return nil
	})
}

func (model) Truncate(name string, size int64) error {
	return changingNode(name, true, func(n *node) error {
		if n.mode.IsDir() {
			return syscall.EISDIR
		}
		if !n.mode.IsRegular() {
			return syscall.EINVAL
		}
		n.change()
		return n.truncate(size)
	})
}
