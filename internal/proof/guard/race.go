package guard

import (
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/patch"
)

// touchesSpare writes the first byte that an append to $1 would, and leaves it as it was.
const touchesSpare = "if len($1) < cap($1) { whetSpare := $1[len($1):cap($1)]; whetSpare[0] += 0 }"

// visibleAppends is for builds with the race detector. Since Go 1.26 strconv shares its code with the runtime, which
// the detector does not watch, so it would miss two goroutines that format numbers into one buffer.
var visibleAppends = patch.Package{Path: "strconv", Since: "go1.26", Inserts: []patch.Insert{
	{Func: "AppendInt", Code: touchesSpare},
	{Func: "AppendUint", Code: touchesSpare},
	{Func: "AppendFloat", Code: touchesSpare},
	{Func: "AppendBool", Code: touchesSpare},
}}

// forRaces adds what a build with the race detector needs to a variant's own copy of the library.
func forRaces(env gotool.Env, v gotool.Variant) (gotool.Variant, error) {
	return v, apply(visibleAppends, env, v.Library)
}
