package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whet.example/whet/internal/app/config"
	"whet.example/whet/internal/app/gate"
	"whet.example/whet/internal/app/project"
	"whet.example/whet/internal/base/fault"
)

// settings is what whet.toml and --changed have to do with this invocation.
type settings struct {
	ignored  bool
	file     *config.File
	workload *config.Workload
	// overridden lists the workload's keys that the command line replaces.
	overridden []string
	change     project.Change
}

// note returns what a run is to store of its workload, or nil if that is not one of whet.toml.
func (s *settings) note() *project.WorkloadNote {
	w := s.workload
	if w == nil {
		return nil
	}
	return &project.WorkloadNote{File: s.file.Path, Name: w.Name, Overridden: s.overridden, Plain: len(w.Env) == 0 && w.Stdin == nil}
}

// oneTime are the flags that say what to do this time, and so have no place in a file.
var oneTime = []string{"fix", "write", "only", "skip", "bisect", "markdown", "html", "no-source", "help"}

// forCompare are the flags of the table [compare]. The rest of that command's describe a workload.
var forCompare = []string{"max-regression", "min-effect", "rounds", "cpu", "budget"}

// rivals are flags of which one on the command line overrides both in the file.
var rivals = [][2]string{{"bench", "tests"}, {"basic", "bearer"}, {"body", "body-file"}, {"mix", "targets"}, {"driver", "load"}, {"driver", "targets"}}

func settable(cmd *cobra.Command) []string {
	keys := []string{"fail-on"}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !slices.Contains(oneTime, f.Name) {
			keys = append(keys, f.Name)
		}
	})
	return keys
}

// readSettings returns the project's file, or nil if it has none.
func (a *app) readSettings() (*config.File, error) {
	dir, err := a.session.WorkDir()
	if err != nil || a.settings.ignored || a.settings.file != nil {
		return a.settings.file, err
	}
	if path := config.Find(dir); path != "" {
		a.settings.file, err = a.ReadConfig(path)
	}
	return a.settings.file, err
}

// ReadConfig reads a whet.toml. It tries every value on a command that is then thrown away,
// so that a mistake shows before its workload is needed.
func (a *app) ReadConfig(path string) (*config.File, error) {
	file, err := config.Read(path, config.Keys{
		Gate: []string{"fail-on", "baseline"}, Compare: forCompare, Benchmarks: settable(a.benchCommand()), Program: settable(a.runCommand()),
	})
	if err != nil {
		return nil, err
	}
	try := func(cmd *cobra.Command, table []config.Setting) {
		table = slices.DeleteFunc(slices.Clone(table), func(s config.Setting) bool { return s.HasVariable() })
		err = cmp.Or(err, applySettings(cmd.Flags(), table, filepath.Dir(path)))
	}
	try(a.addCIFlags(a.benchCommand()), file.Gate)
	try(a.compareCommand(), file.Compare)
	for _, w := range file.Workloads {
		if w.IsProgram {
			try(a.addCIFlags(a.runCommand()), w.Flags)
		} else {
			try(a.addCIFlags(a.benchCommand()), w.Flags)
		}
	}
	return file, err
}

// isOverridden reports whether the command line has set a key of the file, or its rival.
func isOverridden(flags *pflag.FlagSet, key string) bool {
	if flags.Changed("driver") && shapesOwnLoad(key) {
		return true
	}
	return flags.Changed(key) || slices.ContainsFunc(rivals, func(pair [2]string) bool {
		return slices.Contains(pair[:], key) && (flags.Changed(pair[0]) || flags.Changed(pair[1]))
	})
}

// applySettings sets the flags that the command has, unless they are set already. Paths are from dir.
func applySettings(flags *pflag.FlagSet, table []config.Setting, dir string) error {
	table = slices.DeleteFunc(slices.Clone(table), func(s config.Setting) bool { return flags.Lookup(s.Key) == nil || isOverridden(flags, s.Key) })
	for _, s := range table {
		flag := flags.Lookup(s.Key)
		values, err := valuesFor(flag, &s)
		if err != nil {
			return err
		}
		kind, usage := pflag.UnquoteUsage(flag)
		for _, value := range values {
			if name, inFile := strings.CutPrefix(value, "@"); inFile && (s.Key == "basic" || s.Key == "bearer") {
				value = "@" + config.Path(dir, name)
			} else if kind == "file" || kind == "path" {
				value = config.Path(dir, value)
			}
			if err := flag.Value.Set(value); err != nil {
				why := err.Error()
				if strings.HasPrefix(why, "strconv.") {
					why = "it needs a whole number"
				}
				return s.Fault("cannot be %q: %s", value, why).Try("it is as --%s: %s", s.Key, usage)
			}
			flag.Changed = true
		}
		if s.Key == "fail-on" {
			words, _ := flags.GetStringSlice(s.Key) // it was just set
			if _, err := gate.ParsePolicy(words); err != nil {
				return s.Fault("is wrong: %v", err).Try("%s", fault.From(err).Remedy)
			}
		}
	}
	return nil
}

func valuesFor(flag *pflag.Flag, s *config.Setting) ([]string, error) {
	values, err := s.Expanded()
	_, takesList := flag.Value.(pflag.SliceValue)
	switch isBool := flag.Value.Type() == "bool"; {
	case (s.Key == "reset" || s.Key == "driver") && !s.IsList && !s.IsBool:
		return s.Values, nil // the shell reads its variables
	case err != nil:
		return nil, err
	case isBool && !s.IsBool:
		return nil, s.Fault("must be true or false").Try("write %s = true, with no quotes", s.Key)
	case !isBool && s.IsBool:
		return nil, s.Fault("needs a value, not true or false").Try("it is as --%s: %s", s.Key, strings.ReplaceAll(flag.Usage, "`", ""))
	case s.IsList && s.Key == "tags":
		return []string{strings.Join(values, ",")}, nil
	case s.IsList && !takesList:
		return nil, s.Fault("takes one value, not a list").Try("leave out the brackets")
	}
	return values, nil
}
