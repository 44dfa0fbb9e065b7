//go:build go1.25

package main

import (
	"os"

	"whetproof/system"
)

var earlierRoot = must(os.OpenRoot(canaries))

func init() {
	cases["roots"] = func() {
		check(earlierRoot.WriteFile("canary", []byte("root"), 0o600))
		root := must(earlierRoot.OpenRoot("folder"))
		check(root.Rename("inner", "renamed"))
		check(root.Symlink("../log", "out"))
		refused("a link out of the root", root.WriteFile("out", nil, 0o600))
		refused("a path out of the root", root.Remove("../log"))
		check(root.Close())
		equal("changes", changes(system.Take()), "canary=root -folder/inner folder/out=../log folder/renamed=inner")
	}
}
