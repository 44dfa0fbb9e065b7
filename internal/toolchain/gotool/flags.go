package gotool

import (
	"slices"
	"strings"

	"whet.example/whet/internal/base/fault"
)

// buildFlags are the user's build flags, with those that whet must combine with its own set apart.
type buildFlags struct {
	rest    []string
	ldflags string
	modfile string
}

// parseFlags reads GOFLAGS and then the flags given to whet, each of the form -name[=value].
func parseFlags(goflags, given []string) (buildFlags, error) {
	var f buildFlags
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
			f.ldflags = value
			continue
		case name == "modfile":
			f.modfile = value
		}
		if !fromEnv {
			f.rest = append(f.rest, flag)
		}
	}
	return f, nil
}
