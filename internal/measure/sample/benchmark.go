package sample

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"go/build/constraint"
	"go/format"
	"go/types"
	"go/version"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"unicode"

	"whet.example/whet/internal/base/fault"
	"whet.example/whet/internal/base/fspath"
	"whet.example/whet/internal/formats/result"
	"whet.example/whet/internal/formats/stack"
	"whet.example/whet/internal/measure/sample/replay"
	"whet.example/whet/internal/toolchain/gotool"
	"whet.example/whet/internal/toolchain/source"
)

// Benchmark is the code that replays a sample.
type Benchmark struct {
	Name     string
	File     string // its path in the user's tree
	DataFile string
	// Files has the benchmark's file, and those of package replay.
	Files   gotool.Files
	Missing []result.Uncaptured

	replayPath string // the import path
	callType   string // with its type arguments, as the benchmark's file names it
	known      string // the function that returns a replay.Known
}

//go:embed benchmark.go.tmpl
var benchmarkForm string

// page is what the template is filled with.
type page struct {
	Constraint, Package, Imports         string
	Function, Name, Data, Workload       string
	Type, TypeParams, TypeArgs, CallType string
	Receiver, Call, Known                string
	Fields, Results                      []string
	Testing, Reflect, Replay             string // qualifiers
	Types, Linked                        []string
	Funcs, Variables                     map[string]string
	Missing                              []result.Uncaptured
	needsResponse, needsPrivate          bool
}

// NewBenchmark writes the benchmark for a sample of a function's calls. Functions in the sample that it cannot name become missing.
func NewBenchmark(fn *source.Func, calls *Calls, workload string) (*Benchmark, error) {
	pkg := fn.Package
	title := titleOf(source.DeclName(fn.Decl))
	b := &Benchmark{File: filepath.Join(pkg.Dir, snakeCase(title)+fileEnding)}
	// Parse and parse would get the same file, and an exported function has the better claim to it.
	if hasExportedTwin(fn) {
		title += "Private"
		b.File = filepath.Join(pkg.Dir, snakeCase(title)+fileEnding)
	}
	n := newNamer(pkg, b.File)
	if n.taken["Benchmark"+title] {
		title += "Replay"
	}
	b.Name = unique("Benchmark"+title, n.taken)
	b.DataFile = filepath.Join(pkg.Dir, "testdata", b.Name+".json")
	replayDir := replayFolder(pkg.Dir)
	b.replayPath = pkg.Path() + "/testdata/" + filepath.Base(replayDir)

	initial := []rune(title)
	stem := string(unicode.ToLower(initial[0])) + string(initial[1:])
	p := &page{
		Constraint: buildConstraint(fn), Package: pkg.Name, Function: source.DeclName(fn.Decl), Name: b.Name, Data: b.dataName(), Workload: workload,
		Type: unique(stem+"Call", n.taken), Known: unique(stem+"Known", n.taken),
		Testing: n.qualifier("testing", "testing"), Replay: n.qualifier(b.replayPath, "replay"),
	}
	n.taken["b"], n.taken["calls"] = true, true // no import may have the name of one of the benchmark's variables
	p.describeCall(n, fn)
	if p.CallType = p.Type; calls.Instance != "" {
		arguments, ok := n.spellType(calls.Instance)
		if !ok {
			return nil, fault.New("%s is called with the type arguments %s, which a test of its package cannot name", p.Function, calls.Instance).
				Try("extract a function that calls it")
		}
		p.CallType += "[" + arguments + "]"
	}
	p.describeData(n, calls)
	p.Imports = n.importLines()

	var code bytes.Buffer
	if err := template.Must(template.New("").Parse(benchmarkForm)).Execute(&code, p); err != nil {
		return nil, err
	}
	var optional []string
	if p.needsResponse {
		optional = append(optional, "http.go")
	}
	if p.needsPrivate {
		optional = append(optional, "private.go")
	}
	b.Files, b.Missing, b.callType, b.known = replayFiles(replayDir, optional...), p.Missing, p.CallType, p.Known
	var err error
	b.Files[b.File], err = format.Source(code.Bytes())
	return b, err
}

