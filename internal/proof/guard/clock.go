package guard

import (
	_ "embed"
	"regexp"

	"whet.example/whet/internal/toolchain/patch"
)

//go:embed library/time.go.txt
var timeSource string

// These give the clock, timers and randomness to package system.
func init() {
	const (
		readsClock = `if hook.Noting() { hook.Now() }; if hook.Confined() `
		listing    = `if hook.Engaging || hook.Confined() `
	)
	patches = append(patches,
		patch.Package{Path: "time", Files: map[string]string{"whet.go": timeSource}, Inserts: []patch.Insert{
			{Func: "Now", Code: readsClock + `{ return Unix(0, hook.Now()) }`},
			{Func: "Since", Code: readsClock + `{ return Now().Sub($1) }`},
			{Func: "Until", Code: readsClock + `{ return $1.Sub(Now()) }`},
			confined("when", `if $1 > 0 { return whetNever }`),
			confined("sendTime", `$3 = 0`),
			// This runs on the system stack, where a defer is fatal.
			{Func: "goFunc", Code: `$real($1, $2, $3); whetCountStart(); return`},
			{Func: "NewTimer", Code: listing + `{ defer func() { whetList($r1, $1, 0) }() }`},
			{Func: "AfterFunc", Code: listing + `{ defer func() { whetList($r1, $1, 0) }() }`},
			{Func: "NewTicker", Code: listing + `{ defer func() { whetList($r1.whetTimer(), $1, $1) }() }`},
			{Func: "Timer.Reset", Code: listing + `{ defer whetList($0, $1, 0) }`},
			{Func: "Ticker.Reset", Code: listing + `{ defer whetList($0.whetTimer(), $1, $1) }`},
			{Func: "Timer.Stop", Code: listing + `{ whetList($0, 0, 0) }`},
			{Func: "Ticker.Stop", Code: listing + `{ whetList($0.whetTimer(), 0, 0) }`},
		}, Rewrites: []patch.Rewrite{
			// The runtime gives this its body. The added file declares it anew.
			{Pattern: regexp.MustCompile(`\nfunc Sleep\(d Duration\)\n`), With: "\n\n"},
		}},

		patch.Package{Path: "math/rand", Files: map[string]string{"whet.go": `package rand

// whetRand takes the place of a generator that an initializer may have seeded with the time.
var whetRand = &Rand{src: &runtimeSource{}, s64: &runtimeSource{}}
`}, Inserts: []patch.Insert{
			confined("globalRand", `return whetRand`),
			confined("runtimeSource.Int63", `return int64(hook.RandomNumber() & rngMask)`),
			confined("runtimeSource.Uint64", `return hook.RandomNumber()`),
			confined("Seed", `hook.Seed($1); return`),
			confined("Read", `hook.RandomBytes($1); return len($1), nil`),
		}},
		patch.Package{Path: "math/rand/v2", Inserts: []patch.Insert{confined("runtimeSource.Uint64", `return hook.RandomNumber()`)}},
		// Which of these two is reached first depends on the release, and on whether FIPS mode is on.
		patch.Package{Path: "crypto/internal/sysrand", Since: "go1.24", Inserts: []patch.Insert{confined("Read", `hook.RandomBytes($1); return`)}},
		patch.Package{Path: "crypto/internal/fips140/drbg", Since: "go1.24", Inserts: []patch.Insert{confined("Read", `hook.RandomBytes($1); return`)}},
		patch.Package{Path: "crypto/rand", Until: "go1.23", Systems: unixSystems, Inserts: []patch.Insert{
			confined("reader.Read", `hook.RandomBytes($1); return len($1), nil`),
		}},
		patch.Package{Path: "crypto/rand", Until: "go1.23", Systems: []string{"windows"}, Inserts: []patch.Insert{
			confined("rngReader.Read", `hook.RandomBytes($1); return len($1), nil`),
		}},
	)
}
