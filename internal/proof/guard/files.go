package guard

import (
	_ "embed"
	"fmt"
	"regexp"

	"whet.example/whet/internal/toolchain/patch"
)

//go:embed library/os.go.txt
var osSource string

//go:embed library/os_root.go.txt
var rootSource string

// confined returns an insert that takes the function's place once the guard is engaged.
func confined(fn, code string) patch.Insert {
	return patch.Insert{Func: fn, Code: "if hook.Confined() { " + code + " }"}
}

// onPath leads a function whose first parameter is a path, and whose only result is an error, to the model.
func onPath(fn, op, call string) patch.Insert {
	return confined(fn, fmt.Sprintf("return whetPathError(%q, $1, oshook.Model.%s)", op, call))
}

// onFile leads a method of os.File to m, the model's file.
func onFile(method, code string) patch.Insert {
	return patch.Insert{Func: "File." + method, Code: "if m := $0.whetModel(); m != nil { " + code + " }"}
}

// noted tells the recorder of a function that has succeeded.
func noted(fn, call string) patch.Insert {
	return patch.Insert{Func: fn, Code: "if hook.Noting() { defer func() { if $err == nil { " + call + " } }() }"}
}

// These lead package os to the model of the file system, or tell the recorder what it did.
func init() {
	inserts := []patch.Insert{
		{Func: "openFileNolog", Code: `if hook.Confined() { return whetOpen($1, $2, $3) };
			if hook.Noting() { return whetOpenNoted($1, $2, $3) }; return $real($1, $2, $3)`},
		confined("openDirNolog", `return whetOpenDir($1)`),
		confined("statNolog", `return whetStat("stat", $1, true)`),
		{Func: "lstatNolog", Code: `if hook.Confined() { return whetStat("lstat", $1, false) }; return $real($1)`},
		{Func: "Readlink", Code: `if hook.Confined() { return whetModelReadlink($1) }; return $real($1)`},
		confined("Getwd", `return oshook.Model.Getwd(), nil`),
		{Func: "SameFile", Code: `if a, ok := $1.(oshook.Info); ok { b, ok := $2.(oshook.Info); return ok && a.Identity() == b.Identity() }`},
		onPath("Chdir", "chdir", "Chdir($1)"),
		onPath("Mkdir", "mkdir", "Mkdir($1, $2)"),
		onPath("Remove", "remove", "Remove($1, false)"),
		onPath("Chmod", "chmod", "Chmod($1, $2)"),
		onPath("Chown", "chown", "Chown($1, $2, $3, true)"),
		onPath("Lchown", "lchown", "Chown($1, $2, $3, false)"),
		onPath("Chtimes", "chtimes", "Chtimes($1, $3)"),
		onPath("Truncate", "truncate", "Truncate($1, $2)"),
		confined("RemoveAll", `return whetRemoveAll($1)`),
		confined("Rename", `return whetLinkError("rename", $1, $2, oshook.Model.Rename($1, $2))`),
		confined("Link", `return whetLinkError("link", $1, $2, oshook.Model.Link($1, $2))`),
		confined("Symlink", `return whetLinkError("symlink", $1, $2, oshook.Model.Symlink($1, $2))`),
		confined("Pipe", `defer func() { whetPiped($r1); whetPiped($r2) }()`),
		{Func: "nextRandom", Code: `if hook.Engaging || hook.Noting() || hook.Confined() { return whetTempName() }`},
		{Func: "Mkdir", Code: `if oshook.Made != nil { defer func() { if $err == nil { oshook.Made($1) } }() }`},

		onFile("read", `return m.Read($1, -1)`),
		onFile("pread", `return m.Read($1, $2)`),
		onFile("write", `return m.Write($1, -1)`),
		onFile("pwrite", `return m.Write($1, $2)`),
		onFile("seek", `return m.Seek($1, $2)`),
		onFile("readdir", `return $0.whetList(m, $1, $2)`),
		onFile("Stat", `info, err := m.Stat(); return info, $0.wrapErr("stat", err)`),
		{Func: "File.Stat", Code: `return $real()`},
		onFile("Close", `return $0.wrapErr("close", m.Close())`),
		onFile("Sync", `return $0.wrapErr("sync", m.Sync())`),
		onFile("Truncate", `return $0.wrapErr("truncate", m.Truncate($1))`),
		onFile("Chmod", `return $0.wrapErr("chmod", oshook.Model.Chmod(m.Path(), $1))`),
		onFile("Chown", `return $0.wrapErr("chown", oshook.Model.Chown(m.Path(), $1, $2, true))`),
		onFile("Chdir", `return $0.wrapErr("chdir", oshook.Model.Chdir(m.Path()))`),
		{Func: "File.Fd", Code: `$0.whetWantsDescriptor()`},
		{Func: "File.SyscallConn", Code: `$0.whetWantsDescriptor()`},
		{Func: "File.Close", Code: `$0.whetRelease()`},
		// These copy within the kernel. A bare return makes their callers read and write instead.
		{Func: "File.readFrom", Code: `if hook.Confined() || hook.Noting() { return }`},
		{Func: "File.writeTo", Code: `if hook.Confined() || hook.Noting() { return }`},

		noted("File.write", `$0.whetWrote($1)`),
		noted("File.pwrite", `$0.whetWrote($1)`),
		noted("File.Sync", `oshook.Recorder.Synced($0.name)`),
		noted("Rename", `oshook.Recorder.Renamed($1, $2)`),
		noted("RemoveAll", `oshook.Recorder.RemovedBelow($1)`),
		noted("Remove", `oshook.Recorder.Removed($1)`),
	}
	patches = append(patches,
		patch.Package{Path: "os", Inserts: inserts, Files: map[string]string{"whet.go": osSource}, Rewrites: []patch.Rewrite{
			{Pattern: regexp.MustCompile(`\ntype file struct \{\n\s*pfd +poll\.FD`), With: "$0; whet any"},
		}},
		// A root works through descriptors, which the model lacks. Behind the guard it works through its name.
		patch.Package{Path: "os", Since: "go1.24", Files: map[string]string{"whet_root.go": rootSource}, Inserts: []patch.Insert{
			confined("openRootNolog", `return whetOpenRoot($1)`),
			inRoot("openRootInRoot", true, `return whetOpenRoot(path)`),
			inRoot("rootOpenFileNolog", true, `return whetOpen(path, $3, $4)`),
			inRoot("rootMkdir", false, `return Mkdir(path, $3)`),
			inRoot("rootRemove", false, `return Remove(path)`),
			confined("rootStat", `return whetRootStat($1, $2, !$3)`),
		}},
		patch.Package{Path: "os", Since: "go1.25", Inserts: []patch.Insert{
			inRoot("rootChmod", true, `return Chmod(path, $3)`),
			inRoot("rootChown", true, `return Chown(path, $3, $4)`),
			inRoot("rootLchown", false, `return Lchown(path, $3, $4)`),
			inRoot("rootChtimes", true, `return Chtimes(path, $3, $4)`),
			inRoot("rootMkdirAll", true, `return MkdirAll(path, $3)`),
			inRoot("rootReadlink", false, `return Readlink(path)`),
			inRoot("rootRemoveAll", false, `return RemoveAll(path)`),
			inRoot("rootRename", false, `return $1.whetTo($3, path, Rename)`),
			inRoot("rootLink", false, `return $1.whetTo($3, path, Link)`),
			confined("rootSymlink", `return $1.whetTo($3, $2, Symlink)`),
		}},
		// A real call's arguments often name files that its test made, and generated calls come after the test's end.
		// whet removes the whole temporary folder later.
		patch.Package{Path: "testing", Inserts: []patch.Insert{
			{Func: "removeAll", Code: `if hook.Engaging && strings.HasPrefix($1, os.TempDir()) { return nil }`},
		}},
	)
}

// inRoot is for a function whose first parameters are a root and a name in it. The code is given their joined path.
func inRoot(fn string, follow bool, code string) patch.Insert {
	return confined(fn, fmt.Sprintf(`path, failure := $1.whetPath($2, %t); if failure != nil { $err = failure; return }; %s`, follow, code))
}