const fileEnding = "_replay_test.go"

// IsGenerated reports whether a Go file is a benchmark that NewBenchmark wrote, or is of its package replay.
func IsGenerated(path string) bool {
	dir := filepath.Dir(path)
	return strings.HasSuffix(path, fileEnding) || (strings.HasPrefix(filepath.Base(dir), "replay") && filepath.Base(filepath.Dir(dir)) == "testdata")
}

// dataName is the path by which the benchmark opens its data.
func (b *Benchmark) dataName() string { return "testdata/" + filepath.Base(b.DataFile) }

func hasExportedTwin(fn *source.Func) bool {
	name, twin := fn.Decl.Name.Name, titleOf(fn.Decl.Name.Name)
	found := fn.Package.Types.Scope().Lookup(twin)
	if receiver := signatureOf(fn).Recv(); receiver != nil {
		found, _, _ = types.LookupFieldOrMethod(receiver.Type(), true, fn.Package.Types, twin)
	}
	_, isFunc := found.(*types.Func)
	return isFunc && twin != name
}

// titleOf turns "(*server).handle" into "ServerHandle".
func titleOf(name string) (title string) {
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune("(*).", r) }) {
		letters := []rune(word)
		title += string(unicode.ToUpper(letters[0])) + string(letters[1:])
	}
	return title
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// snakeCase also drops the underscores at the start, for which the go command would ignore a file.
func snakeCase(title string) string {
	return strings.TrimLeft(strings.ToLower(wordStart.ReplaceAllString(title, "${1}_$2")), "_")
}

// replayFolder returns the first folder for package replay that is free, or that holds this very version of it.
func replayFolder(packageDir string) string {
	for taken := map[string]bool{}; ; {
		dir := filepath.Join(packageDir, "testdata", unique("replay", taken))
		suits := !fspath.HasEntry(dir) || fspath.Exists(filepath.Join(dir, "types.go"))
		for path, content := range replayFiles(dir, "http.go", "private.go") {
			if there, err := os.ReadFile(path); err == nil && !SameText(there, content) {
				suits = false
			}
		}
		if suits {
			return dir
		}
	}
}

// SameText reports whether two files differ at most in their line endings, which git may have changed.
func SameText(a, b []byte) bool {
	plain := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	return bytes.Equal(plain(a), plain(b))
}

// replayGo is the language version that package replay and the benchmark are written in.
const replayGo = "go1.22"

// buildConstraint is that of the function's file. In an older module it also allows the benchmark a newer Go.
func buildConstraint(fn *source.Func) string {
	var parts []string
	if version.Compare("go"+cmp.Or(fn.Package.Module.GoVersion, "1.16"), replayGo) < 0 {
		parts = append(parts, replayGo)
	}
	for line := range strings.Lines(string(fn.File.Content[:fn.File.Offset(fn.File.Syntax.Package)])) {
		if expr, err := constraint.Parse(strings.TrimSpace(line)); err == nil && constraint.IsGoBuild(strings.TrimSpace(line)) {
			parts = append(parts, "("+expr.String()+")")
		}
	}
	env := fn.Package.Program.Tool.Env
	for _, word := range strings.Split(strings.TrimSuffix(filepath.Base(fn.File.Path), ".go"), "_")[1:] {
		if word == env.GOOS || word == env.GOARCH {
			parts = append(parts, word)
		}
	}
	return strings.Join(parts, " && ")
}

