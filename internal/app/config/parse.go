package config

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/unit"
)

var (
	topKeys      = []string{"default", "gate", "compare", "workloads"}
	workloadKeys = []string{"packages", "program", "args", "env", "stdin"}
	// meant has the words that people try first, where spelling is no guide.
	meant = map[string]string{
		"pkg": "packages", "pkgs": "packages", "cmd": "program", "command": "program", "main": "program", "url": "load", "arguments": "args",
		"ref": "base", "old": "base", "against": "base", "branch": "base", "bench": "workloads", "run": "workloads", "ci": "gate",
		"scenario": "mix", "steps": "mix", "auth": "login",
	}
	workloadName = regexp.MustCompile(`^\w[\w-]*$`)
)

// entry is a key of the file, and what it holds.
type entry struct {
	*document
	keys  []string // from the top
	value any
}

type document struct {
	path    string
	text    []byte
	offsets map[string]int // of each key, by its joined path
}

func joined(keys []string) string { return strings.Join(keys, "\x00") }

func parse(path string, text []byte, keys Keys) (*File, error) {
	var tree map[string]any
	if err := toml.Unmarshal(text, &tree); err != nil {
		where := path
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := at.Position()
			where += ":" + strconv.Itoa(line) + ":" + strconv.Itoa(column)
		}
		return nil, fault.New("%s: %s", where, strings.TrimPrefix(err.Error(), "toml: ")).
			Try(`mend its TOML: text and times go in quotes, as in "5s", and text with a backslash in 'single quotes'`)
	}
	d := &document{path: path, text: text, offsets: map[string]int{}}
	d.locate()
	f := &File{Path: path}
	var chosen *Setting
	err := entry{document: d, value: tree}.each(func(e entry) (err error) {
		switch e.key() {
		case "default":
			chosen, err = e.single()
		case "gate":
			err = e.each(func(e entry) error { return e.flag(&f.Gate, keys, keys.Gate) })
		case "compare":
			err = e.each(func(e entry) (err error) {
				if e.key() != "base" {
					return e.flag(&f.Compare, keys, append([]string{"base"}, keys.Compare...))
				}
				f.Base, err = e.single()
				return err
			})
		case "workloads":
			err = e.each(func(e entry) error {
				w, err := e.workload(keys)
				f.Workloads = append(f.Workloads, w)
				return err
			})
		default:
			err = e.unknown(keys, topKeys)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if chosen != nil {
		f.Default = chosen.Values[0]
		if f.Named(f.Default) == nil {
			return nil, chosen.Fault("names %q, which is not a workload", f.Default).Try("%s", f.Suggest(f.Default))
		}
	}
	return f, nil
}

// locate finds where each key first appears. The decoder keeps neither that nor their order.
func (d *document) locate() {
	var visit func(n *unstable.Node, keys []string) []string
	visit = func(n *unstable.Node, keys []string) []string {
		keys = slices.Clone(keys)
		for parts := n.Key(); parts.Next(); {
			keys = append(keys, string(parts.Node().Data))
			if _, seen := d.offsets[joined(keys)]; !seen {
				d.offsets[joined(keys)] = int(parts.Node().Raw.Offset)
			}
			if len(keys) > deepest {
				return keys
			}
		}
		if n.Kind == unstable.KeyValue && n.Value().Kind == unstable.InlineTable {
			for inner := n.Value().Children(); inner.Next(); {
				if inner.Node().Kind == unstable.KeyValue {
					visit(inner.Node(), keys)
				}
			}
		}
		return keys
	}
	var p unstable.Parser
	var table []string
	for p.Reset(d.text); p.NextExpression(); {
		switch n := p.Expression(); n.Kind {
		case unstable.Table, unstable.ArrayTable:
			table = visit(n, nil)
		case unstable.KeyValue:
			visit(n, table)
		}
	}
}

// deepest is the length of workloads.NAME.env.VARIABLE.
const deepest = 4

func (e entry) key() string { return e.keys[len(e.keys)-1] }

func (e entry) place() *Setting {
	return &Setting{Key: e.key(), path: e.path, line: 1 + bytes.Count(e.text[:e.offsets[joined(e.keys)]], []byte("\n"))}
}

// each visits a table's entries in the order of the file.
func (e entry) each(visit func(entry) error) error {
	table, ok := e.value.(map[string]any)
	if !ok && e.value != nil {
		name := strings.Join(e.keys, ".")
		if name == "workloads" {
			name += ".NAME"
		}
		return e.place().Fault("must be a table").Try("write [%s] on a line, with single brackets, and its keys beneath", name)
	}
	var entries []entry
	for _, key := range slices.Sorted(maps.Keys(table)) {
		entries = append(entries, entry{e.document, append(slices.Clone(e.keys), key), table[key]})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(e.offsets[joined(a.keys)], e.offsets[joined(b.keys)]) })
	for _, inner := range entries {
		if err := visit(inner); err != nil {
			return err
		}
	}
	return nil
}

func (e entry) setting() (*Setting, error) {
	s := e.place()
	values, isList := e.value.([]any)
	s.IsList = isList
	if !isList {
		values = []any{e.value}
	}
	for _, value := range values {
		switch value := value.(type) {
		case string:
			s.Values = append(s.Values, value)
			if strings.ContainsRune(value, 0) {
				return nil, s.Fault("holds a NUL").Try("take it out")
			}
		case bool:
			s.Values, s.IsBool = append(s.Values, strconv.FormatBool(value)), true
		case int64:
			s.Values = append(s.Values, strconv.FormatInt(value, 10))
		case float64:
			s.Values = append(s.Values, strconv.FormatFloat(value, 'f', -1, 64))
		default:
			return nil, s.Fault("must be text, a number, true or false, or a list of those").Try(`write it as in %s = "value"`, s.Key)
		}
	}
	return s, nil
}

func (e entry) single() (*Setting, error) {
	s, err := e.setting()
	if err == nil && (s.IsList || s.IsBool || s.Values[0] == "") {
		return nil, s.Fault("must be one name").Try(`write it as in %s = "name"`, s.Key)
	}
	return s, err
}

func (e entry) flag(into *[]Setting, keys Keys, allowed []string) error {
	if !slices.Contains(allowed, e.key()) {
		return e.unknown(keys, allowed)
	}
	read := e.setting
	if stepKeys[e.key()] != nil {
		read = e.steps
	}
	s, err := read()
	if err == nil {
		*into = append(*into, *s)
	}
	return err
}

// unknown suggests a key, or the table where this one belongs.
func (e entry) unknown(keys Keys, allowed []string) error {
	key, where := e.key(), "at the top of the file"
	if len(e.keys) > 1 {
		where = "of [" + strings.Join(e.keys[:len(e.keys)-1], ".") + "]"
	}
	remedy := unit.Suggest(key, allowed, "the keys there are")
	switch {
	case slices.Contains(allowed, meant[key]) && len(e.keys) == 1 && meant[key] == "workloads":
		remedy = "it belongs in a table [workloads.NAME]"
	case slices.Contains(allowed, meant[key]):
		remedy = "did you mean " + meant[key] + "?"
	case slices.Contains([]string{"fix", "write", "only", "skip", "changed"}, key):
		remedy = "it says what to do this time, so give --" + key + " on the command line"
	case key == "default":
		remedy = `put default = "NAME" at the top of the file, before any table`
	case slices.Contains(keys.Gate, key):
		remedy = "it belongs in the table [gate]"
	case key == "base" || slices.Contains(keys.Compare, key):
		remedy = "it belongs in the table [compare]"
	case slices.Contains(workloadKeys, key):
		remedy = "it belongs in a table [workloads.NAME]"
	case slices.Contains(keys.Program, key) && !slices.Contains(keys.Benchmarks, key):
		remedy = `it belongs in a workload that has program = "./cmd/NAME"`
	case slices.Contains(keys.Benchmarks, key):
		remedy = `it belongs in a workload that has packages = ["./..."]`
	}
	return e.place().Fault("is an unknown key %s", where).Try("%s", remedy)
}

func (e entry) workload(keys Keys) (*Workload, error) {
	w := &Workload{Name: e.key()}
	table, _ := e.value.(map[string]any)
	allowed := keys.Benchmarks
	_, w.IsProgram = table["program"]
	if w.IsProgram {
		allowed = keys.Program
	} else if _, ok := table["packages"]; !ok {
		// A mistyped "program" must be named before the keys that only a program may have.
		allowed = slices.Concat(keys.Benchmarks, keys.Program)
	}
	if table != nil && !workloadName.MatchString(w.Name) {
		return nil, e.place().Fault("is not a name for a workload").Try("use letters, digits, - and _")
	}
	err := e.each(func(e entry) (err error) {
		switch e.key() {
		case "packages", "program":
			if w.Targets != nil {
				return e.place().Fault("does not go with %s", w.Targets.Key).Try("make two workloads, one of benchmarks and one of the program")
			}
			if w.IsProgram {
				w.Targets, err = e.single()
			} else if w.Targets, err = e.setting(); err == nil && (len(w.Targets.Values) == 0 || w.Targets.IsBool || slices.Contains(w.Targets.Values, "")) {
				err = w.Targets.Fault("names no package").Try(`write it as in packages = ["./..."]`)
			}
		case "args":
			if w.Args, err = e.setting(); err == nil && !w.Args.IsList {
				err = w.Args.Fault("must be a list, since no shell divides it").Try(`write it as in args = ["-in", "big.csv"]`)
			}
		case "stdin":
			if w.Stdin, err = e.single(); err == nil && !w.IsProgram {
				err = w.Stdin.Fault("is for a program, and this workload has none").Try(`add program = "./cmd/NAME"`)
			}
		case "env":
			err = e.each(func(e entry) error {
				s, err := e.setting()
				if err != nil {
					return err
				} else if s.IsList || s.Key == "" || strings.ContainsAny(s.Key, "=\x00") {
					return s.Fault("is not a variable with one value").Try(`write it as in env = { GOGC = "200" }`)
				}
				w.Env = append(w.Env, *s)
				return nil
			})
		default:
			err = e.flag(&w.Flags, keys, slices.Concat(workloadKeys, allowed))
		}
		return err
	})
	for _, s := range w.Flags {
		if err == nil && !w.IsProgram && !slices.Contains(keys.Benchmarks, s.Key) {
			err = s.Fault("is for a program, and this workload has none").Try(`add program = "./cmd/NAME"`)
		}
	}
	return w, err
}
