package system

import (
	"path/filepath"
	"strings"
	"syscall"

	"whet.example/whet/internal/proof/inside/oshook"
)

// recorder notes what is really done to files, and makes no system call of its own.
type recorder struct{}

// recorded holds what was written to each file since the last Take, by name. The entry of a removed file is nil.
var recorded map[string]*text

func (recorder) Created(name string) {
	lock()
	defer mu.Unlock()
	textFor(&recorded, filepath.Clean(name))
}

func (recorder) Wrote(file oshook.Earlier, p []byte, earlier bool) {
	lock()
	defer mu.Unlock()
	if earlier {
		addOutput(destinationOf(file), p)
	} else if len(p) > 0 {
		textFor(&recorded, filepath.Clean(file.Name())).write(p)
	}
}

func (recorder) Synced(name string) {
	lock()
	defer mu.Unlock()
	noteOnce(Request{Text: "sync " + portablePath(name), Changes: true})
}

func (recorder) Renamed(from, to string) {
	lock()
	defer mu.Unlock()
	from, to = filepath.Clean(from), filepath.Clean(to)
	var written text
	if t := recorded[from]; t != nil {
		written = *t
	}
	recordRemoval(from)
	*textFor(&recorded, to) = written
}

func (recorder) Removed(name string) {
	lock()
	defer mu.Unlock()
	recordRemoval(filepath.Clean(name))
}

// recordRemoval takes a file that was written since the last Take for a temporary one, which leaves no trace.
func recordRemoval(name string) {
	switch {
	case recorded[name] != nil:
		delete(recorded, name)
	case recorded == nil:
		recorded = map[string]*text{name: nil}
	case len(recorded) < maxNames:
		recorded[name] = nil
	}
}

func (recorder) RemovedBelow(dir string) {
	lock()
	defer mu.Unlock()
	for name, written := range recorded {
		if written != nil && strings.HasPrefix(name, filepath.Clean(dir)+string(filepath.Separator)) {
			delete(recorded, name)
		}
	}
}

func takeRecorded() []File {
	var taken []File
	for name, written := range recorded {
		file := File{Path: portablePath(name), Removed: written == nil}
		if written != nil {
			file.Content = written.String()
		}
		taken = append(taken, file)
	}
	recorded = nil
	return taken
}

// destinationOf names a file in Output.
func destinationOf(file oshook.Earlier) string {
	switch file.Descriptor() {
	case uintptr(syscall.Stdout):
		return stdout
	case uintptr(syscall.Stderr):
		return stderr
	}
	return portablePath(file.Name())
}