// describeCall fills in the struct for one call, and the statement that makes the call.
func (p *page) describeCall(n *namer, fn *source.Func) {
	s := signatureOf(fn)
	locals := map[string]bool{fn.Decl.Name.Name: true}
	var params, names []string
	for param := range s.typeParams.TypeParams() {
		name := param.Obj().Name()
		params, names, locals[name] = append(params, name+" "+n.typeString(param.Constraint())), append(names, name), true
	}
	if len(names) > 0 {
		// The comma keeps [T *int] from being read as the length of an array.
		p.TypeParams, p.TypeArgs = "["+strings.Join(params, ", ")+",]", "["+strings.Join(names, ", ")+"]"
	}
	p.Receiver = unique("c", locals)
	var arguments []string
	for _, in := range s.inputs {
		p.Fields, arguments = append(p.Fields, in.field+" "+n.typeString(in.Type())), append(arguments, p.Receiver+"."+in.field)
	}
	callee := fn.Decl.Name.Name + p.TypeArgs
	if s.Recv() != nil {
		callee, arguments = arguments[0]+"."+fn.Decl.Name.Name, arguments[1:]
	}
	if s.Variadic() {
		arguments[len(arguments)-1] += "..."
	}
	var targets []string
	for i := range s.Results().Len() {
		p.Results = append(p.Results, fmt.Sprintf("r%d %s", i, n.typeString(s.Results().At(i).Type())))
		targets = append(targets, fmt.Sprintf("%s.%s.r%d", p.Receiver, replay.ResultsField, i))
	}
	if p.Call = callee + "(" + strings.Join(arguments, ", ") + ")"; len(targets) > 0 {
		p.Call = strings.Join(targets, ", ") + " = " + p.Call
	}
}

// describeData fills in what the data names, and what it lacks.
func (p *page) describeData(n *namer, calls *Calls) {
	typeNames, missing := map[string]bool{}, map[string]string{}
	p.Funcs, p.Variables = map[string]string{}, map[string]string{}
	calls.walk(func(value *node, path string) {
		name := value.children[0].text
		switch value.special() {
		case "$type", "$reflect":
			typeNames[name] = true
		case "$var":
			name = strings.TrimPrefix(name, "&")
			p.Variables[name] = n.spellVariable(name)
		case "$response":
			p.needsResponse = true
		case "$func":
			if spelled, ok := n.spellFunc(name); ok {
				p.Funcs[name] = spelled
			} else {
				value.setMissing(describeFunc(name))
			}
		}
		if what := value.get("$missing"); what != nil && missing[path] == "" {
			missing[path] = what.text
		}
	})
	for _, name := range calls.Variables() {
		p.Variables[name] = n.spellVariable(name)
	}
	for _, name := range slices.Sorted(maps.Keys(typeNames)) {
		if spelled, ok := n.spellType(name); ok {
			p.Types, p.Reflect = append(p.Types, spelled), n.qualifier("reflect", "reflect")
		} else {
			p.Linked, p.needsPrivate = append(p.Linked, n.linkers(name)...), true
		}
	}
	p.Linked = slices.Compact(slices.Sorted(slices.Values(p.Linked)))
	for _, name := range calls.Lost {
		missing[name] = "what the program had made of this package variable"
	}
	p.Missing = shallowest(missing)
}

func describeFunc(symbol string) string {
	if stack.Owner(symbol) != stack.Plain(symbol) {
		return "a closure (" + stack.Short(symbol) + ")"
	}
	return "a function that the benchmark cannot name (" + stack.Short(symbol) + ")"
}

// shallowest lists the missing parts, nearest the arguments first. A recursive type would give many paths to one part, so it keeps the first.
func shallowest(missing map[string]string) []result.Uncaptured {
	const most = 20
	list, seen := []result.Uncaptured{}, map[string]bool{}
	for _, path := range slices.SortedFunc(maps.Keys(missing), func(a, b string) int {
		return cmp.Or(strings.Count(a, ".")-strings.Count(b, "."), strings.Compare(a, b))
	}) {
		if key := path[strings.LastIndexByte(path, '.')+1:] + missing[path]; !seen[key] && len(list) < most {
			list, seen[key] = append(list, result.Uncaptured{Path: path, What: missing[path]}), true
		}
	}
	return list
}

// Forget makes the values of some types missing, since the benchmark's binary turned out not to have those types.
// It reports whether there were any.
func (c *Calls) Forget(typeNames []string) (found bool) {
	c.walk(func(value *node, _ string) {
		if special, name := value.special(), value.children[0].text; (special == "$type" || special == "$reflect") && slices.Contains(typeNames, name) {
			value.setMissing("a type that the package's tests cannot reach (" + name + ")")
			found = true
		}
	})
	return found
}
