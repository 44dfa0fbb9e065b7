package edit

import (
	"io/fs"
	"os"
)

// On Windows, a file's mode shows whether it is read-only, and a new file inherits access from its folder.

func mayWrite(string) bool { return true }

func keepOwner(*os.File, fs.FileInfo) error { return nil }
