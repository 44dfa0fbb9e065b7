package guard

import (
	_ "embed"
	"regexp"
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
		patch{pkg: "time", files: map[string]string{"whet.go": timeSource}, inserts: []insert{
			{fn: "Now", code: readsClock + `{ return Unix(0, hook.Now()) }`},
			{fn: "Since", code: readsClock + `{ return Now().Sub($1) }`},
			{fn: "Until", code: readsClock + `{ return $1.Sub(Now()) }`},
			confined("when", `if $1 > 0 { return whetNever }`),
			confined("sendTime", `$3 = 0`),
			// This runs on the system stack, where a defer is fatal.
			{fn: "goFunc", code: `$real($1, $2, $3); whetCountStart(); return`},
			{fn: "NewTimer", code: listing + `{ defer func() { whetList($r1, $1, 0) }() }`},
			{fn: "AfterFunc", code: listing + `{ defer func() { whetList($r1, $1, 0) }() }`},
			{fn: "NewTicker", code: listing + `{ defer func() { whetList($r1.whetTimer(), $1, $1) }() }`},
			{fn: "Timer.Reset", code: listing + `{ defer whetList($0, $1, 0) }`},
			{fn: "Ticker.Reset", code: listing + `{ defer whetList($0.whetTimer(), $1, $1) }`},
			{fn: "Timer.Stop", code: listing + `{ whetList($0, 0, 0) }`},
			{fn: "Ticker.Stop", code: listing + `{ whetList($0.whetTimer(), 0, 0) }`},
		}, rewrites: []rewrite{
			// The runtime gives this its body. The added file declares it anew.
			{regexp.MustCompile(`\nfunc Sleep\(d Duration\)\n`), "\n\n"},
		}},

		patch{pkg: "math/rand", files: map[string]string{"whet.go": `package rand

// whetRand takes the place of a generator that an initializer may have seeded with the time.
var whetRand = &Rand{src: &runtimeSource{}, s64: &runtimeSource{}}
`}, inserts: []insert{
			confined("globalRand", `return whetRand`),
			confined("runtimeSource.Int63", `return int64(hook.RandomNumber() & rngMask)`),
			confined("runtimeSource.Uint64", `return hook.RandomNumber()`),
			confined("Seed", `hook.Seed($1); return`),
			confined("Read", `hook.RandomBytes($1); return len($1), nil`),
		}},
		patch{pkg: "math/rand/v2", inserts: []insert{confined("runtimeSource.Uint64", `return hook.RandomNumber()`)}},
		// Which of these two is reached first depends on the release, and on whether FIPS mode is on.
		patch{pkg: "crypto/internal/sysrand", since: "go1.24", inserts: []insert{confined("Read", `hook.RandomBytes($1); return`)}},
		patch{pkg: "crypto/internal/fips140/drbg", since: "go1.24", inserts: []insert{confined("Read", `hook.RandomBytes($1); return`)}},
		patch{pkg: "crypto/rand", until: "go1.23", systems: unixSystems, inserts: []insert{
			confined("reader.Read", `hook.RandomBytes($1); return len($1), nil`),
		}},
		patch{pkg: "crypto/rand", until: "go1.23", systems: []string{"windows"}, inserts: []insert{
			confined("rngReader.Read", `hook.RandomBytes($1); return len($1), nil`),
		}},
	)
}
