package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whet.example/whet/internal/base/fault"
)

// splitArgs divides arguments at "--".
func splitArgs(args []string) (own, passed []string) {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i], args[i+1:]
	}
	return args, nil
}

// positional divides a command's parsed arguments at "--". passed is never nil.
func positional(cmd *cobra.Command, args []string) (own, passed []string) {
	if i := cmd.ArgsLenAtDash(); i >= 0 {
		return args[:i], append([]string{}, args[i:]...)
	}
	return args, []string{}
}

// withLongFlags lets -bench mean --bench, since that is how Go developers type flags.
func withLongFlags(root *cobra.Command, args []string) []string {
	takesValue := map[string]bool{}
	var collect func(*cobra.Command)
	collect = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			takesValue["--"+f.Name], takesValue["-"+f.Shorthand] = f.NoOptDefVal == "", f.NoOptDefVal == ""
		})
		for _, sub := range cmd.Commands() {
			collect(sub)
		}
	}
	collect(root)
	known := func(name string) bool {
		_, ok := takesValue[name]
		return ok || pprofNames[name[2:]] != "" || goTestFlags[name[2:]] != ""
	}
	args = append([]string{}, args...)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		if len(name) > 2 && name[0] == '-' && name[1] != '-' && (known("-"+name) || !takesValue[name[:2]]) {
			name, args[i] = "-"+name, "-"+args[i]
		}
		if takesValue[name] && !hasValue && name != "-" {
			i++
		}
	}
	return args
}

// goTestFlags says what to do instead of the go test flags that people try first.
var goTestFlags = map[string]string{
	"run":        "use --tests RE to profile tests; tests are not run with benchmarks",
	"benchmem":   "leave it out: whet always measures allocations",
	"count":      "leave it out: whet chooses the number of rounds",
	"cpu":        "set GOMAXPROCS in the environment; `whet compare --cpu` tries several values",
	"cpuprofile": "leave it out: every run stores its profiles, and `whet runs show` says where",
	"memprofile": "leave it out: every run stores its profiles, and `whet runs show` says where",
	"short":      "pass it to the test binary: -- -test.short",
	"race":       "pass it as --build-flag=-race",
	"trimpath":   "pass it as --build-flag=-trimpath",
}

func flagError(cmd *cobra.Command, err error) error { return usageError(cmd, "%v", err) }

// benchFlagError is flagError, with advice on the flags of go test.
func benchFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && goTestFlags[unknown.GetSpecifiedName()] != "" {
		return fault.New("%v", err).Try("%s", goTestFlags[unknown.GetSpecifiedName()])
	}
	return flagError(cmd, err)
}

// programFlagError is flagError for a command whose unknown flags may be meant for the user's program.
func programFlagError(cmd *cobra.Command, err error) error {
	if _, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return fault.New("%v", err).Try("put the program's own flags after --, or see `%s --help`", cmd.CommandPath())
	}
	return flagError(cmd, err)
}

// checkFileFlags refuses a flag that was taken for another's file, as it is after a variable that is not set.
// A gate that is swallowed so would pass.
func checkFileFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(f); kind == "file" && strings.HasPrefix(f.Value.String(), "--") {
			err = fault.New("--%s needs a file, and is followed by %s", f.Name, f.Value).Try("give one; if it comes from a variable, that is not set")
		}
	})
	return err
}

func usageError(cmd *cobra.Command, format string, args ...any) error {
	return fault.New(format, args...).Try("see `%s --help`", cmd.CommandPath())
}

func subcommandsOnly(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fault.New("there is no command %q", args[0]).Try("did you mean `%s %s`?", cmd.CommandPath(), similar[0])
	}
	return usageError(cmd, "there is no command %q", args[0])
}

// atMost allows so many arguments before "--".
func atMost(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if own, _ := positional(cmd, args); len(own) > n {
			return usageError(cmd, "%q is one argument too many", own[n])
		}
		return nil
	}
}
