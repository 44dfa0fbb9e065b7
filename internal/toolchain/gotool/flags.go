package gotool

import (
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
)

// buildFlags are the user's build flags, with those that whet must combine with its own set apart.
type buildFlags struct {
	given   []string // to whet, and not in GOFLAGS
	rest    []string // those of given that go to the go command as they are
	ldflags []string // the value of each -ldflags, those in GOFLAGS first
	gcflags []string // likewise; these are in rest too
	modfile string
}

// Flags splits GOFLAGS as the go command does: at white space, unless the whole word is in single
// or double quotes. There are no escapes. The go command itself reports a quote that is left open.
func (e Env) Flags() []string {
	const space = " \t\r\n"
	var words []string
	for rest := strings.TrimLeft(e.GOFLAGS, space); rest != ""; rest = strings.TrimLeft(rest, space) {
		var word string
		if quote := rest[:1]; quote == `"` || quote == "'" {
			word, rest, _ = strings.Cut(rest[1:], quote)
		} else if end := strings.IndexAny(rest, space); end >= 0 {
			word, rest = rest[:end], rest[end:]
		} else {
			word, rest = rest, ""
		}
		words = append(words, word)
	}
	return words
}

// parseFlags reads GOFLAGS and then the flags given to whet, each of the form -name[=value].
func parseFlags(goflags, given []string) (buildFlags, error) {
	f := buildFlags{given: given}
	for i, flag := range slices.Concat(goflags, given) {
		name, value, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
		fromEnv := i < len(goflags)
		switch {
		case !fromEnv && !strings.HasPrefix(flag, "-"):
			return f, fault.New("%q is not a build flag", flag).Try("write each as one word, as in --build-flag=-tags=fast")
		case name == "overlay", name == "o", name == "C":
			return f, fault.New("whet sets the build flag -%s itself", name).Try("remove it from the command line or from GOFLAGS")
		case strings.HasPrefix(name, "cover") && value != "false":
			return f, fault.New("with -%s, Go ignores rewritten files and would measure the old code", name).
				Try("remove it from the command line or from GOFLAGS")
		case name == "ldflags":
			f.ldflags = append(f.ldflags, value)
			continue
		case name == "gcflags":
			f.gcflags = append(f.gcflags, value)
		case name == "modfile":
			f.modfile = value
		}
		if !fromEnv {
			f.rest = append(f.rest, flag)
		}
	}
	return f, nil
}

// withLinker returns the -ldflags that add whet's own flags for the linker to the user's. Each of
// the user's can have a package pattern, and the go command takes only the last that matches. So
// all are repeated with whet's flags added, after one for a package that none of them matches.
func (f buildFlags) withLinker(own string) []string {
	flags := []string{"-ldflags=" + own}
	for _, value := range f.ldflags {
		flags = append(flags, "-ldflags="+value+" "+own)
	}
	return flags
}
